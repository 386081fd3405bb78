"""Rewriting a query without changing its meaning never changes its lineage."""

import sqlglot
from hypothesis import given
from hypothesis import strategies as st

from tests.support.sql import TABLES, read

_SHAPES = (
    "{0}",
    "{0} + {1}",
    "CASE WHEN {0} > 0 THEN {1} END",
    "max({0}) OVER (PARTITION BY {1})",
    "md5({0})",
)


@st.composite
def queries(draw, depth=2):
    """SQL with `{a0}`, `{a1}`... for its table aliases, and the names of its outputs."""
    sources, columns = [], []
    for side in range(draw(st.integers(1, 2))):
        alias = f"{{a{depth * 2 + side}}}"
        if depth and draw(st.booleans()):
            inner, names = draw(queries(depth - 1))
            sources.append(f"({inner}) {alias}")
        else:
            table = draw(st.sampled_from(sorted(TABLES)))
            names = list(TABLES[table])
            sources.append(f"{table} {alias}")
        columns.append([f'{alias}."{name}"' for name in names])
    column = st.sampled_from([name for side in columns for name in side])
    values = [
        draw(st.sampled_from(_SHAPES)).format(draw(column), draw(column))
        for _ in range(draw(st.integers(1, 3)))
    ]
    names = [f"c{at}" for at in range(len(values))]
    listing = ", ".join(f"{value} AS {name}" for value, name in zip(values, names, strict=True))
    sql = f"SELECT {listing} FROM {sources[0]}"
    if len(sources) > 1:
        sql += (
            f" JOIN {sources[1]} ON {draw(st.sampled_from(columns[0]))} = {draw(st.sampled_from(columns[1]))}"
        )
    if draw(st.booleans()):
        sql += f" WHERE {draw(column)} IS NOT NULL"
    return sql, names


def named(template, aliases=tuple("pqrstu")):
    return template.format(**{f"a{at}": alias for at, alias in enumerate(aliases)})


def lineage(sql):
    reading = read(sql)
    assert reading.doubts == []
    return reading.sources, reading.tables


@given(queries(), st.permutations(["trip", "rider", "fare", "c0", "km", '"Odd One"']))
def test_renaming_aliases_even_to_names_of_tables_and_columns(query, aliases):
    assert lineage(named(query[0], aliases)) == lineage(named(query[0]))


@given(queries(), st.sampled_from(["wrapper", "trip", "fare"]))
def test_wrapping_in_a_cte_even_one_named_like_a_table(query, name):
    sql = named(query[0])
    assert lineage(f"WITH {name} AS ({sql}) SELECT * FROM {name}") == lineage(sql)
    assert lineage(f"SELECT {', '.join(query[1])} FROM ({sql}) AS {name}") == lineage(sql)


@given(queries())
def test_reformatting(query):
    sql = named(query[0])
    [pretty] = sqlglot.transpile(sql, read="postgres", write="postgres", pretty=True, identify=True)
    assert lineage(f"/* FROM fare */\n{pretty}\n; -- end") == lineage(sql)
