import pytest

from hop_lineage_provider.lineage.sql.parsing import (
    UnreadableSqlError,
    canonical_sql,
    parse_query,
    table_names,
)
from tests.support.sql import read

JOINED = {"trip.rider JOIN", "rider.rider JOIN"}

CASES = {
    "a copy and a sum": (
        "SELECT id, km * 2 AS twice, 'x' AS label FROM trip",
        {"id": {"trip.id IDENTITY"}, "twice": {"trip.km TRANSFORMATION"}, "label": set()},
    ),
    "a CTE named like the table that it reads": (
        "WITH trip AS (SELECT km AS far FROM trip) SELECT far FROM trip",
        {"far": {"trip.km IDENTITY"}},
    ),
    "a schema bypasses a CTE of that name": (
        "WITH trip AS (SELECT 1 AS km) SELECT km FROM public.trip",
        {"km": {"trip.km IDENTITY"}},
    ),
    "grouping by position and filtering groups": (
        "SELECT rider, sum(km) AS km FROM trip GROUP BY 1 HAVING max(day) > now()",
        {
            "rider": {"trip.rider IDENTITY"},
            "km": {"trip.km AGGREGATION"},
            None: {"trip.rider GROUP_BY", "trip.day FILTER"},
        },
    ),
    "a condition is not a value": (
        "SELECT CASE WHEN km > 5 THEN id ELSE 0 END AS x, count(*) FILTER (WHERE rider = 1) AS n FROM trip",
        {"x": {"trip.km CONDITIONAL", "trip.id TRANSFORMATION"}, "n": {"trip.rider CONDITIONAL"}},
    ),
    "a named window built on another": (
        "SELECT lag(km) OVER w2 AS before FROM trip WINDOW w AS (PARTITION BY rider), w2 AS (w ORDER BY day)",
        {"before": {"trip.km TRANSFORMATION", "trip.rider WINDOW", "trip.day WINDOW"}},
    ),
    "a filter on a window in a subquery": (
        "SELECT km FROM (SELECT *, row_number() OVER (ORDER BY day) AS n FROM trip) x WHERE n = 1",
        {"km": {"trip.km IDENTITY"}, None: {"trip.day WINDOW"}},
    ),
    "a union lines up by position": (
        "SELECT id, km FROM trip UNION ALL SELECT price, id FROM fare",
        {"id": {"trip.id IDENTITY", "fare.price IDENTITY"}, "km": {"trip.km IDENTITY", "fare.id IDENTITY"}},
    ),
    "what is subtracted only filters": (
        "SELECT id FROM trip EXCEPT SELECT id FROM fare",
        {"id": {"trip.id IDENTITY"}, None: {"fare.id FILTER"}},
    ),
    "USING keeps the left value": (
        "SELECT rider FROM trip LEFT JOIN rider USING (rider)",
        {"rider": {"trip.rider IDENTITY"}, None: JOINED},
    ),
    "a full join takes either": (
        "SELECT rider FROM trip NATURAL FULL JOIN rider",
        {"rider": {"trip.rider IDENTITY", "rider.rider IDENTITY"}, None: JOINED},
    ),
    "a lateral subquery": (
        "SELECT l.km FROM rider r, LATERAL (SELECT km FROM trip WHERE rider = r.rider) l",
        {"km": {"trip.km IDENTITY"}, None: {"trip.rider FILTER", "rider.rider FILTER"}},
    ),
    "a scalar subquery bears on its own column only": (
        "SELECT km, (SELECT max(price) FROM fare f WHERE f.id = t.id) AS top FROM trip t",
        {"km": {"trip.km IDENTITY"}, "top": {"fare.price AGGREGATION", "fare.id FILTER", "trip.id FILTER"}},
    ),
    "EXISTS ignores its select list": (
        "SELECT km FROM trip t WHERE EXISTS (SELECT * FROM fare WHERE id = t.id)",
        {"km": {"trip.km IDENTITY"}, None: {"fare.id FILTER", "trip.id FILTER"}},
    ),
    "unnest": ("SELECT tag FROM trip, unnest(tags) AS tag", {"tag": {"trip.tags TRANSFORMATION"}}),
    "a percentile is of what it orders": (
        "SELECT percentile_cont(0.5) WITHIN GROUP (ORDER BY km) AS m, "
        "string_agg(id, ',' ORDER BY day) AS s FROM trip",
        {"m": {"trip.km AGGREGATION"}, "s": {"trip.id AGGREGATION", "trip.day SORT"}},
    ),
    "ORDER BY prefers an output, GROUP BY a column": (
        "SELECT max(day) AS km FROM trip GROUP BY km ORDER BY km",
        {"km": {"trip.day AGGREGATION"}, None: {"trip.km GROUP_BY", "trip.day SORT"}},
    ),
    "a recursion that swaps its columns": (
        "WITH RECURSIVE r(a, b) AS (SELECT id, rider FROM trip UNION SELECT b, a FROM r) SELECT a FROM r",
        {"a": {"trip.id IDENTITY", "trip.rider IDENTITY"}},
    ),
    "letter case": (
        'SELECT T.KM, "Code" FROM TRIP t, fare',
        {"km": {"trip.km IDENTITY"}, "Code": {"fare.Code IDENTITY"}},
    ),
    "only quotes tell two names apart": (
        'SELECT A AS low, "A" AS up FROM (SELECT id AS a, km AS "A" FROM trip) x',
        {"low": {"trip.id IDENTITY"}, "up": {"trip.km IDENTITY"}},
    ),
    "a name that only an unknown table can have": (
        "SELECT km, colour FROM trip JOIN outside o ON o.ref = trip.id",
        {
            "km": {"trip.km IDENTITY"},
            "colour": {"outside.colour IDENTITY"},
            None: {"outside.ref JOIN", "trip.id JOIN"},
        },
    ),
    "a star over an unknown table, narrowed later": (
        "WITH s AS (SELECT * FROM outside) SELECT colour FROM s",
        {"colour": {"outside.colour IDENTITY"}},
    ),
}

