"""Scripts of SQL statements, as the Execute SQL transform runs them."""

import json
from unittest.mock import patch

import pytest
import sqlalchemy as sa

from tests.support.databases import postgres
from tests.support.pipelines import source, transform, walk

PG, MS, MY, ORA, SNOW = "POSTGRESQL", "MSSQLNATIVE", "MYSQL", "ORACLE", "SNOWFLAKE"
COPIED = {"t": {"a": "s.x"}}
COPY = "INSERT INTO t (a) SELECT x FROM s"


@pytest.fixture
def run(tmp_path):
    def run(script, kind=PG, *before, type="ExecSql", **options):
        folder = tmp_path / "metadata/rdbms"
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "db.json").write_text(json.dumps({"name": "db", "rdbms": {kind: {"pluginId": kind}}}))
        return walk(tmp_path, *before, transform("run", type, connection="db", sql=script, **options))

    return run


def per_row(run, script, names, **options):
    arguments = {"argument": [{"name": name} for name in names.split()]}
    return run(script, PG, source("in", "id name"), execute_each_row=True, arguments=arguments, **options)


FOLLOWED = [
    (PG, "INSERT INTO t (a, b) SELECT x, sum(y) FROM s WHERE z GROUP BY x",
     {"t": {"a": "s.x", "b": "s.y:AGGREGATION", "*": "s.x:GROUP_BY s.z:FILTER"}}),
    (PG, "INSERT INTO t (a, b) VALUES (1, DEFAULT), (2, (SELECT x FROM s))", {"t": {"a": "", "b": "s.x"}}),
    (PG, "INSERT INTO t DEFAULT VALUES", {"t": {}}),
    (PG, "INSERT INTO t (a) OVERRIDING SYSTEM VALUE SELECT x FROM s", COPIED),
    (PG, "WITH c AS (SELECT x FROM s) INSERT INTO t (a) WITH d AS (SELECT * FROM c) SELECT x FROM d", COPIED),
    (PG, "CREATE TABLE t (a numeric(9, 2), b int, PRIMARY KEY (a)); INSERT INTO t SELECT x FROM s", COPIED),
    (PG, "CREATE TABLE t (key varchar(9), b int); ALTER TABLE t DROP b, ADD COLUMN c int, ADD UNIQUE (c);"
     "INSERT INTO t SELECT x, y FROM s; INSERT INTO u (d, e) SELECT * FROM t",
     {"t": {"key": "s.x", "c": "s.y"}, "u": {"d": "t.key", "e": "t.c"}}),
    (PG, "INSERT INTO t (a, b) SELECT x, y FROM s ON CONFLICT (a) DO UPDATE SET c = excluded.b + t.c",
     {"t": {"a": "s.x", "b": "s.y", "c": "s.y:TRANSFORMATION t.c:TRANSFORMATION", "*": "s.x:JOIN"}}),
    (MY, "INSERT INTO t (a) SELECT x FROM s ON DUPLICATE KEY UPDATE b = VALUES(a), c = a, d = s.y",
     {"t": {"a": "s.x", "b": "s.x", "c": "t.a", "d": "s.y"}}),
    (MY, "# it's\nREPLACE INTO t (a) SELECT x FROM s WHERE 'a\\';' = \"b;\"", COPIED),
    (PG, "UPDATE t SET a = s.x, b = DEFAULT FROM s JOIN u ON u.k = s.k WHERE t.k = s.k",
     {"t": {"a": "s.x", "b": "", "*": "s.k:FILTER s.k:JOIN t.k:FILTER u.k:JOIN"}}),
    (PG, "UPDATE t SET (a, b) = (SELECT s.x, s.y FROM s WHERE s.k = t.k)",
     {"t": {"a": "s.k:FILTER s.x t.k:FILTER", "b": "s.k:FILTER s.y t.k:FILTER"}}),
    (PG, "UPDATE t SET a = b OR c, d = e > 1",
     {"t": {"a": "t.b:TRANSFORMATION t.c:TRANSFORMATION", "d": "t.e:TRANSFORMATION"}}),
    (MY, "UPDATE s JOIN t ON t.k = s.k SET t.a = s.x", {"t": {"a": "s.x", "*": "s.k:JOIN t.k:JOIN"}}),
    (MS, "UPDATE TOP (5) o SET o.a += s.x FROM s JOIN t o ON o.k = s.k",
     {"t": {"a": "s.x:TRANSFORMATION t.a:TRANSFORMATION", "*": "s.k:JOIN t.k:JOIN"}}),
    (PG, "MERGE INTO t USING s ON t.k = s.k WHEN MATCHED AND s.gone THEN DELETE "
     "WHEN MATCHED THEN UPDATE SET a = s.x WHEN NOT MATCHED THEN INSERT (k, b) VALUES (k, y)",
     {"t": {"a": "s.x", "k": "s.k", "b": "s.y", "*": "s.gone:FILTER s.k:JOIN t.k:JOIN"}}),
    (MS, "MERGE t WITH (HOLDLOCK) AS o USING (SELECT k, x FROM s) n ON o.k = n.k WHEN MATCHED THEN UPDATE "
     "SET o.a = n.x WHEN NOT MATCHED BY SOURCE THEN DELETE;", {"t": {"a": "s.x", "*": "s.k:JOIN t.k:JOIN"}}),
    (PG, "DELETE FROM t USING s WHERE t.k = s.k", {"t": {"*": "s.k:FILTER t.k:FILTER"}}),
    (MS, "DELETE FROM o FROM t o JOIN s ON o.k = s.k", {"t": {"*": "s.k:JOIN t.k:JOIN"}}),
    (MS, "WITH c AS (SELECT row_number() OVER (ORDER BY k) n FROM t) DELETE FROM c WHERE n > 1",
     {"t": {"*": "t.k:WINDOW"}}),
    ("GENERIC", f"SET NOCOUNT ON {COPY}", COPIED),
    (MY, "CREATE ALGORITHM=MERGE DEFINER=`a`@`b` SQL SECURITY DEFINER VIEW t AS SELECT x a FROM s", COPIED),
    (ORA, f"CREATE GLOBAL TEMPORARY TABLE t (a NUMBER); {COPY}", COPIED),
    (PG, "TRUNCATE ONLY t, dw.u RESTART IDENTITY; DELETE FROM v", {"t": {}, "dw.u": {}, "v": {}}),
    (PG, "CREATE TABLE t WITH (fillfactor = 70) AS (SELECT x AS a FROM s)", COPIED),
    (PG, "CREATE OR REPLACE VIEW t (a) AS SELECT x FROM s", COPIED),
    (PG, "CREATE MATERIALIZED VIEW IF NOT EXISTS t AS SELECT x a FROM s WITH NO DATA", COPIED),
    (PG, "SELECT x AS a INTO t FROM s", COPIED),
    (PG, "CREATE TABLE t (a int); CREATE TABLE u (LIKE t); DROP TABLE IF EXISTS v", {}),
    (PG, "WITH gone AS (DELETE FROM s WHERE old RETURNING x) INSERT INTO t (a) SELECT * FROM gone",
     {"s": {"*": "s.old:FILTER"}, "t": {"a": "s.x", "*": "s.old:FILTER"}}),
    (PG, "CREATE TEMP TABLE w (b int, c int) ON COMMIT DROP; INSERT INTO w SELECT x, y FROM s;"
     "UPDATE w SET b = c WHERE c > 0; DELETE FROM w WHERE c = 1; INSERT INTO t (a) SELECT b FROM w",
     {"t": {"a": "s.x s.y s.y:FILTER", "*": "s.y:FILTER"}}),
    (PG, "CREATE TEMP TABLE w AS SELECT y b, x c FROM s; UPDATE w SET b = c;"
     "INSERT INTO t (a) SELECT b FROM w", COPIED),
    (PG, "CREATE TABLE w AS SELECT * FROM s; INSERT INTO t (a) SELECT x FROM w; DROP TABLE w", COPIED),
    (PG, "DROP TABLE IF EXISTS n; CREATE TABLE n AS SELECT x a FROM s; ALTER TABLE t RENAME TO o;"
     "ALTER TABLE n RENAME TO t; DROP TABLE o", COPIED),
    (MY, "CREATE TABLE n LIKE t; INSERT INTO n (a) SELECT x FROM s; RENAME TABLE t TO o, n TO t;"
     "DROP TABLE o", COPIED),
    (MS, "SELECT x a INTO n FROM s DROP TABLE t EXEC sp_rename 'n', 't'", COPIED),
    (SNOW, "CREATE TABLE n AS SELECT x a FROM s; ALTER TABLE t SWAP WITH n; DROP TABLE n", COPIED),
    (MS, "SET NOCOUNT ON\nIF OBJECT_ID('tempdb..#w') IS NOT NULL DROP TABLE #w\nGO\nBEGIN TRY BEGIN TRAN\n"
     "SELECT x INTO #w FROM s PRINT 'half' DECLARE @w TABLE (n int IDENTITY, b int)\n"
     "INSERT @w SELECT x FROM #w UNION ALL SELECT CASE WHEN 1 = 1 THEN 1 ELSE 2 END\n"
     "INSERT t (a) SELECT b FROM @w COMMIT END TRY BEGIN CATCH ROLLBACK END CATCH\nGO", COPIED),
    (MS, "DECLARE @a int = (SELECT x FROM s), @b int, @c int SELECT @b = y FROM s SET @c = @b "
     "IF EXISTS (SELECT 1 FROM u WHERE ok = 1) INSERT t (a, b) VALUES (@a, @c)",
     {"t": {"a": "s.x", "b": "s.y", "*": "u.ok:FILTER"}}),
    (MY, "SELECT x INTO @v FROM s; SET @w := @v; INSERT INTO t SET a = @w", COPIED),
    (ORA, f"BEGIN\n{COPY};\nCOMMIT;\nEND;\n/\n", COPIED),
    (PG, f"BEGIN; SET work_mem = '1GB'; /* ; */ {COPY}; -- it's\nCREATE UNIQUE INDEX i ON t (a); ANALYZE t;"
     "GRANT SELECT ON t TO r; ALTER TABLE t OWNER TO r; SELECT setval('q', 1); COMMIT", COPIED),
    (PG, f"CREATE FUNCTION f() RETURNS void AS $f$ DELETE FROM u; $f$ LANGUAGE sql; {COPY}", COPIED),
    (MS, f"CREATE PROCEDURE p AS DELETE FROM u; DELETE FROM v\nGO\n{COPY}", COPIED),
    (PG, f"SET search_path TO dw, public; {COPY}", {"dw.t": {"a": "dw.s.x"}}),
    (PG, "COPY t (a) FROM '/in/a.csv' WITH (FORMAT csv)", {"t": {"a": "/in/a.csv.a"}}),
    (PG, "COPY (SELECT x FROM s) TO '/out/a.csv' CSV", {"/out/a.csv": {"x": "s.x"}}),
    (MY, "LOAD DATA LOCAL INFILE '/in/a.csv' INTO TABLE t FIELDS TERMINATED BY ',' (a, @skip)",
     {"t": {"a": "/in/a.csv.a"}}),
    (MS, "CREATE TABLE t (a int) BULK INSERT t FROM '/in/a.csv' WITH (FIRSTROW = 2)",
     {"t": {"a": "/in/a.csv.a"}}),
]  # fmt: skip


