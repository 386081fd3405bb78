"""Each dialect's own forms give the right sources, and no name is ever dropped without a word."""

import json
import re

import pytest
from sqlglot import Dialect, exp
from sqlglot.tokens import TokenType

from hop_lineage_provider.lineage.relation import Knowledge
from hop_lineage_provider.lineage.sql import flows
from hop_lineage_provider.lineage.sql.parsing import UnreadableSqlError
from tests.lineage.sql.forms import FORMS, TABLES
from tests.support.samples import REFERENCE, needs_retail
from tests.support.sql import read


@pytest.mark.parametrize(("dialect", "sql", "expected"), FORMS, ids=lambda value: str(value)[:50])
def test_each_output_has_its_sources_and_nothing_is_doubted(dialect, sql, expected):
    reading = read(sql, dialect, TABLES)
    found = " ".join(f"{name}={','.join(sources)}" for name, sources in reading.direct)
    assert (found, reading.doubts) == (expected, [])


@needs_retail
def test_queries_that_other_tools_got_wrong():
    cases = json.loads((REFERENCE.parent / "cases" / "sql.json").read_text())
    found = {}
    for case in cases:
        knowledge = Knowledge.LISTED if case.get("feeds_only") else Knowledge.WHOLE
        direct = read(case["sql"], case["dialect"], case["tables"], knowledge).direct
        found[case["name"]] = {name.lower(): sources for name, sources in direct}
    assert found == {case["name"]: case["expected"] for case in cases}


@pytest.mark.parametrize(
    ("dialect", "sql", "code"),
    [
        ("snowflake", "SELECT net * 2 AS gross, gross + 1 AS x FROM far", "AMBIGUOUS_COLUMN"),
        ("duckdb", "SELECT net * 2 AS gross FROM far WHERE gross > 1", "AMBIGUOUS_COLUMN"),
        ("postgres", "SELECT km AS far, far AS x FROM bike", "UNKNOWN_COLUMN"),
        ("tsql", "SELECT km AS far FROM bike GROUP BY far", "UNKNOWN_COLUMN"),
        ("postgres", "SELECT fee.* FROM now.fee, old.fee", "AMBIGUOUS_COLUMN"),
        ("postgres", "SELECT other.fee.id FROM now.fee", "UNKNOWN_COLUMN"),
        ("postgres", "SELECT km IN (SELECT * FROM far) FROM bike", "UNKNOWN_COLUMNS"),
        ("postgres", "SELECT (SELECT g FROM goal g LIMIT 1).q1", "SQL_NOT_UNDERSTOOD"),
        ("postgres", "SELECT (z).q1 FROM (SELECT coalesce(g, g) z FROM goal g) s", "SQL_NOT_UNDERSTOOD"),
        (
            "bigquery",
            "SELECT s.a FROM (SELECT STRUCT(q1 AS a) s FROM goal UNION ALL SELECT STRUCT(km AS b) FROM bike)",
            "SQL_NOT_UNDERSTOOD",
        ),
        ("tsql", "SELECT shape.Custom() FROM far", "AMBIGUOUS_COLUMN"),
        ("oracle", "SELECT doc.getStringVal() FROM bike", "AMBIGUOUS_COLUMN"),
        ("postgres", "SELECT (doc).* FROM bike", "SQL_NOT_UNDERSTOOD"),
        ("tsql", "SELECT s.x FROM bike CROSS APPLY dbo.fn_split(parts) s", "OPAQUE_FUNCTION"),
        ("clickhouse", "SELECT dictGet('towns', 'name', dock) FROM bike", "OPAQUE_FUNCTION"),
        ("snowflake", "SELECT * FROM sale PIVOT (SUM(total) FOR season IN (ANY))", "SQL_NOT_UNDERSTOOD"),
        ("snowflake", "SELECT 1 FROM bike AT(TIMESTAMP => (SELECT max(q1) FROM goal))", "SQL_NOT_UNDERSTOOD"),
    ],
)
def test_what_is_uncertain_is_said(dialect, sql, code):
    assert read(sql, dialect, TABLES).doubts == [code]