DIALECT_CASES = {
    "tsql": (
        "SELECT TOP 5 far = [km], x.price FROM trip t CROSS APPLY (SELECT price FROM fare) x",
        {"far": {"trip.km IDENTITY"}, "price": {"fare.price IDENTITY"}},
    ),
    "mysql": (
        'SELECT `km`, "text" AS t, IF(id > 1, day, NULL) AS d FROM trip',
        {"km": {"trip.km IDENTITY"}, "t": set(), "d": {"trip.id CONDITIONAL", "trip.day TRANSFORMATION"}},
    ),
    "snowflake": (
        "SELECT km + 1 AS a, a * 2 AS b, f.value AS v FROM trip, LATERAL FLATTEN(input => extra) f "
        "QUALIFY rank() OVER (ORDER BY day) = 1",
        {
            "a": {"trip.km TRANSFORMATION"},
            "b": {"trip.km TRANSFORMATION"},
            "v": {"trip.extra TRANSFORMATION"},
            None: {"trip.day FILTER"},
        },
    ),
    "oracle": (
        "SELECT DECODE(id, 1, km, 0) AS x, SYSDATE AS t FROM trip WHERE ROWNUM < 5",
        {"x": {"trip.id CONDITIONAL", "trip.km TRANSFORMATION"}, "t": set()},
    ),
    "bigquery": (
        "SELECT * EXCEPT (id, Code) REPLACE (price * 2 AS price) FROM fare",
        {"price": {"fare.price TRANSFORMATION"}},
    ),
}


@pytest.mark.parametrize(("sql", "expected"), CASES.values(), ids=CASES)
def test_each_output_has_its_sources(sql, expected):
    reading = read(sql)
    assert (reading.sources, reading.doubts) == (expected, [])