@pytest.mark.parametrize(("kind", "script", "writes"), FOLLOWED)
def test_a_script_is_followed(run, kind, script, writes):
    walked = run(script, kind)
    assert (walked.writes, list(walked.effects.warnings)) == (writes, [])


@pytest.mark.parametrize(
    ("kind", "statement", "code"),
    [
        (PG, "CALL load('hunter2')", "OPAQUE_SQL"),
        (PG, "DO $$ BEGIN DELETE FROM u; END $$", "OPAQUE_SQL"),
        (PG, "SELECT dw.load('hunter2')", "OPAQUE_SQL"),
        (MS, "EXEC ('DELETE FROM hunter2')", "OPAQUE_SQL"),
        (MS, "INSERT INTO u EXEC p", "OPAQUE_SQL"),
        (ORA, "BEGIN pkg.load(1); END", "OPAQUE_SQL"),
        (PG, "INSERT INTO u (a) VALUES (1) 'hunter2' (", "SQL_NOT_PARSED"),
        (PG, "COPY u FROM PROGRAM 'get hunter2'", "SQL_NOT_PARSED"),
        (MS, "WITH c AS (SELECT a, b FROM u) UPDATE c SET a = b", "SQL_NOT_PARSED"),
        (PG, "CREATE TABLE u AS EXECUTE p", "SQL_NOT_PARSED"),
        (PG, "hunter2", "SQL_NOT_PARSED"),
        (PG, "INSERT INTO u SELECT x FROM s", "UNKNOWN_COLUMNS"),
        (PG, "INSERT INTO u (a) SELECT * FROM s", "UNKNOWN_COLUMNS"),
        (PG, "CREATE TABLE u AS SELECT * FROM s", "UNKNOWN_COLUMNS"),
        (PG, "ALTER TABLE u RENAME TO v", "UNKNOWN_COLUMNS"),
        (PG, "UPDATE u SET a = b FROM s", "AMBIGUOUS_COLUMN"),
        (PG, "DELETE FROM ${SCHEMA}.u", "NAME_AT_RUN_TIME"),
        (PG, "DELETE FROM u WHERE a > ${LIMIT}", "SQL_NOT_UNDERSTOOD"),
        (MS, "INSERT u (a) SELECT b FROM ##elsewhere", "SQL_NOT_UNDERSTOOD"),
    ],
)
def test_doubt_is_said_and_the_rest_is_followed(run, kind, statement, code):
    walked = run(f"{statement};\n{COPY}", kind)
    assert (walked.codes, walked.writes["t"]) == ([code], COPIED["t"])
    assert "hunter2" not in str(walked.effects.warnings)