@pytest.mark.parametrize(
    ("dialect", "sql", "expected"),
    [
        ("mysql", "SELECT max(id) AS km FROM bike HAVING km > 1", {"bike.id FILTER"}),
        ("mysql", "SELECT max(id) AS km FROM bike HAVING sum(km) > 1", {"bike.km FILTER"}),
        ("tsql", "SELECT net AS gross FROM far GROUP BY gross", {"far.gross GROUP_BY"}),
        ("postgres", "SELECT net AS gross FROM far WHERE gross > 1", {"far.gross FILTER"}),
        ("clickhouse", "SELECT id AS km FROM bike WHERE km > 1", {"bike.id FILTER"}),
    ],
)
def test_a_clause_sees_aliases_as_its_database_does(dialect, sql, expected):
    assert read(sql, dialect, TABLES).sources[None] == expected


@pytest.mark.parametrize(
    ("dialect", "sql", "expected"),
    [
        ("postgres", "SELECT id FROM (SELECT id, km + 1 AS x FROM bike) b", "bike.id bike.km"),
        ("postgres", "WITH idle AS (SELECT q1 FROM goal) SELECT * FROM bike", "goal.q1"),
        ("postgres", "SELECT 1 WHERE EXISTS (SELECT km FROM (SELECT * FROM bike) b)", "bike.km"),
        ("postgres", "SELECT * FROM dock JOIN goal USING (dock)", "dock.dock goal.dock"),
        ("postgres", "SELECT to_json(b) FROM bike b WINDOW idle AS (ORDER BY km)", "bike.km"),
        ("bigquery", "SELECT * EXCEPT (km) REPLACE (1 AS id) FROM bike", "bike.id bike.km"),
    ],
)
def test_a_column_is_referenced_wherever_it_is_named_but_not_by_a_star(dialect, sql, expected):
    assert read(sql, dialect, TABLES).referenced == set(expected.split())


def test_the_audit_warns_when_the_walk_skips_a_part(monkeypatch):
    children = flows.parts_of
    monkeypatch.setattr(
        "hop_lineage_provider.lineage.sql.expressions.parts_of",
        lambda node, windows: () if isinstance(node, exp.Upper) else children(node, windows),
    )
    reading = read("SELECT upper(doc) FROM bike", "postgres", TABLES)
    assert (reading.doubts, reading.referenced) == (["SQL_NOT_UNDERSTOOD"], {"bike.doc"})


def is_accounted_for(sql, dialect):
    try:
        reading = read(sql, dialect, TABLES | {"hidden": ["needle"]})
    except UnreadableSqlError:
        return True
    return bool(reading.doubts) or "hidden.needle" in reading.referenced


def test_a_subquery_in_place_of_any_value_is_followed_or_warned_of():
    mutants = [
        (f"{sql[: token.start]}(SELECT needle FROM hidden){sql[token.end + 1 :]}", dialect)
        for dialect, sql, _ in FORMS
        for token in Dialect.get_or_raise(dialect).tokenize(sql)
        if token.token_type in (TokenType.VAR, TokenType.NUMBER, TokenType.STRING)
        and not re.search(r"(AS|FROM|JOIN|\.|\)) ?$", sql[: token.start])
        # A hint changes no result, and a struct's key is no value.
        and not re.search(r"INDEX|OPTION|SETTINGS|UPDATE|{", sql[: token.start])
    ]
    assert len(mutants) > 500
    assert [mutant for mutant in mutants if not is_accounted_for(*mutant)] == []


@pytest.mark.parametrize("dialect", ["postgres", "snowflake"])
def test_no_function_loses_an_argument(dialect):
    grammar = Dialect.get_or_raise(dialect).parser_class
    calls = (
        f"SELECT {name}({arguments}) FROM hidden"
        for name in sorted(grammar.FUNCTIONS.keys() - grammar.FUNCTION_PARSERS.keys())
        if name.isidentifier()
        for arguments in ("1, hidden.needle", "1, 1, abs(needle) + 1")
    )
    assert [sql for sql in calls if not is_accounted_for(sql, dialect)] == []