@pytest.mark.parametrize("dialect", DIALECT_CASES)
def test_a_query_is_read_in_its_dialect(dialect):
    sql, expected = DIALECT_CASES[dialect]
    reading = read(sql, dialect)
    assert (reading.sources, reading.doubts) == (expected, [])


def test_a_star_keeps_the_order_of_the_database():
    names = list(read("SELECT * FROM fare JOIN trip USING (id)").sources)
    assert names == ["id", "price", "Code", "rider", "km", "day", "tags", "extra", None]


def test_a_table_is_read_even_if_no_column_of_it_is_but_an_unused_cte_is_not():
    assert read("WITH idle AS (SELECT * FROM fare) SELECT count(*) FROM trip").tables == {"trip"}


def test_oracles_dual_is_no_table():
    assert read("SELECT SYSDATE AS today FROM dual", "oracle").tables == set()


@pytest.mark.parametrize(
    ("sql", "code"),
    [
        ("SELECT id AS x FROM trip, fare", "AMBIGUOUS_COLUMN"),
        ("SELECT colour AS x FROM outside, elsewhere", "AMBIGUOUS_COLUMN"),
        ("SELECT (SELECT max(km) FROM outside) AS x FROM trip", "AMBIGUOUS_COLUMN"),
        ("SELECT colour AS x FROM trip", "UNKNOWN_COLUMN"),
        ("SELECT nobody.km AS x FROM trip", "UNKNOWN_COLUMN"),
        ("SELECT x FROM monthly_report()", "OPAQUE_FUNCTION"),
        ("SELECT x FROM (SELECT * FROM outside) o(x)", "SQL_NOT_UNDERSTOOD"),
    ],
)
def test_a_doubtful_column_gets_no_source_and_says_why(sql, code):
    reading = read(sql)
    assert (reading.sources, reading.doubts) == ({"x": set()}, [code])


def test_a_hash_masks_its_source_through_later_steps():
    [field] = read("SELECT upper(h) AS x FROM (SELECT md5(name) AS h FROM rider) s").rows.fields
    assert [origin.masking for origin in field.origins] == [True]
    assert field.expression == "UPPER(h); h = MD5(name)"


@pytest.mark.parametrize(
    "sql",
    [
        "SELEKT 1 FROM",
        "DELETE FROM trip",
        "SELECT 1; SELECT 2",
        "SELECT 'open",
        "",
        "SELECT " + "(" * 5000 + "1" + ")" * 5000,
    ],
    ids=range(6),
)
def test_what_is_not_one_query_is_refused(sql):
    with pytest.raises(UnreadableSqlError):
        read(sql)


def test_long_generated_sql_needs_no_recursion():
    union = " UNION ALL ".join(["SELECT km FROM trip"] * 2000)
    condition = " OR ".join(["id = 1"] * 2000)
    total = " + ".join(["price"] * 2000)
    reading = read(f"{union} UNION ALL SELECT {total} FROM fare WHERE {condition}")
    assert reading.sources == {
        "km": {"trip.km IDENTITY", "fare.price TRANSFORMATION"},
        None: {"fare.id FILTER"},
    }


def test_canonical_sql_ignores_layout_but_not_meaning():
    plain = canonical_sql("SELECT km AS x FROM trip WHERE id = 'A'", "postgres")
    assert canonical_sql("select KM x -- why\n from Trip\n where id='A';", "postgres") == plain
    assert canonical_sql("SELECT km AS x FROM trip WHERE id = 'a'", "postgres") != plain