def test_a_warning_names_the_line(run):
    (warning,) = run("/* a\nb */ SELECT 'c\nd';\n\nCALL p()").effects.warnings
    assert "at line 5 of its SQL" in warning.message


def test_a_table_that_is_only_set_is_not_read(run):
    assert run("UPDATE t SET a = 1; DELETE FROM u WHERE old").reads == ["u"]


def test_unknown_positions_are_not_guessed(run):
    assert run("INSERT INTO t SELECT x FROM s").writes == {"t": {"*": "s.x:CONDITIONAL"}}


def test_no_stored_value_reaches_an_expression(run):
    walked = run(
        "INSERT INTO t (a, b, c) VALUES ('Ada', -4711, $$Ada$$), (E'\\'Ada', 4711.5, md5('Ada'));"
        "INSERT INTO t (a, b) SELECT x || 'Ada', y * 100 FROM s UNION SELECT 'Ada', 4711;"
        "UPDATE t SET a = 4711, b = pgp_sym_encrypt(c, 'Ada')"
    )
    shown = [one.expression for write in walked.effects.writes for one in write.rows.fields]
    assert shown[:3] == ["a constant"] * 3
    assert "y * 100" in shown[4]
    assert not any(word in str(shown) for word in ("Ada", "4711"))


def test_a_script_past_a_limit_is_refused(run):
    assert run("x" * 2_000_001).codes == ["SQL_NOT_PARSED"]
    assert run("COMMIT;" * 5_001).codes == ["SQL_NOT_PARSED"]
    with patch("hop_lineage_provider.lineage.sql.scope.MAX_STEPS", 500):
        assert run(f"{COPY};" * 50).codes == ["SQL_NOT_PARSED"]


