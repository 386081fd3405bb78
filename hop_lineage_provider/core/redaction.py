"""Keeps credentials out of events, logs and errors."""

import re
from collections.abc import Iterable

_MASK = "***"
_ORACLE_LOGIN = re.compile(r"^(jdbc:oracle:\w+:).*@", re.IGNORECASE)
_USER_INFO = re.compile(r"(?<=//).*@")
_PARAMETERS = re.compile(r"[?;#]|:(?=\w+=)")
_BRACED_OR_PLAIN = re.compile(r"(\w+)=(\{(?:[^}]|\}\})*\}|[^;&]*)")
_SAFE_PARAMETERS = frozenset({"databasename", "database", "db", "instance", "warehouse", "projectid"})
_SECRET_NAME = re.compile(r"PASSW|PWD|SECRET|TOKEN|CREDENTIAL|PASSPHRASE|(API|ACCESS|PRIVATE)_?KEY", re.I)


def safe_url(url: str) -> str:
    """The URL with only what locates the data: no login, and no parameter that is not known to be safe."""
    url = _ORACLE_LOGIN.sub(r"\1@", url.strip())
    address, parameters = _split_parameters(url)
    if "@" in parameters and _looks_like_cut_login(address):
        address, parameters = _split_parameters(_USER_INFO.sub("", url))
    if not address.lower().startswith("jdbc:oracle:"):
        address = _USER_INFO.sub("", address)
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
    return _SECRET_NAME.search(name) is not None


def _split_parameters(url: str) -> tuple[str, str]:
    mark = _PARAMETERS.search(url)
    return (url[: mark.start()], url[mark.start() :]) if mark else (url, "")


def _looks_like_cut_login(address: str) -> bool:
    """True for `scheme://user:pass`, where the password held one of the marks that start parameters."""
    authority = address.partition("//")[2]
    host, colon, port = authority.partition("/")[0].rpartition(":")
    return "@" not in authority and bool(host and colon) and not port.isdigit()
