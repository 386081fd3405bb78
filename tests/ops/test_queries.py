"""SQL Server and Snowflake cannot be run here, so their statements are compiled and parsed."""

import pytest
import sqlalchemy as sa
import sqlglot

from hop_lineage_provider.ops.queries import Queries
from hop_lineage_provider.ops.schema import ddl_statements, ops_tables
from tests.support.ops_rows import FIRST_NIGHT

ALL_COLUMNS = {table.name: table.c.keys() for table in ops_tables().tables.values()}
OLD_COLUMNS = {
    table: [name for name in columns if name not in ("workflow_execution_id", "duration_ms")]
    for table, columns in ALL_COLUMNS.items()
}


def compiler_for(dialect):
    try:
        return sa.create_mock_engine(f"{dialect}://", print, paramstyle="named").dialect
    except sa.exc.NoSuchModuleError:
        # Snowflake's dialect is an extra. It leaves these constructs to SQLAlchemy's own compiler.
        return sa.engine.default.DefaultDialect()


def statements(queries, names):
    return [
        queries.model_spans(names, "secret"),
        recent := queries.recent_runs({FIRST_NIGHT: names}, "secret"),
        queries.pipelines(names, recent),
        queries.runs_that_loaded(names, "secret"),
        queries.runs_in_waves(names),
        queries.runs_finished_between(FIRST_NIGHT, FIRST_NIGHT),
        queries.newest_run(names),
        queries.overtaken_waves(names),
        queries.finishes_outside(FIRST_NIGHT, FIRST_NIGHT),
        queries.count_finished(FIRST_NIGHT, FIRST_NIGHT),
        queries.steps(["secret"]),
        queries.insights("secret"),
    ]


@pytest.mark.parametrize("columns", [ALL_COLUMNS, OLD_COLUMNS], ids=["current", "old"])
@pytest.mark.parametrize("count", [2, 5000])
@pytest.mark.parametrize(("dialect", "grammar"), [("mssql+pymssql", "tsql"), ("snowflake", "snowflake")])
def test_queries_compile_with_bound_values(dialect, grammar, columns, count):
    compiler = compiler_for(dialect)
    names = [f"secret-{number}" for number in range(count)]
    for statement in statements(Queries(compiler.name, "dv_ops", columns), names):
        compiled = statement.compile(dialect=compiler, compile_kwargs={"render_postcompile": True})
        assert "secret" not in str(compiled)
        assert grammar != "tsql" or len(compiled.params) < 2100
        assert isinstance(sqlglot.parse_one(str(compiled), grammar), sqlglot.exp.Select)


@pytest.mark.parametrize(
    ("dialect", "grammar", "types", "indexes"),
    [
        ("postgresql", "postgres", ["TIMESTAMP", "BOOLEAN"], 4),
        ("mysql", "mysql", ["TIMESTAMP NULL", "BOOL"], 4),
        ("mssql", "tsql", ["DATETIME2", "BIT"], 4),
        ("snowflake", "snowflake", ["TIMESTAMP", "BOOLEAN"], 0),
    ],
)
def test_ddl(dialect, grammar, types, indexes):
    made = ddl_statements(dialect, "dv_ops")
    kinds = [sqlglot.parse_one(statement, grammar).kind for statement in made]
    assert kinds == ["TABLE"] * 6 + ["INDEX"] * indexes
    assert made[0].startswith("CREATE TABLE dv_ops.load_run")
    assert all(name in made[0] for name in types)
    assert not any(word in " ".join(made) for word in ("NVARCHAR", "SERIAL", "IDENTITY", "AUTO_INCREMENT"))
