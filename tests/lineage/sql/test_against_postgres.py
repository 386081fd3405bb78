"""PostgreSQL records which columns a view uses. We must say the same."""

import pytest
import sqlalchemy as sa

from tests.support.sql import TABLES, read

pytestmark = pytest.mark.live

EVERYTHING_USED = [
    "SELECT * FROM trip",
    "SELECT t.*, name FROM trip t JOIN rider r ON r.rider = t.rider",
    "SELECT * FROM trip NATURAL JOIN fare",
    "SELECT name FROM trip FULL JOIN rider USING (rider)",
    "SELECT j.name FROM (trip JOIN rider USING (rider)) AS j",
    "SELECT price FROM fare LEFT JOIN (trip t JOIN rider r ON r.rider = t.rider) ON t.id = fare.id",
    "WITH trip AS (SELECT km FROM trip) SELECT km FROM trip",
    "WITH trip AS (SELECT price AS km FROM fare) SELECT km FROM trip UNION SELECT km FROM public.trip",
    "WITH a(x) AS (SELECT km FROM trip), b AS (SELECT x + 1 AS y FROM a) SELECT y FROM b",
    "SELECT (WITH w AS (SELECT price FROM fare WHERE id = t.id) SELECT max(price) FROM w) AS p FROM trip t",
    "WITH RECURSIVE up AS (SELECT rider, sponsor FROM rider WHERE city = 'x' "
    "UNION ALL SELECT r.rider, r.sponsor FROM rider r JOIN up ON r.rider = up.sponsor) SELECT * FROM up",
    "SELECT id FROM trip UNION SELECT rider FROM rider INTERSECT SELECT id FROM fare ORDER BY id",
    "(SELECT id FROM trip ORDER BY day LIMIT 1) EXCEPT (SELECT sponsor FROM rider)",
    "SELECT name, l.km FROM rider r LEFT JOIN LATERAL "
    "(SELECT km FROM trip WHERE trip.rider = r.rider ORDER BY day DESC LIMIT 1) l ON true",
    "SELECT u.tag, u.n FROM trip, unnest(tags) WITH ORDINALITY AS u(tag, n)",
    "SELECT key, value FROM trip CROSS JOIN LATERAL jsonb_each_text(extra)",
    "SELECT g FROM trip t, generate_series(1, t.id) g",
    "SELECT extra -> 'a' ->> 'b' AS b, tags[id] AS tag, km::int FROM trip",
    "SELECT sum(km) OVER (PARTITION BY rider ORDER BY day ROWS 2 PRECEDING) FROM trip",
    "SELECT rank() OVER w FROM trip WINDOW w AS (PARTITION BY rider ORDER BY km)",
    "SELECT DISTINCT ON (rider) km FROM trip ORDER BY rider, day",
    "SELECT count(*) FROM trip GROUP BY ROLLUP (rider, day) HAVING sum(km) > 1",
    "SELECT count(*) FROM trip GROUP BY GROUPING SETS ((rider), (day, id))",
    "SELECT date_trunc('month', day) AS month FROM trip GROUP BY month ORDER BY 1",
    "SELECT day AS km FROM trip ORDER BY km",
    "SELECT id AS km FROM trip ORDER BY km + 1",
    "SELECT sum(km) FILTER (WHERE day > current_date), array_agg(id ORDER BY rider) FROM trip",
    "SELECT mode() WITHIN GROUP (ORDER BY city) FROM rider",
    "SELECT km FROM trip WHERE rider IN (SELECT rider FROM rider WHERE city = 'x')",
    "SELECT km FROM trip WHERE km > ALL (SELECT price FROM fare) OR 'a' = ANY (tags)",
    "SELECT name FROM rider r WHERE NOT EXISTS (SELECT 1 FROM trip WHERE rider = r.sponsor AND city = 'x')",
    'SELECT "Code", FARE.Price FROM Fare',
    "SELECT a, v.n FROM fare AS f(a, b) JOIN (VALUES (1), (2)) v(n) ON n = b",
    "SELECT CASE id WHEN rider THEN km ELSE extract(year FROM day) END AS x FROM trip",
    "SELECT r.name, s.name AS sponsor FROM rider r JOIN rider s ON s.rider = r.sponsor",
    "SELECT ARRAY(SELECT price FROM fare WHERE fare.id = trip.id) AS prices FROM trip",
    "SELECT (id, km) IN (SELECT id, price FROM fare) AS paid FROM trip",
    "SELECT overlay(name PLACING city FROM sponsor) AS o, day AT TIME ZONE name AS t FROM rider, trip",
]
SOMETHING_UNUSED = [
    "SELECT km FROM (SELECT * FROM trip) t",
    "WITH all_riders AS (SELECT * FROM rider) SELECT name FROM all_riders",
    "WITH idle AS (SELECT price FROM fare) SELECT km FROM trip",
    "SELECT km FROM trip WHERE EXISTS (SELECT * FROM fare WHERE fare.id = trip.id)",
    "SELECT id FROM (SELECT id, km FROM trip UNION ALL SELECT id, price FROM fare) u",
]


@pytest.fixture(scope="module")
def database(postgres_server):
    with sa.create_engine(postgres_server.create_database(), poolclass=sa.NullPool).connect() as connection:
        for name, columns in TABLES.items():
            listing = ", ".join(f'"{column}" {kind}' for column, kind in columns.items())
            connection.exec_driver_sql(f"CREATE TABLE {name} ({listing})")
        connection.commit()
        yield connection


def recorded(database, sql):
    try:
        database.exec_driver_sql(f"CREATE VIEW v AS {sql}")
        used = (
            "SELECT table_name || '.' || column_name FROM information_schema.view_column_usage "
            "WHERE view_name = 'v'"
        )
        names = "SELECT attname FROM pg_attribute WHERE attrelid = 'v'::regclass ORDER BY attnum"
        return set(database.scalars(sa.text(used))), list(database.scalars(sa.text(names)))
    finally:
        database.rollback()


@pytest.mark.parametrize("sql", EVERYTHING_USED)
def test_we_name_exactly_the_columns_that_postgres_records(database, sql):
    used, outputs = recorded(database, sql)
    reading = read(sql)
    assert (reading.columns, reading.doubts) == (used, [])
    assert [field.name for field in reading.rows.fields] == outputs


@pytest.mark.parametrize("sql", SOMETHING_UNUSED)
def test_we_leave_out_only_what_an_inner_query_gives_and_nothing_uses(database, sql):
    used, _ = recorded(database, sql)
    assert set() < read(sql).columns < used
