"""A transform's connection, tables and SQL. Whatever goes wrong with them is a warning on the transform."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace

from hop_lineage_provider.core.errors import FileError
from hop_lineage_provider.core.job import Flow, Query
from hop_lineage_provider.core.redaction import masked_sql
from hop_lineage_provider.lineage.databases import Database
from hop_lineage_provider.lineage.pipelines.context import Transform, decided_by
from hop_lineage_provider.lineage.pipelines.storing import checked, option
from hop_lineage_provider.lineage.queries import ParsedSql
from hop_lineage_provider.lineage.rows import Field, Rows
from hop_lineage_provider.lineage.sql.parsing import (
    TableName,
    UnreadableSqlError,
    check_length,
    parse_query,
    parse_statements,
)

#: Tried in turn where the connection is missing or generic. Many projects are shared without theirs.
_LIKELY_DIALECTS = (None, "mysql", "tsql", "oracle", "postgres")
_PARAMETERS = "hop_parameters"
_PLACEHOLDER = re.compile(
    r"""'[^']*'|"[^"]*"|`[^`]*`|--[^\n]*|/\*.*?(?:\*/|\Z)|[$#]\{[^{}]*\}"""
    r"|(?P<mark>\?\??)|\{(?P<name>[^{}']+)\}",
    re.DOTALL,
)
_BOUND = re.compile(rf"\(SELECT p(\d+)(?: AS \w+)? FROM {_PARAMETERS}\)", re.IGNORECASE)
_ROW_TOKEN = re.compile(
    r"""--[^\n]*|/\*.*?(?:\*/|\Z)|(?P<rows>\bVALUES\b)|(?P<end>;)"""
    r"""|(?P<literal>'(?:\\.|[^'])*+'?|"[^"]*"?|\$\$.*?(?:\$\$|\Z)|\b\d[\w.]*)""",
    re.DOTALL | re.IGNORECASE,
)
_COPIED_ROWS = re.compile(r"(\bFROM\s+STDIN\b[^\n]*).*?(?:\n\\\.|\Z)", re.DOTALL | re.IGNORECASE)
_NAME_PART = re.compile(r"""(?:\$\{[^}]*\}|%%[\w.]+%%|"[^"]*"|\[[^\]]*\]|`[^`]*`|[^.])+""")


def database_of(transform: Transform, spellings: str = "connection") -> Database:
    """What the transform's connection reaches. Of a missing or broken one, only the name is known."""
    name, datasets = option(transform.options, spellings), transform.context.datasets
    try:
        database = datasets.database(name)
        if not name or datasets.project.metadata.connection(name) is None:
            cause = f"the project does not define its connection {name}" if name else "it names no connection"
            transform.warn("UNKNOWN_CONNECTION", cause, name or None)
        return database
    except FileError:
        transform.warn("UNKNOWN_CONNECTION", f"its connection {name} cannot be read", name)
        return Database(name, name)


def table_name(transform: Transform, schema: str, table: str) -> TableName:
    """From a transform's two options. Either may hold quotes, and the levels above it."""
    above = _NAME_PART.findall(schema)
    parts = [
        part.strip('"`[]') for part in (*above, *([table] if above else _NAME_PART.findall(table) or [table]))
    ]
    name = TableName(parts[-1], "".join(parts[-2:-1]), ".".join(parts[:-2]))
    checked(transform, ".".join(parts))
    return name


def query_rows(
    transform: Transform, sql: str, parameters: Sequence[Field] = (), *, named: bool = False
) -> Rows:
    """The result of a query on the transform's connection.

    :param parameters: What each `?` stands for, in order. Hop starts again with the next row if they run out.
    :param named: Whether `{name}` stands for a field of the main input.
    """
    database, bound = database_of(transform), list[Field]()
    record_sql(transform, sql, database.dialect)

    def bind(match: re.Match[str]) -> str:
        if match["mark"] == "?" and parameters:
            bound.append(parameters[len(bound) % len(parameters)])
        elif match["name"] and named:
            bound.append(transform.field(match["name"].strip()))
        else:
            # JDBC's way to write an operator that is a question mark.
            return "?" if match["mark"] == "??" else match[0]
        return f"(SELECT p{len(bound) - 1} FROM {_PARAMETERS})"

    def find_table(name: TableName) -> Rows:
        if name.name.lower() == _PARAMETERS:
            return Rows(tuple(Field(f"p{at}", one.origins, one.type) for at, one in enumerate(bound)))
        checked(transform, str(name))
        return transform.context.datasets.table_rows(database, name)

    def shown(field: Field) -> Field:
        if not field.expression or not bound:
            return field
        text = _BOUND.sub(lambda match: f":{bound[int(match[1]) % len(bound)].name}", field.expression)
        return field._replace(expression=text)

    rows = sql_rows(transform, _PLACEHOLDER.sub(bind, sql), database.dialect, find_table)
    # A parameter that the reader did not meet, as in LIMIT or in unreadable SQL, still picks the rows.
    met = {
        origin[:2] for origins in (rows.row_origins, *(f.origins for f in rows.fields)) for origin in origins
    }
    unmet = (origin for one in bound for origin in one.origins_as(Flow.FILTER) if origin[:2] not in met)
    return decided_by(replace(rows, fields=tuple(map(shown, rows.fields))), unmet)


def sql_rows(
    transform: Transform, sql: str, dialect: str | None, find_table: Callable[[TableName], Rows]
) -> Rows:
    """The result of a query, whose tables are recorded as read."""
    parsed = None if dialect else _parsed_in_any_dialect(sql)
    parsed = parsed or ParsedSql.of(transform, masked_sql(sql, dialect), dialect)
    rows = parsed.try_read(transform, find_table, keeps_candidates=True)
    return transform.read(rows) if rows else transform.with_unknown_fields(Rows())


def _parsed_in_any_dialect(sql: str) -> ParsedSql | None:
    for dialect in _LIKELY_DIALECTS:
        with suppress(UnreadableSqlError):
            return ParsedSql(parse_query(masked_sql(sql, dialect), dialect), dialect)
    return None


def script_dialect(sql: str) -> str | None:
    """For a connection of no known type: the first dialect in which the whole script parses."""
    for dialect in _LIKELY_DIALECTS:
        with suppress(UnreadableSqlError):
            check_length(sql)
            parse_statements(sql, dialect)
            return dialect
    return None


def record_sql(transform: Transform, sql: str, dialect: str | None) -> None:
    """Keeps the SQL for the job's `query`, without secrets and without the rows of data that it lists."""
    in_rows = False

    def shown(match: re.Match[str]) -> str:
        nonlocal in_rows
        in_rows = match.lastgroup == "rows" or (in_rows and match.lastgroup != "end")
        return "…" if in_rows and match.lastgroup == "literal" else match[0]

    text = masked_sql(sql.strip(), dialect)
    if "values" in (lower := text.lower()) or "stdin" in lower:
        text = _ROW_TOKEN.sub(shown, _COPIED_ROWS.sub(r"\1", text))
    if text:
        transform.effects.queries[Query(text, dialect)] = None
