"""The one rule for what is a secret in a name, a URL, free text, SQL or a template, and its masking.

In SQL, only strings and comments change, so the masked query has the lineage of the real one.
"""

import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from hop_lineage_provider.core.dataset import Dataset
from hop_lineage_provider.core.job import Job

if TYPE_CHECKING:
    from sqlglot.tokenizer_core import Token

#: The options that say where the data is, in lower case. None of them holds a secret.
LOCATING_OPTIONS = frozenset(
    {"servername", "portnumber", "instance", "instancename", "warehouse", "projectid"}
    | {"databasename", "database", "db", "currentschema", "schema", "searchpath"}
)

_MASK = "***"
_MASK_ALONE = re.compile(r"(?<!\*)\*{3}(?!\*)")
_ORACLE_LOGIN = re.compile(r"^(jdbc:oracle:\w+:).*@", re.IGNORECASE)
_AZURE_CONTAINER = re.compile(r"(abfs|wasb)s?://[^:/@]+@", re.IGNORECASE)
_FIRST_PARAMETER = re.compile(r"[?;:,#/][\w.-]+=")
_PARAMETERS = re.compile(r"[?;#]|[:,/](?=(?i:user|uid|password|pwd|\w*token|\w*secret)=)|[:,](?=\w+=)")
_BRACED_OR_PLAIN = re.compile(r"(\w+)=(\{(?:[^}]|\}\})*\}|[^;&,]*)")
#: What comes before KEY in the name of a secret one.
_KINDS_OF_KEY = "api access account private secret signing enc crypt encryption hmac aes auth cipher hashing"
_SECRET_WORD = (
    r"(?:PASSW(?:OR)?D|PWD|SECRET|TOKEN|CREDENTIALS?|PASSPHRASE|(?<![A-Z])(?:PASS|SALT|PEPPER)(?![A-Z])"
    rf"|(?:{_KINDS_OF_KEY.upper().replace(' ', '|')}|(?:PII|MASK|MASKING)(?:_HASH)?)[_-]?KEY)"
)
_SECRET_NAME = re.compile(rf"PASSW|{_SECRET_WORD}", re.IGNORECASE)
#: Stricter, for the words of SQL: `token_type` and `has_password` are compared with harmless constants.
_LABEL_END = rf"{_SECRET_WORD}(?:_?(?:\d+|VALUE))?"
_SECRET_LABEL = re.compile(rf"(?!IS_|HAS_)[\w.@-]*{_LABEL_END}|AUTHORIZATION", re.IGNORECASE)
#: What a column of such a name is compared with is a login, unlike for `token` or `season_pass`.
_LOGIN_COLUMN = re.compile(r"passw|pwd|passphrase|secret|key|(?:api|access|auth)_?token", re.IGNORECASE)
_NAMES_A_PLACE = re.compile(r"_(SCHEMA|TABLE|COL|COLUMN|FIELD|PREFIX|SUFFIX|DATABASE|FOLDER)$", re.IGNORECASE)

#: The position of the first argument that holds a key or a password.
_KEY_ARGUMENT = {
    **dict.fromkeys(("encryptbypassphrase", "decryptbypassphrase", "decrypt_string", "decrypt_bytes"), 0),
    **dict.fromkeys(("s3", "gcs", "s3cluster", "azureblobstorage"), 2),
    **dict.fromkeys(("mysql", "postgresql", "mongodb", "remote", "remotesecure"), 4),
}
_TAKES_A_KEY = re.compile(r"\w*(?:crypt(?!o)|hmac)\w*|mac", re.IGNORECASE)
_CALL_WITH_SECRET = re.compile(rf"(?:crypt|hmac|openrowset|{'|'.join(_KEY_ARGUMENT)})\w{{0,20}}\s*\(", re.I)
#: Text without any of these holds nothing to mask, and most text is such.
_HINTS = (
    *("pass", "pwd", "secret", "token", "credential", "salt", "pepper", "crypt", "hmac", "://", "jdbc:"),
    *("bearer", "authorization", "identified", "openrowset", "sig=", "signature=", "key=", "auth="),
    *_KEY_ARGUMENT,
)
_KEY_HINTS = (*_KINDS_OF_KEY.split(), "pii", "mask")

