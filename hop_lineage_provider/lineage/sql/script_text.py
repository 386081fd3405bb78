"""Cuts a script into statements.

sqlglot's tokenizer is not used for this: it takes all that follows a command such as PRINT for one string.
"""

import re
from collections.abc import Iterator
from functools import cache
from itertools import pairwise

from hop_lineage_provider.lineage.sql.limits import MAX_TOKENS, UnreadableSqlError

_HASH_COMMENTS = frozenset({"mysql", "singlestore", "doris", "bigquery", "clickhouse"})
_BACKSLASHES = _HASH_COMMENTS | {"snowflake", "redshift", "hive", "databricks"}
_TWO_KINDS_OF_QUOTES = frozenset({"mysql", "singlestore", "doris", "bigquery", "hive", "databricks"})
_QUOTED_NAME = r'"[^"]*"|`[^`]*`|\[[^\[\]\']*\]'
#: Matches a table's name, and the levels above it.
NAME = rf"(?:{_QUOTED_NAME}|[\w$#@-]+)(?:\.{{1,2}}(?:{_QUOTED_NAME}|[\w$#@-]+)){{0,3}}"
_WORD = re.compile(rf"{_QUOTED_NAME}|'\d+'|[\w$#@]+|\S")
_NUMBERED = re.compile(r"'(\d+)'")
_END_OF_BATCH = re.compile(r"^[ \t]*(?:GO(?:[ \t]+\d+)?;?|/)[ \t\r]*$", re.IGNORECASE | re.MULTILINE)
_ROUTINE = re.compile(
    r"(CREATE|ALTER) (OR \w+ )?(DEFINER .{0,80}?|\w*EDITIONABLE )?"
    r"(PROC|PROCEDURE|FUNCTION|TRIGGER|PACKAGE|EVENT) "
)
_VERBS = frozenset({"INSERT", "UPDATE", "DELETE", "MERGE", "SELECT"})
_STARTERS = _VERBS | frozenset(
    re.findall(
        r"\w+",
        "TRUNCATE CREATE ALTER DROP SET DECLARE EXEC EXECUTE PRINT IF ELSE WHILE BEGIN END COMMIT ROLLBACK "
        "USE GRANT REVOKE DENY RETURN RAISERROR THROW BULK DBCC WAITFOR OPEN CLOSE DEALLOCATE",
    )
)
_CHANGES = (("INSERT", "INTO"), ("DELETE", "FROM"), ("MERGE", "INTO"))
_JOINING = frozenset({"UNION", "ALL", "EXCEPT", "INTERSECT", "THEN", "AS", "FOR", "BULK", "OR", ",", "."})
_DROPPED = frozenset({"TABLE", "VIEW", "INDEX", "PROCEDURE", "FUNCTION", "SCHEMA", "COLUMN", "CONSTRAINT"})
_OF_A_TRANSACTION = frozenset({"TRAN", "TRANSACTION", "WORK", "ISOLATION", "READ", "DISTRIBUTED", "NAME"})


@cache
def _strings_and_comments(dialect: str | None) -> re.Pattern[str]:
    escaped = r"{0}(?:[^{0}\\]|\\.|{0}{0})*(?:{0}|\\?\Z)"
    strings = [escaped.format("'") if dialect in _BACKSLASHES else r"'(?:[^']|'')*(?:'|\Z)"]
    if dialect in _TWO_KINDS_OF_QUOTES:
        strings.append(escaped.format('"'))
    if dialect == "oracle":
        strings.append(r"\b[qQ]'(?:\[.*?(?:\]'|\Z)|\{.*?(?:\}'|\Z)|\(.*?(?:\)'|\Z)|!.*?(?:!'|\Z))")
    if dialect in ("postgres", "redshift", "duckdb", "snowflake", None):
        strings += [
            r"\b[eE]" + escaped.format("'"),
            r"(?<![\w$])(?P<tag>\$(?:[^\W\d]\w*)?\$).*?(?:(?P=tag)|\Z)",
        ]
    comments = r"--[^\n]*|/\*.*?(?:\*/|\Z)" + (r"|#[^\n]*" if dialect in _HASH_COMMENTS else "")
    comments += r"|//[^\n]*" if dialect == "snowflake" else ""
    names = r'"[^"]*"|`[^`]*`' + (r"|\[[^\[\]]*\]" if dialect == "tsql" else "")
    return re.compile(f"(?P<string>{'|'.join(strings)})|(?P<comment>{comments})|{names}", re.DOTALL)


def without_strings(sql: str, dialect: str | None) -> str:
    return _strings_and_comments(dialect).sub(lambda match: "'***'" if match["string"] else match[0], sql)