def test_bound_arguments_start_again_in_each_statement(run):
    script = "UPDATE t SET a = upper(?), b = '?' WHERE k = ?; INSERT INTO u (a, b) VALUES (?, ?)"
    walked = per_row(run, script, "name id", set_params=True, update_field="n")
    assert walked.writes == {
        "t": {"a": "in.name:TRANSFORMATION", "b": "", "*": "in.id:FILTER t.k:FILTER"},
        "u": {"a": "in.name", "b": "in.id"},
    }
    assert walked.effects.writes[0].rows.fields[0].expression == "UPPER(:name)"
    assert walked.fields() == {"id": "in.id", "name": "in.name", "n": "in.id:FILTER t.k:FILTER"}


def test_substituted_arguments_fill_every_question_mark(run):
    walked = per_row(run, "/* ? */ UPDATE t SET password = '?'; UPDATE u_? SET a = 'no. ?'", "id name id id")
    assert walked.writes == {"t": {"password": "in.name"}, "u_<id>": {"a": "in.id:TRANSFORMATION"}}
    assert walked.codes == ["NAME_AT_RUN_TIME"]


def test_variables_are_replaced_only_where_that_is_switched_on(run, tmp_path):
    config = {"config": {"variables": [{"name": "T", "value": "t"}]}}
    (tmp_path / "project-config.json").write_text(json.dumps(config))
    assert run("TRUNCATE ${T}", replace_variables=True).writes == {"t": {}}
    assert run("TRUNCATE ${T}").writes == {"${T}": {}}


