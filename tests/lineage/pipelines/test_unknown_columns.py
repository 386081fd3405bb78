"""Pipelines over tables whose columns no file lists, and SQL that leaves names to the database."""

import pytest

from hop_lineage_provider.core.errors import SeedNotFoundError
from hop_lineage_provider.graph.columns import find_column
from tests.support.hand_written import copying, reader, writer
from tests.support.pipelines import action, transform, walk, workflow, write_pipeline
from tests.support.projects import SmallProject, codes_of, sources_of


@pytest.fixture
def project(tmp_path):
    small = SmallProject(tmp_path)
    (small.home / "models/vault.hdv").unlink()
    return small


def jobs(project):
    return {key.name: job for key, job in project.workspace().lineage().jobs.items()}


def script(project, sql):
    workflow(project.home / "w.hwf", action("sql", "SQL", connection="DW", sql=sql))


def test_a_bare_name_of_a_join_is_an_indirect_source_in_each_table(project):
    query = "SELECT total FROM orders o JOIN people p ON o.person = p.id"
    copying(project.home, "load", query, "report")
    script(project, f"INSERT INTO other (total) {query}")
    found = jobs(project)
    for job in (found["pipeline/load"], found["workflow/w/sql"]):
        edges = [edge for edge in job.column_edges if edge.target_column == "total"]
        assert {(edge.source.dataset.name, edge.source.column, edge.flow.direct) for edge in edges} == {
            ("orders", "total", False),
            ("people", "total", False),
        }
        assert codes_of(job) == ["AMBIGUOUS_COLUMN"]


def test_a_column_that_any_job_names_is_in_each_copy_of_its_table(project):
    copying(project.home, "first", "SELECT * FROM orders", "staged")
    copying(project.home, "second", "SELECT * FROM staged", "archive")
    copying(project.home, "report", "SELECT total FROM orders", "report")
    copying(project.home, "vague", "SELECT city FROM orders CROSS JOIN people", "cities")
    found = jobs(project)
    assert sources_of(found["pipeline/first"]) == {"total": ["orders.total"]}
    assert sources_of(found["pipeline/second"]) == {"total": ["staged.total"]}


def test_a_column_that_nobody_names_is_not_said_to_be_missing(project):
    copying(project.home, "first", "SELECT * FROM orders WHERE id > 0", "staged")
    lineage = project.workspace().lineage()
    [orders] = (key for key in lineage.datasets if key.name == "orders")
    with pytest.raises(SeedNotFoundError, match=r"may have more.*pipeline/first"):
        find_column(lineage, orders, "total", "the project")


def test_a_result_without_an_alias_is_found_by_its_text(tmp_path):
    listed = [{"name": name} for name in ("sum(o.total)", "COUNT(*)", "max(a)*2")]
    result = walk(
        tmp_path,
        reader("SELECT SUM(o.total), count(*), max(a) * 2 FROM orders o"),
        transform("pick", "SelectValues", fields={"field": listed}),
    )
    assert result.fields() == {
        "sum(o.total)": "orders.total:AGGREGATION",
        "COUNT(*)": "",
        "max(a)*2": "orders.a:AGGREGATION",
    }


def test_a_column_that_one_job_writes_twice_shows_both_rules(project):
    script(
        project, "INSERT INTO t (a) SELECT a + b FROM s; UPDATE t SET a = u.c * u.d FROM u WHERE u.id = t.id"
    )
    [column] = jobs(project)["workflow/w/sql"].outputs[0].columns
    assert column.expression == "a + b | u.c * u.d"


@pytest.mark.parametrize(
    "query",
    [
        "SELECT TOP 5 [total] AS n FROM [orders] WITH (NOLOCK)",
        "SELECT [total] AS n FROM [orders]",
        "SELECT `total` AS n FROM `orders` # a note",
        "SELECT total AS n FROM orders MINUS SELECT 1 FROM dual",
    ],
)
def test_sql_on_a_missing_connection_is_read_in_a_dialect_that_fits(project, query):
    write_pipeline(project.home / "load.hpl", reader(query, "Gone"), writer("report"))
    workflow(
        project.home / "w.hwf", action("sql", "SQL", connection="Gone", sql=f"INSERT INTO t (n) {query}")
    )
    found = jobs(project)
    for job in (found["pipeline/load"], found["workflow/w/sql"]):
        assert (sources_of(job), codes_of(job)) == ({"n": ["orders.total"]}, ["UNKNOWN_CONNECTION"])


def test_a_column_that_is_read_by_position_is_shown_as_its_writer_names_it(project):
    out = transform("out", "TextFileOutput", file={"name": "f.csv"})
    write_pipeline(project.home / "out.hpl", reader("SELECT a, b FROM s"), out)
    read = transform("in", "CSVInput", filename="f.csv", fields={"field": [{"name": "b"}, {"name": "c"}]})
    write_pipeline(project.home / "in.hpl", read, writer("t"))
    columns = jobs(project)["pipeline/in"].outputs[0].columns
    assert {one.name: one.expression for one in columns} == {"b": "f.csv.a", "c": "f.csv.b"}
