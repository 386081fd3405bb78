"""SQL text to a tree and back, in the dialect of a Hop connection."""

import hashlib
import logging
import re
from collections.abc import Callable
from typing import NamedTuple

from sqlglot import Dialect, exp
from sqlglot.errors import ErrorLevel, ParseError, SqlglotError
from sqlglot.generator import Generator
from sqlglot.tokenizer_core import Token

from hop_lineage_provider.core.redaction import masked_sql
from hop_lineage_provider.lineage.sql.limits import MAX_SQL_LENGTH as MAX_SQL_LENGTH
from hop_lineage_provider.lineage.sql.limits import MAX_TOKENS, NODES_PER_TOKEN, SPARE_NODES, clipped
from hop_lineage_provider.lineage.sql.limits import UnreadableSqlError as UnreadableSqlError
from hop_lineage_provider.lineage.sql.repairs import Statements, parse_repaired

_VARIABLE = re.compile(r"\$\{[^}]*\}|%%[\w.]+%%")
_STAND_IN = re.compile(r"hopvariable(\d+)x")
_DOTTED_NAME = re.compile(r"[^\W\d]\w*(\.[^\W\d]\w*){0,2}")
#: Hop's database types that are named like their dialect.
_ALIKE = "redshift mysql singlestore doris oracle snowflake clickhouse sqlite duckdb databricks hive teradata"
_DIALECTS = {name.upper(): name for name in _ALIKE.split()} | {
    **dict.fromkeys(("POSTGRESQL", "GREENPLUM", "COCKROACHDB", "VERTICA", "VERTICA5"), "postgres"),
    **dict.fromkeys(("MSSQL", "MSSQLNATIVE"), "tsql"),
    "MARIADB": "mysql",
    "GOOGLEBIGQUERY": "bigquery",
}


class TableName(NamedTuple):
    name: str
    schema: str = ""
    database: str = ""

    @classmethod
    def of(cls, table: exp.Table) -> "TableName":
        *above, name = (part.name for part in table.parts)
        marks = table.this.args
        prefix = "##" if marks.get("global_") else "#" if marks.get("temporary") else ""
        # `db..table` leaves the schema out, and a linked server comes before the database.
        above += [""] if table.catalog and not table.db else []
        return cls(prefix + name, above[-1] if above else "", ".".join(above[:-1]))

    def __str__(self) -> str:
        parts = filter(None, (self.database, self.schema, self.name))
        return ".".join(f'"{part}"' if "." in part else part for part in parts)


def dialect_of(plugin_id: str | None) -> str | None:
    return _DIALECTS.get((plugin_id or "").upper())


def check_length(sql: str) -> None:
    if len(sql) > MAX_SQL_LENGTH:
        raise UnreadableSqlError(f"it is longer than {MAX_SQL_LENGTH:,} characters")


def parse_query(sql: str, dialect: str | None) -> exp.Expr:
    check_length(sql)
    parsed = parse_statements(sql, dialect)
    statements = [one for one in parsed if one and not isinstance(one, exp.Semicolon | exp.Set)]
    if len(statements) != 1 or not isinstance(statements[0], exp.Query | exp.Values | exp.Pivot):
        raise UnreadableSqlError("it is not a single query")
    return statements[0]