_LOGIN = re.compile(
    r"(?<!abfs)(?<!abfss)(?<!wasb)(?<!wasbs)(://)"
    r"(?:[^\s/@:]{0,99}:(?!\d+[/?;,])\S{1,200}|[^\s/@?;]{1,200}(?:(?<=\d)/[^\s/@?;]{1,200})?)(?=@)"
    r"|(jdbc:oracle:\w+:)[^\s@]\S{0,200}(?=@)",
    re.IGNORECASE,
)
_URL_PARAMETER = r"[?&](?:[\w-]{1,40}[_-])?(?:sig|signature|key|auth)"
_ELEMENT = re.compile(rf"({_LABEL_END}>)(?!\$\{{)[^<]{{1,500}}(?=</)", re.IGNORECASE)
_QUOTED = r"""(?P<quote>\\?['"]|'')[^'"](?:[^\\\n]|\\.){0,500}?(?:(?P=quote)(?!['"\w])|$)"""
_SETTING = re.compile(
    rf"""(?:(?P<set>(?:{_LABEL_END}|{_URL_PARAMETER})["']?\s*(?:=>|:=|=)\s*)"""
    rf"""|{_LABEL_END}\\?["']\s*:\s*|\b(?:password|passwd|pwd|passphrase|secret|api[_ -]?key)\s*:\s*"""
    rf"""|\bBearer\s+|\bAuthorization\W{{1,4}}(?:Basic|Token)\s+|\bIDENTIFIED\s+BY\s+"""
    rf"""|{_LABEL_END} +(?=['"]))"""
    # A value without quotes may hold any mark, so it runs up to the next setting.
    rf"(?P<value>{_QUOTED}|\{{[^{{](?:[^}}]|\}}\}}){{0,500}}\}}"
    r"|(?(set)[^\s;].*?(?=[;&] ?[A-Z]\w{1,40}(?: \w{1,20}){0,2}=|\s\w{1,40} ?=|;?[ \t]{0,9}$)|\S+))",
    re.IGNORECASE | re.MULTILINE,
)
_AWAITS_SECRET = re.compile(
    rf"""(?:{_LABEL_END}|{_URL_PARAMETER})\s*=\s*['"]?(?:$|%[sL]|\{{\d*\}}|(?P<begun>[^\s;&'"]{{1,200}}$))"""
    r"|(?:Bearer|Basic) $|://[^\s/@:]{1,99}:$",
    re.IGNORECASE,
)
_VARIABLE = re.compile(r"""['"]?(?:\$\{[^}]*\}|%%[\w.]+%%|%[sL])['"]?""")
_BLOCK_MARK = re.compile(r"(/\*|\*/)")
_COMMENT_LINE = re.compile(r"(?P<mark>[ \t]*(?:--|#|//) ?)?(?P<text>[^\r\n]*)")
_TAG = re.compile(r"\{[{%](?:(?!\{[{%]).)*?[%}]\}", re.DOTALL)
_CUT_TAG = re.compile(r"\{\{\s*\w+\($")
_SECRET_BLOCK = re.compile(
    rf"\{{%[-+]?\s*(?:macro|set)\s+\w*?{_LABEL_END}\s*(?:\(\s*\))?\s*[-+]?%\}}(.{{1,4000}}?)\{{%[-+]?\s*end",
    re.IGNORECASE | re.DOTALL,
)
_BINDING = frozenset({"=", "==", "=>", ":=", ":", "<>", "!="})
_JOINING = frozenset({"||", "+", "~", "(", ")", "::"})
_CHOOSING = frozenset({"", "in", "decode", "if", "iff", "iif", "nvl2", "replace"})
_BEFORE_A_CONDITION = frozenset(
    {"when", "where", "on", "having", "qualify", "and", "or", "not", "if", "iff", "iif"}
)
_SHORT = 4
_MAX_NESTING = 4
_MAX_TOKENIZED = 2_000_000


class _MaskedSql(str):
    """Masked text that can still be told from its like with another secret. Only the text is ever written."""

    #: Of the constants before masking. It means nothing outside this process.
    fingerprint: int


def plain_text(masked: object) -> str:
    """For encoders that take no subclass of `str`."""
    if not isinstance(masked, str):
        raise TypeError(f"{type(masked).__name__} is not text")
    return "".join((masked, ""))


def is_masked(sql: str) -> bool:
    """A row of stars in a comment is no mask."""
    return bool(_MASK_ALONE.search(sql))