@pytest.mark.parametrize(
    ("dialect", "sql", "sources", "tables"),
    [
        ("snowflake", "SELECT km AS x FROM IDENTIFIER('trip')", {"trip.km"}, {"trip"}),
        ("snowflake", "SELECT hash(*) AS x FROM fare", {"fare.id", "fare.price", "fare.Code"}, {"fare"}),
        ("snowflake", "SELECT value AS x FROM trip, TABLE(FLATTEN(trip.extra))", {"trip.extra"}, {"trip"}),
        ("tsql", "SELECT t.extra.value('/a', 'int') AS x FROM trip t", {"trip.extra"}, {"trip"}),
        ("tsql", "SELECT o.value AS x FROM trip CROSS APPLY OPENJSON(extra) o", {"trip.extra"}, {"trip"}),
        ("tsql", "SELECT 'x' = km FROM trip", {"trip.km"}, {"trip"}),
        ("postgres", "SELECT km AS x FROM trip ORDER BY (x)", {"trip.km"}, {"trip"}),
        ("tsql", "SELECT km AS x FROM #trip", {"#trip.km"}, {"#trip"}),
        ("oracle", "SELECT numbers.NEXTVAL AS x FROM trip", set(), {"trip"}),
        (
            "postgres",
            'WITH "Trip" AS (SELECT id AS km FROM fare) SELECT km AS x FROM trip',
            {"trip.km"},
            {"trip"},
        ),
        (
            "postgres",
            "SELECT 1 AS x FROM trip LIMIT (SELECT max(id) FROM fare)",
            {"fare.id"},
            {"trip", "fare"},
        ),
        ("postgres", "SELECT v AS x FROM trip, unnest(tags) v, unnest(extra) w", {"trip.tags"}, {"trip"}),
        ("postgres", "SELECT a.trip.km AS x FROM a.trip, b.trip", {"trip.km"}, {"trip"}),
        ("postgres", "SELECT status AS x FROM status", {"status.status"}, {"status"}),
        (
            "postgres",
            "SELECT md5(f::text) AS x FROM fare f",
            {"fare.id", "fare.price", "fare.Code"},
            {"fare"},
        ),
    ],
)
def test_rarer_forms_are_followed(dialect, sql, sources, tables):
    reading = read(sql, dialect)
    assert (reading.columns, reading.tables, reading.doubts) == (sources, tables, [])


@pytest.mark.parametrize(
    ("dialect", "sql", "code"),
    [
        ("tsql", "SELECT x FROM @rows", "OPAQUE_FUNCTION"),
        ("tsql", "SELECT f.x FROM trip CROSS APPLY dbo.stops(trip.id) f", "OPAQUE_FUNCTION"),
        ("duckdb", "SELECT x FROM read_parquet('trips.parquet')", "OPAQUE_FUNCTION"),
        ("snowflake", "SELECT $1 AS x FROM trip", "SQL_NOT_UNDERSTOOD"),
        ("snowflake", "SELECT * ILIKE '%i%' FROM trip", "SQL_NOT_UNDERSTOOD"),
        ("clickhouse", "SELECT * APPLY(sum) FROM trip", "SQL_NOT_UNDERSTOOD"),
        (
            "snowflake",
            "SELECT x FROM trip MATCH_RECOGNIZE(ORDER BY day PATTERN(a) DEFINE a AS km > 1)",
            "SQL_NOT_UNDERSTOOD",
        ),
        (
            "snowflake",
            "SELECT m.x FROM trip MATCH_RECOGNIZE(MEASURES a.km AS x PATTERN(a) DEFINE a AS km > 1) m",
            "SQL_NOT_UNDERSTOOD",
        ),
        ("postgres", "SELECT md5(o::text) AS x FROM outside o", "UNKNOWN_COLUMNS"),
        ("postgres", "SELECT to_jsonb(o.*) AS x FROM outside o", "UNKNOWN_COLUMNS"),
    ],
)
def test_what_is_not_followed_is_said_and_never_guessed(dialect, sql, code):
    reading = read(sql, dialect)
    assert (reading.sources.get("x", set()), reading.doubts) == (set(), [code])


@pytest.mark.parametrize(
    ("written", "name"),
    [("far.dw.dbo.t", ("t", "dbo", "far.dw")), ("dw..t", ("t", "", "dw")), ("[a.b].t", ("t", "a.b", ""))],
)
def test_a_tables_name_keeps_all_its_parts(written, name):
    assert table_names(parse_query(f"SELECT 1 FROM {written}", "tsql")) == [name]