def parse_statements(sql: str, dialect: str | None, *, masked: bool = True) -> Statements:
    # sqlglot logs what it cannot parse; we report that ourselves, with the table's name.
    logging.getLogger("sqlglot").setLevel(logging.ERROR)
    try:
        return _parse(masked_sql(sql, dialect) if masked else sql, dialect)
    except ParseError as error:
        place = error.errors[0] if error.errors else {}
        raise UnreadableSqlError(
            f"it does not parse as {dialect or 'standard SQL'} at its line {place.get('line', 1)}, "
            f"near {place.get('highlight', '')!r}"
        ) from error
    except RecursionError as error:
        raise UnreadableSqlError("it is nested too deeply") from error
    except (SqlglotError, ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
        raise UnreadableSqlError("it cannot be read; look for an unclosed quote or comment") from error


def _parse(sql: str, dialect: str | None) -> Statements:
    grammar = Dialect.get_or_raise(dialect)
    tokens = grammar.tokenize(sql)
    if len(tokens) > MAX_TOKENS:
        raise UnreadableSqlError(f"it has more than {MAX_TOKENS:,} words and signs")
    budget = SPARE_NODES + NODES_PER_TOKEN * len(tokens)

    def parse(tokens: list[Token]) -> Statements:
        parser = grammar.parser(max_nodes=budget)
        try:
            return parser.parse(tokens, sql)
        except ParseError as error:
            # Once over budget it can build no node at all, but backtracking may have hidden that error.
            try:
                parser.expression(exp.Tuple())
            except ParseError:
                raise UnreadableSqlError(
                    f"parsing it takes more than {budget:,} steps. For a JOIN without ON, write CROSS JOIN"
                ) from error
            raise

    return parse_repaired(tokens, dialect, parse)


def parse_around_variables(sql: str, dialect: str | None) -> exp.Expr | None:
    """For SQL with Hop variables that have no value. Alone, one is a constant; in a name, it stays there."""
    variables = list(dict.fromkeys(_VARIABLE.findall(sql)))
    numbers = {variable: number for number, variable in enumerate(variables)}
    try:
        tree = parse_query(_VARIABLE.sub(lambda match: f"hopvariable{numbers[match[0]]}x", sql), dialect)
    except UnreadableSqlError:
        return None
    for node in list(tree.find_all(exp.Identifier, exp.Literal)):
        restored = _STAND_IN.sub(lambda match: variables[int(match[1]) % len(variables)], node.name)
        if isinstance(column := node.parent, exp.Column) and not column.table and restored in numbers:
            column.replace(exp.var(restored))
        elif restored != node.name:
            node.set("this", restored)
    return tree


def named_table(node: exp.Expr) -> exp.Table | None:
    """The table that a FROM entry names, also by a string as in Snowflake's `IDENTIFIER('t')`."""
    inner = node.this if isinstance(node, exp.Table | exp.TableFromRows) else None
    inner = inner.this if isinstance(inner, exp.DynamicIdentifier) else inner
    if isinstance(inner, exp.Literal) and _DOTTED_NAME.fullmatch(inner.name):
        return exp.to_table(inner.name)
    is_name = isinstance(inner.expression if isinstance(inner, exp.Dot) else inner, exp.Identifier)
    return node if isinstance(node, exp.Table) and is_name else None


def table_names(query: exp.Expr) -> list[TableName]:
    """Roughly the tables that a query reads: one that shares its name with a CTE is missed."""
    found = list(query.find_all(exp.Table, exp.CTE))
    local = {node.alias.lower() for node in found if isinstance(node, exp.CTE)} | {"dual"}
    return [
        TableName.of(node)
        for node in found
        if isinstance(node, exp.Table)
        and named_table(node) is node
        and (node.db or node.name.lower() not in local)
    ]


def canonical_sql(sql: str, dialect: str | None) -> str:
    """Equal for two texts that differ only in layout, comments and the case of unquoted words."""
    try:
        writer = Dialect.get_or_raise(dialect).generator(
            normalize=True, comments=False, unsupported_level=ErrorLevel.IGNORE
        )
        return written(
            parse_query(sql, dialect),
            writer,
            lambda text: hashlib.sha256(text.encode(errors="replace")).hexdigest(),
        )
    except (UnreadableSqlError, SqlglotError, RecursionError):
        return " ".join(sql.split())


_CALLS_AT_A_TIME = 4


def written(node: exp.Expr, writer: Generator, shorten: Callable[[str], str] = clipped) -> str:
    """sqlglot writes some functions' arguments twice, so deep calls are written first and shortened."""
    node = node.copy()
    deep = []
    pending = [(node, 0)]
    while pending:
        part, depth = pending.pop()
        if isinstance(part, exp.Func) and not isinstance(part, exp.Connector | exp.Case | exp.Cast):
            depth += 1
            if depth > _CALLS_AT_A_TIME and _is_plain_argument(part):
                deep.append(part)
                depth = 1
        pending += [(child, depth) for child in part.iter_expressions()]
    for call in reversed(deep):
        call.replace(exp.Var(this=shorten(writer.generate(call))))
    return writer.generate(node, copy=False)


def _is_plain_argument(call: exp.Expr) -> bool:
    """Some calls are written together with the node above them."""
    above = exp.Window | exp.Filter | exp.WithinGroup | exp.IgnoreNulls | exp.Table | exp.Lateral | exp.Dot
    return call.arg_key != "ifs" and not isinstance(call.parent, above)
