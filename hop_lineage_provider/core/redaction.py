"""Keeps credentials out of events, logs and errors."""

import re
from collections.abc import Iterable

_MASK = "***"
_ORACLE_LOGIN = re.compile(r"^(jdbc:oracle:\w+:).*@", re.IGNORECASE)
_AZURE_CONTAINER = re.compile(r"(abfs|wasb)s?://[^:/@]+@", re.IGNORECASE)
_FIRST_PARAMETER = re.compile(r"[?;:,#/][\w.-]+=")
_PARAMETERS = re.compile(r"[?;#]|[:,/](?=(?i:user|uid|password|pwd|\w*token|\w*secret)=)|[:,](?=\w+=)")
_BRACED_OR_PLAIN = re.compile(r"(\w+)=(\{(?:[^}]|\}\})*\}|[^;&,]*)")
_SAFE_PARAMETERS = frozenset({"databasename", "database", "db", "instance", "warehouse", "projectid"})
_SECRET_NAME = re.compile(
    r"PASSW|PWD|SECRET|TOKEN|CREDENTIAL|PASSPHRASE|(API|ACCESS|PRIVATE|ENC|ENCRYPTION|HMAC)_?KEY"
    r"|(?<![A-Z])(PASS|SALT|PEPPER)(?![A-Z])",
    re.IGNORECASE,
)
_NAMES_A_PLACE = re.compile(r"_(SCHEMA|TABLE|COL|COLUMN|FIELD|PREFIX|SUFFIX|DATABASE|FOLDER)$", re.IGNORECASE)
_SQL_STRING = re.compile(r"'[^']*'")
_PASSWORD_SETTING = re.compile(r"(\b(?:password|pwd)=)[^\s;&']+", re.IGNORECASE)


def safe_url(url: str) -> str:
    """The URL with only what locates the data: no login, and no parameter that is not known to be safe."""
    url = _without_login(url.strip())
    mark = _PARAMETERS.search(url)
    address, parameters = (url[: mark.start()], url[mark.start() :]) if mark else (url, "")
    kept = [
        f"{name}={value}"
        for name, value in _BRACED_OR_PLAIN.findall(parameters)
        if name.lower() in _SAFE_PARAMETERS
    ]
    if not kept:
        return address
    return f"{address}?{'&'.join(kept)}" if parameters[0] == "?" else f"{address};{';'.join(kept)}"


def redact(text: str, secrets: Iterable[str | None]) -> str:
    for secret in sorted(filter(None, secrets), key=len, reverse=True):
        text = text.replace(secret, _MASK)
    return text


def is_secret_name(name: str) -> bool:
    return bool(_SECRET_NAME.search(name)) and not _NAMES_A_PLACE.search(name)


def without_passwords(sql: str) -> str:
    """For the connection strings that `dblink` and `OPENROWSET` take."""
    if not _PASSWORD_SETTING.search(sql):
        return sql
    return _SQL_STRING.sub(lambda literal: _PASSWORD_SETTING.sub(rf"\1{_MASK}", literal[0]), sql)


def _without_login(url: str) -> str:
    """People paste passwords unescaped, so one may hold any of the marks that end a URL's parts."""
    if _ORACLE_LOGIN.match(url):
        return _ORACLE_LOGIN.sub(r"\1@", url)
    scheme, slashes, rest = url.partition("//")
    if "@" not in rest or _AZURE_CONTAINER.match(url):
        return url
    head = _FIRST_PARAMETER.split(rest, maxsplit=1)[0]
    authority = head.partition("/")[0]
    _, colon, port = authority.rpartition("]")[2].partition(":")
    if "@" not in authority and (not colon or port.isdigit()):
        return url
    login_ends = head.rfind("@") if "@" in head else rest.rfind("@")
    return scheme + slashes + rest[login_ends + 1 :]