def test_sql_from_a_field_is_opaque(run):
    walked = run("", PG, source("in", "text"), type="ExecSqlRow", sql_field="text", insert_field="n")
    assert (walked.codes, walked.names(), walked.writes) == (["OPAQUE_SQL"], ["text", "n"], {})


TABLES = """
CREATE TABLE s (k int, x int, y int); INSERT INTO s VALUES (1, 10, 100), (2, 20, 200);
CREATE TABLE t (k int PRIMARY KEY, a int, b int); INSERT INTO t VALUES (1, 0, 0);
"""


@pytest.fixture(scope="module")
def database():
    with (
        postgres() as server,
        sa.create_engine(server.create_database(), poolclass=sa.NullPool).connect() as connection,
    ):
        yield connection


@pytest.mark.live
@pytest.mark.parametrize(
    "script",
    [
        "DELETE FROM t; INSERT INTO t SELECT k, y FROM s",
        "INSERT INTO t SELECT * FROM s ON CONFLICT (k) DO UPDATE SET a = excluded.b + t.b",
        "UPDATE t SET (b, a) = (SELECT x, y FROM s WHERE s.k = t.k)",
        "MERGE INTO t USING s ON t.k = s.k WHEN MATCHED THEN UPDATE SET a = y "
        "WHEN NOT MATCHED THEN INSERT (k, b) VALUES (k, x)",
        "WITH gone AS (DELETE FROM s WHERE k = 2 RETURNING k, y, x) INSERT INTO t SELECT * FROM gone",
        "CREATE TEMP TABLE w AS SELECT * FROM s; UPDATE w SET x = y, y = x; TRUNCATE t;INSERT INTO t TABLE w",
        "CREATE TEMP TABLE w (LIKE s); INSERT INTO w SELECT k, y, y FROM s; TRUNCATE w, t;"
        "INSERT INTO w (k, x) SELECT k, x FROM s; INSERT INTO t SELECT * FROM w",
        "CREATE TABLE n AS SELECT k, y a, x b FROM s; ALTER TABLE t RENAME TO o; ALTER TABLE n RENAME TO t;"
        "DROP TABLE o",
    ],
)
def test_the_columns_that_change_in_postgres_are_those_with_that_source(run, database, script):
    def result(change):
        database.exec_driver_sql(f"{TABLES} {change}; {script}")
        rows = database.exec_driver_sql("SELECT a, b FROM t ORDER BY k").all()
        database.rollback()
        return dict(zip("ab", zip(*rows, strict=True), strict=True))

    walked, before = run(TABLES + script), result("SELECT 1")
    assert walked.codes == []
    for column in "xy":
        after = result(f"UPDATE s SET {column} = {column} + 1")
        derived = {name for name in "ab" if f"s.{column}" in walked.writes["t"].get(name, "")}
        assert derived == {name for name in "ab" if after[name] != before[name]}