class ScriptText:
    """A script without comments, and with a number in place of each string, so that patterns meet neither."""

    def __init__(self, sql: str, dialect: str | None) -> None:
        self._dialect = dialect
        self._strings: list[str] = []
        self._text = _strings_and_comments(dialect).sub(self._set_aside, sql.removeprefix("\ufeff"))

    def restored(self, text: str) -> str:
        return _NUMBERED.sub(lambda match: self._strings[int(match[1]) % len(self._strings)], text)

    def statements(self) -> Iterator[tuple[int, str]]:
        """Each with the line on which it starts. BEGIN, END and ELSE around statements are left out."""
        line, counted, total = 1, 0, 0
        ends = [
            at for match in _END_OF_BATCH.finditer(self._text) if self._ends(match) for at in match.span()
        ]
        bounds = [0, *ends, len(self._text)]
        for start, stop in zip(bounds[::2], bounds[1::2], strict=True):
            found = list(_WORD.finditer(self._text, start, stop))
            if (total := total + len(found)) > MAX_TOKENS:
                raise UnreadableSqlError(f"it has more than {MAX_TOKENS:,} words and signs")
            for first, last in self._spans([match[0].upper() for match in found]):
                begin = found[first].start()
                line, counted = line + self._text.count("\n", counted, begin), begin
                yield line, re.sub(r"\s+", " ", self._text[begin : found[last - 1].end()])

    def _ends(self, match: re.Match[str]) -> bool:
        if "/" not in match[0]:
            return self._dialect in ("tsql", None)
        return self._text[max(match.start() - 200, 0) : match.start()].rstrip().endswith(";")

    def _set_aside(self, match: re.Match[str]) -> str:
        lines = "\n" * match[0].count("\n")
        if match["string"]:
            self._strings.append(match[0])
            return f"'{len(self._strings) - 1}'{lines}"
        return f" {lines}" if match["comment"] else match[0]

    def _spans(self, words: list[str]) -> Iterator[tuple[int, int]]:
        at = 0
        while at < len(words):
            word, following = words[at], "".join(words[at + 1 : at + 2])
            is_block = word in ("BEGIN", "END") and following not in _OF_A_TRANSACTION
            if is_block or word in (";", "ELSE", "TRY", "CATCH", "ATOMIC", "THEN"):
                at += 1 + (word == "END" and self._dialect != "tsql" and following in ("IF", "LOOP", "WHILE"))
                continue
            is_routine = _ROUTINE.match(" ".join(words[at : at + 12]))
            if is_routine or (word, self._dialect) == ("DECLARE", "oracle"):
                end = len(words) if self._dialect in ("tsql", "oracle") else _end_of_body(words, at)
            else:
                end = self._end(words, at)
            yield at, end
            at = end

    def _end(self, words: list[str], start: int) -> int:
        depth, verb, seen = int(words[start] == "("), words[start], set[str]()
        for at in range(start + 1, len(words)):
            word = words[at]
            if word == ";" or (not depth and word == "THEN" and verb in ("IF", "ELSIF", "ELSEIF")):
                return at
            if not depth:
                if verb == "WITH" and word in _VERBS:
                    verb = word
                elif self._dialect == "tsql" and word in _STARTERS and not _goes_on(words, at, verb, seen):
                    return at
                elif self._dialect is None and verb != "EXPLAIN" and tuple(words[at : at + 2]) in _CHANGES:
                    # A database that we do not know may need no semicolons either.
                    return at
                seen.add(word)
            depth = max(depth + (word in ("(", "CASE")) - (word in (")", "END")), 0)
        return len(words)


def _goes_on(words: list[str], at: int, verb: str, seen: set[str]) -> bool:
    """T-SQL needs no semicolons: whether a word that could start a statement belongs to the current one."""
    before, word, after = words[at - 1], words[at], "".join(words[at + 1 : at + 2])
    if before in _JOINING or after in ("JOIN", "COLUMN", "CONSTRAINT"):
        return True
    if verb in ("GRANT", "REVOKE", "DENY"):
        return not seen & {"TO", "FROM"}
    if verb in ("CREATE", "ALTER", "DROP"):
        return before == "ON" or (word == "IF" and before in _DROPPED)
    if word == "SET":
        return before == "UPDATE" or (verb == "UPDATE" and not seen & {"SET", "STATISTICS"})
    sources = {"SELECT", "VALUES", "EXEC", "EXECUTE"}
    return verb == "INSERT" and word in sources and not seen & sources


def _end_of_body(words: list[str], start: int) -> int:
    depth = 0
    for at in range(start + 1, len(words)):
        word = words[at]
        if word == ";" and depth <= 0:
            return at
        if words[at - 1] == "END":
            # These were not counted when they began.
            depth += word in ("IF", "LOOP", "WHILE", "REPEAT", "FOR")
        else:
            depth += word in ("BEGIN", "CASE")
        depth -= word == "END"
    return len(words)


def bracketed(text: str) -> tuple[list[str], str]:
    """The entries of the list in brackets with which the text starts, if it does, and what follows it."""
    text, depth, marks = text.strip(), 0, [0]
    for match in _WORD.finditer(text) if text.startswith("(") else ():
        depth += (match[0] == "(") - (match[0] == ")")
        if (match[0], depth) in ((",", 1), (")", 0)):
            marks.append(match.start())
        if not depth:
            return [text[a + 1 : b].strip() for a, b in pairwise(marks)], text[match.end() :].strip()
    return [], text
