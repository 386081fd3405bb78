"""SQL whose cost explodes is read in few steps, or refused at a stated limit."""

import pytest

from hop_lineage_provider.lineage.sql import parsing, scope
from hop_lineage_provider.lineage.sql.limits import MAX_DESCRIPTION
from hop_lineage_provider.lineage.sql.parsing import UnreadableSqlError, canonical_sql
from tests.support.sql import read


def chained(first, step, count=30):
    steps = (f"c{at + 1} AS ({step.replace('@', f'c{at}')})" for at in range(count))
    return f"WITH c0 AS ({first}), {', '.join(steps)} SELECT * FROM c{count}"


def nested(shape, core, count=30):
    for _ in range(count):
        core = shape.replace("@", core)
    return core


@pytest.mark.parametrize(
    ("dialect", "sql", "cause"),
    [
        (
            "postgres",
            "SELECT 1 FROM fare, (trip" + " LEFT JOIN fare" * 25 + ")",
            "parsing it takes more than",
        ),
        ("postgres", chained("SELECT * FROM trip", "SELECT * FROM @ a, @ b"), "10,000 columns"),
        ("postgres", chained("SELECT * FROM trip", "SELECT *, * FROM @"), "10,000 columns"),
        ("duckdb", f"FROM trip PIVOT (sum(km) FOR {'id IN (1, 2, 3) ' * 20})", "10,000 columns"),
        ("duckdb", "SELECT km" + ".abs()" * 500 + " FROM trip", "method calls"),
        ("bigquery", f"SELECT {nested('STRUCT(@)', '1')}", "8 structs"),
    ],
    ids=range(6),
)
def test_it_is_refused_at_a_limit(dialect, sql, cause, monkeypatch):
    monkeypatch.setattr(parsing, "SPARE_NODES", 500)
    with pytest.raises(UnreadableSqlError, match=cause):
        read(sql, dialect)


@pytest.mark.parametrize("join", ["JOIN", "INNER JOIN"])
def test_many_joins_without_a_condition_are_read(join):
    sql = "SELECT km FROM trip" + "".join(f" {join} fare f{at}" for at in range(25))
    assert read(f"{sql} UNION SELECT * FROM ({sql}) s", "mysql").direct == [("km", ["trip.km"])]


def test_nested_recursion_runs_out_of_steps(monkeypatch):
    monkeypatch.setattr(scope, "MAX_STEPS", 20_000)
    shape = "WITH RECURSIVE r AS (SELECT (@) AS km UNION SELECT km FROM r) SELECT km FROM r"
    with pytest.raises(UnreadableSqlError, match="20,000 steps"):
        read(nested(shape, "SELECT km FROM trip", 15))


def test_too_many_tokens_are_not_parsed(monkeypatch):
    monkeypatch.setattr(parsing, "MAX_TOKENS", 10)
    with pytest.raises(UnreadableSqlError, match="more than 10 words"):
        read("SELECT 1, 2, 3, 4, 5, 6")


@pytest.mark.parametrize(
    ("dialect", "sql"),
    [
        ("postgres", chained("SELECT km + 1 AS km FROM trip", "SELECT * FROM @ UNION SELECT km * 2 FROM @")),
        ("postgres", chained("SELECT km FROM trip", "SELECT a.km + b.km AS km FROM @ a, @ b")),
        ("duckdb", chained("SELECT km FROM trip", "SELECT {'a': km, 'b': km} AS km FROM @")),
        ("snowflake", f"SELECT {nested('DIV0(1, @)', 'km', 25)} AS km FROM trip"),
        ("postgres", f"SELECT {nested('LEFT(1, @)', 'km', 25)} AS km FROM trip"),
        ("sqlite", f"SELECT {nested('GREATEST(1, @)', 'km', 25)} AS km FROM trip"),
    ],
    ids=range(6),
)
def test_what_doubles_at_each_step_stays_small(dialect, sql):
    reading = read(sql, dialect)
    assert reading.direct == [("km", ["trip.km"])]
    assert len(reading.rows.fields[0].describe()) <= MAX_DESCRIPTION
    assert len(canonical_sql(sql, dialect)) < 100 * len(sql)


@pytest.mark.parametrize("step", ["SELECT * FROM @ a, @ b", "SELECT * FROM @ UNION BY NAME SELECT * FROM @"])
def test_a_table_of_unknown_columns_does_not_double(step):
    sql = f"SELECT colour FROM ({chained('SELECT * FROM far', step)})"
    assert read(sql, "duckdb").direct == [("colour", ["far.colour"])]