def secrets_differ(one: str | None, other: str | None) -> bool:
    """For two queries that read the same. It is only known where both were masked by this process."""
    return (
        isinstance(one, _MaskedSql) and isinstance(other, _MaskedSql) and one.fingerprint != other.fingerprint
    )


def safe_url(url: str) -> str:
    """The URL with only what locates the data: no login, and no parameter that is not known to be safe."""
    url = _without_login(url.strip())
    mark = _PARAMETERS.search(url)
    address, parameters = (url[: mark.start()], url[mark.start() :]) if mark else (url, "")
    kept = [
        f"{name}={value}"
        for name, value in _BRACED_OR_PLAIN.findall(parameters)
        if name.lower() in LOCATING_OPTIONS
    ]
    if not kept:
        return address
    return f"{address}?{'&'.join(kept)}" if parameters[0] == "?" else f"{address};{';'.join(kept)}"


def redact(text: str, secrets: Iterable[str | None]) -> str:
    for secret in sorted(filter(None, secrets), key=len, reverse=True):
        text = text.replace(secret, _MASK)
    return text


def is_secret_name(name: str) -> bool:
    """A bare `HASH_KEY` is none: in a vault, that names a column."""
    return bool(_SECRET_NAME.search(name)) and not _NAMES_A_PLACE.search(name)


def masked_job(job: Job) -> Job:
    """Every job passes through here, whether it was derived or read from an event."""
    dialect = job.query.dialect if job.query else None

    def dataset(one: Dataset) -> Dataset:
        if not _may_hold_secret(" ".join([column.expression for column in one.columns if column.expression])):
            return one
        return replace(one, columns=tuple(c._replace(expression=sql(c.expression)) for c in one.columns))

    def sql(text: str | None) -> str | None:
        return text and masked_sql(text, dialect)

    edges = job.column_edges
    if _may_hold_secret(" ".join({edge.expression or "" for edge in edges})):
        edges = tuple(edge._replace(expression=sql(edge.expression)) for edge in edges)
    return replace(
        job,
        inputs=tuple(map(dataset, job.inputs)),
        outputs=tuple(map(dataset, job.outputs)),
        column_edges=edges,
        query=job.query and job.query._replace(text=masked_sql(job.query.text, dialect)),
        description=job.description and masked_text(job.description),
        warnings=tuple(warning._replace(message=masked_text(warning.message)) for warning in job.warnings),
    )


def masked_text(text: str, known: Collection[str] = ()) -> str:
    """Without the `known` secrets, logins in URLs, and the values of settings that are named like secrets."""
    for secret in sorted(filter(None, known), key=len, reverse=True):
        edge = r"\b" if len(secret) < _SHORT else ""
        text = re.sub(edge + re.escape(secret) + edge, _MASK, text, flags=re.IGNORECASE)
    if not _may_hold_secret(text):
        return text
    return _SETTING.sub(_masked_setting, _ELEMENT.sub(rf"\1{_MASK}", _LOGIN.sub(rf"\1\2{_MASK}", text)))


def masked_sql(sql: str, dialect: str | None, known: Collection[str] = ()) -> str:
    """Also for an expression, a script, a template that is not rendered, and text that is no valid SQL."""
    lower = sql.lower() if known else ""
    known = [one for one in known if one and one.lower().partition("'")[0] in lower]
    if not known and not _may_hold_secret(sql):
        return sql
    from sqlglot import Dialect

    # Another producer's event may name any dialect.
    dialect = dialect if dialect and Dialect.get(dialect) else None
    masked = _MaskedSql(_masked_sql(sql, dialect, [*known, *template_secrets(sql)], 0))
    if masked == sql:
        return sql
    constants = (one.text for one in _tokens(sql, dialect)[0] if _is_string(one) or one.text.isdigit())
    masked.fingerprint = sql.fingerprint if isinstance(sql, _MaskedSql) else hash(tuple(constants))
    return masked


def template_secrets(template: str) -> set[str]:
    """The values that a Jinja template gives a secret's name, as in `{% set salt = 'x' %}`."""
    if "{" not in template or not _may_hold_secret(template):
        return set()
    found = set()
    for body in _SECRET_BLOCK.findall(template):
        tokens = _tokens(body, "mysql")[0]
        found |= {token.text for token in tokens if _is_string(token)} or {body.strip()}
    for tag in _TAG.findall(template):
        # Jinja quotes strings as MySQL does.
        tokens = _tokens(tag[2:-2], "mysql")[0] if _may_hold_secret(tag) else []
        if not any(token.text in ("ref", "source") for token in tokens):
            found |= {tokens[at].text for at in _secret_positions(tokens)}
    return found


def _may_hold_secret(text: str) -> bool:
    lower = text.lower()
    if not lower:
        return False
    return any(map(lower.__contains__, _HINTS)) or (
        "key" in lower and any(map(lower.__contains__, _KEY_HINTS))
    )


def _masked_setting(match: re.Match[str]) -> str:
    if _VARIABLE.fullmatch(match["value"]):
        return match[0]
    quote = match["quote"] or ""
    return f"{match[0].removesuffix(match['value'])}{quote}{_MASK}{quote}"


def _masked_sql(sql: str, dialect: str | None, known: Collection[str], nesting: int) -> str:
    from sqlglot import exp

    tokens, whole = _tokens(sql, dialect)
    if not whole:
        return _masked_broken_sql(sql, dialect, known)
    secret = set(_secret_positions(tokens))
    pieces, done = [], 0
    for at, token in enumerate(tokens):
        written = sql[token.start : token.end + 1]
        if _is_string(token):
            text = _MASK if at in secret else _masked_string(token.text, dialect, known, nesting)
            written = written if text == token.text else exp.Literal.string(text).sql(dialect)
        elif at in secret or (
            token.token_type.name == "NUMBER" and len(written) >= _SHORT and written in known
        ):
            written = f"'{_MASK}'"
        elif token.token_type.name == "IDENTIFIER" and ("=" in written or "://" in written):
            # A string in a dialect other than the one assumed.
            written = written[0] + masked_text(written[1:-1], known) + written[-1]
        pieces += [_masked_comments(sql[done : token.start], dialect, known, nesting), written]
        done = token.end + 1
    masked = "".join((*pieces, _masked_comments(sql[done:], dialect, known, nesting)))
    # The quotes inside a template's tags and those around them do not pair up as SQL's do.
    return masked_text(masked, known) if nesting == 0 and _has_tags(sql, tokens) else masked


def _has_tags(sql: str, tokens: list["Token"]) -> bool:
    """Outside strings, or cut in two by a string's quote."""
    return any(
        sql.startswith(("{{", "{%", "{#"), token.start) or _CUT_TAG.search(token.text[-200:])
        for token in tokens
    )


def _masked_comments(gap: str, dialect: str | None, known: Collection[str], nesting: int) -> str:
    """Line by line and between the marks, so that each comment still begins and ends where it did."""

    def masked(line: re.Match[str]) -> str:
        text = _masked_string(line["text"], dialect, known, nesting)
        if text == line["text"]:
            return line[0]
        return (line["mark"] or "") + text.replace("/*", "/ *").replace("*/", "* /").rstrip() + " "

    if not gap.strip():
        return gap
    return "".join(
        part if at % 2 else _COMMENT_LINE.sub(masked, part) for at, part in enumerate(_BLOCK_MARK.split(gap))
    )


def _masked_string(text: str, dialect: str | None, known: Collection[str], nesting: int) -> str:
    """A string or a comment may itself hold SQL."""
    if "'" in text and nesting < _MAX_NESTING and _may_hold_secret(text):
        text = _masked_sql(text, dialect, known, nesting + 1)
    return masked_text(text, known)


def _masked_broken_sql(sql: str, dialect: str | None, known: Collection[str]) -> str:
    """Its quotes cannot be paired from the start, so each call that takes a key is read from its own name."""
    starts = [match.start() for match in _CALL_WITH_SECRET.finditer(sql)]
    pieces = [sql[: starts[0]] if starts else sql]
    for start, end in zip(starts, (*starts[1:], None), strict=False):
        call = sql[start:end]
        tokens, whole = _tokens(call, dialect)
        if not whole and not any(token.text == ")" for token in tokens):
            call = call[: call.index("(") + 1] + _MASK
        else:
            for at in reversed(list(_secret_positions(tokens))):
                call = f"{call[: tokens[at].start]}'{_MASK}'{call[tokens[at].end + 1 :]}"
        pieces.append(call)
    return masked_text("".join(pieces), known)


def _tokens(sql: str, dialect: str | None) -> tuple[list["Token"], bool]:
    """As many as can be read, and whether that is all."""
    from sqlglot import Dialect
    from sqlglot.errors import SqlglotError

    if len(sql) > _MAX_TOKENIZED:
        return [], False
    tokenizer = Dialect.get_or_raise(dialect).tokenizer()
    try:
        tokens = tokenizer.tokenize(sql)
    except SqlglotError:
        return list(tokenizer.tokens), False
    # All that follows a command such as EXECUTE becomes one token, which does not say where it starts.
    cut = any(
        token.token_type in tokenizer.COMMANDS and (at == 0 or tokens[at - 1].text.upper() in (";", "BEGIN"))
        for at, token in enumerate(tokens)
    )
    return tokens, not cut


def _is_string(token: "Token") -> bool:
    return token.token_type.name.endswith("STRING")


@dataclass
class _Parentheses:
    owner: str
    #: The strings from this argument on are secret.
    secret_from: int | None = None
    argument: int = 0
    semicolons: int = 0

    @property
    def in_secret(self) -> bool:
        # OPENROWSET('provider', 'server'; 'login'; 'password', ...)
        if self.owner == "openrowset" and self.semicolons > 1:
            return True
        if self.secret_from is None:
            return False
        return self.argument == 0 if self.owner.endswith("passphrase") else self.argument >= self.secret_from


def _is_label(tokens: list["Token"], at: int) -> bool:
    return 0 <= at < len(tokens) and bool(_SECRET_LABEL.fullmatch(tokens[at].text[-200:]))


def _is_labelled(tokens: list["Token"], words: list[str], at: int) -> bool:
    """Whether the value follows a secret's name, other than in a comparison with an ordinary column."""
    if words[at - 1] not in _BINDING:
        return words[at - 1] != "'" and _is_label(tokens, at - 1)
    if not _is_label(tokens, at - 2):
        return False
    start = at - 3
    while start > 0 and words[start] in (".", "("):
        start -= 2 if words[start] == "." else 1
    compares = words[at - 1] in ("=", "==", "<>", "!=") and words[start] in _BEFORE_A_CONDITION
    return not compares or (len(tokens[at].text) >= _SHORT and bool(_LOGIN_COLUMN.search(words[at - 2])))


def _secret_positions(tokens: list["Token"]) -> Iterator[int]:
    """Of the strings that are secrets as a whole, by what stands around them."""
    words = ["'" if _is_string(token) else token.text.lower() for token in tokens] + [""] * 4
    stack = [_Parentheses("")]
    # Whether the next string would be joined to a secret, and whether none of that secret has come yet.
    goes_on = awaited = False

    for at, token in enumerate(tokens):
        word, before, inside = words[at], words[at - 1], stack[-1]
        if goes_on and word != "'":
            is_call = before in _JOINING and words[at + 1] == "("
            is_next_part = word == "," and (awaited or inside.owner == "concat")
            goes_on = word in _JOINING or before == "::" or is_call or is_next_part
        if word == "(":
            is_first = words[at - 3] == "aead" or before.startswith("deterministic_")
            key = 0 if is_first else 1 if _TAKES_A_KEY.fullmatch(before[:200]) else None
            named = _is_labelled(tokens, words, at) and words[at + 1] != "select"
            stack.append(
                _Parentheses(before, 0 if inside.in_secret or named else _KEY_ARGUMENT.get(before, key))
            )
        elif word == ")" and len(stack) > 1:
            stack.pop()
        elif word in (",", ";"):
            inside.argument += word == ","
            inside.semicolons = inside.semicolons + 1 if word == ";" else 0
        elif before == "by" and words[at - 2] == "identified":
            yield at
        elif word == "'" and token.text and not _VARIABLE.fullmatch(token.text):
            follows_string = words[at - 2] == "'"
            opens = _AWAITS_SECRET.search(token.text)
            if (
                inside.in_secret
                or _is_labelled(tokens, words, at)
                or (before in ("select", ",") and words[at + 1] == "as" and _is_label(tokens, at + 2))
                or (
                    follows_string
                    and before == ","
                    and inside.owner not in _CHOOSING
                    and _is_label(tokens, at - 2)
                )
                or (before == "=" and words[at - 2] == "default" and _is_label(tokens, at - 4))
                or (goes_on and (awaited or token.text[0] not in " ;&@'\""))
            ):
                goes_on, awaited = True, False
                yield at
            else:
                goes_on, awaited = bool(opens), bool(opens and not opens["begun"])
                if inside.owner == "format" and awaited:
                    inside.secret_from = inside.argument + 1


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
