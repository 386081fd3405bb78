"""Pipelines and workflows in one lineage with each other and with the models, as a workspace gives it."""

import subprocess
import sys

import pytest

from hop_lineage_provider.core.names import Layer
from tests.support.pipelines import action, run, transform, workflow, write_pipeline
from tests.support.projects import (
    SmallProject,
    business_table,
    codes_of,
    dimension,
    hub,
    inputs_of,
    satellite,
    sources_of,
    write,
    xml,
)


class Project(SmallProject):
    def pipeline(self, name, *transforms, **how):
        return write_pipeline(self.home / f"{name}.hpl", *transforms, **how)

    def copy(self, name, sql, table, source="DW", target="DW"):
        return self.pipeline(name, read(sql, source), store(table, target))

    def workflow(self, name, *actions):
        workflow(self.home / f"{name}.hwf", *actions)

    def lineage(self, **settings):
        return self.workspace(**settings).lineage()

    def jobs(self, **settings):
        return {key.name: job for key, job in self.lineage(**settings).jobs.items()}

    def file_feed(self, name, *fields, mask):
        source = {"sourceType": "CSV", "fields": [{"name": one, "hopType": 2} for one in fields]}
        place = {"folder": "${PROJECT_HOME}/files", "includeFileMask": mask}
        self.feed(name, dvSource=source, physicalFile=place)


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


@pytest.fixture
def bare(project):
    """Without models."""
    (project.home / "models/vault.hdv").unlink()
    return project


def read(sql, connection="DW", name="read"):
    return transform(name, "TableInput", connection=connection, sql=sql, variables_active=True)


def store(table, connection="DW"):
    return transform("write", "TableOutput", connection=connection, table=table)


def to_file(name, **options):
    return transform("out", "TextFileOutput", file={"name": f"${{PROJECT_HOME}}/files/{name}", **options})


def from_file(name, *fields):
    listed = {"field": [{"name": one} for one in fields]}
    return transform("in", "CSVInput", filename=f"${{PROJECT_HOME}}/files/{name}", fields=listed)


def script(sql, name="sql"):
    return action(name, "SQL", connection="DW", sql=sql)


def roots(lineage, table, column):
    """The first columns whose values reach this one."""
    edges = [edge for job in lineage.jobs.values() for edge in job.column_edges if edge.flow.direct]
    [key] = (key for key in lineage.datasets if key.name == table)
    seen, first = [(key, column)], set()
    for one in seen:
        sources = [edge.source for edge in edges if (edge.target_dataset, edge.target_column) == one]
        seen += (source for source in sources if source not in seen)
        first |= set() if sources else {f"{one[0].name}.{one[1]}"}
    return sorted(first)


def codes(lineage):
    return sorted({one.code for one in lineage.all_warnings()})


@pytest.mark.parametrize(
    ("connection", "name"), [("DW", "sales"), ("Again", "sales"), ("DW", "public.sales"), ("DW", "SALES")]
)
def test_one_table_is_one_node_however_it_is_named(bare, connection, name):
    bare.connection("Again", databaseName="dw")
    bare.copy("a", "SELECT total FROM orders", "sales")
    bare.copy("b", f"SELECT TOTAL AS sum FROM {name}", "report", source=connection)
    lineage = bare.lineage()
    assert sorted(key.name for key in lineage.datasets) == ["orders", "report", "sales"]
    assert (roots(lineage, "report", "sum"), codes(lineage)) == (["orders.total"], [])


def test_tables_of_one_name_in_two_databases_stay_apart(bare):
    bare.copy("a", "SELECT total FROM orders", "sales")
    bare.copy("b", "SELECT total FROM sales", "report", source="CRM")
    assert roots(bare.lineage(), "report", "total") == ["sales.total"]


def test_a_pipeline_reads_a_models_table_with_its_columns(project):
    project.copy("report", "SELECT * FROM public.SAT_PERSON", "report")
    project.copy("wrong", "SELECT age FROM sat_person", "ages")
    assert roots(project.lineage(), "report", "city") == ["crm.city"]
    assert codes_of(project.jobs()["pipeline/wrong"]) == ["UNKNOWN_COLUMN"]


def test_a_pipeline_fills_every_feed_over_its_table_under_the_feeds_own_names(project):
    fields = [{"name": "town", "hopType": 2, "sourceStreamName": "city"}]
    project.feed("twin", table="person", dvSource={"sourceType": "DATABASE", "fields": fields})
    project.copy("fill", "SELECT id, name, place AS city FROM form", "person", target="CRM")
    project.copy("list", "SELECT city FROM person", "cities", source="CRM")
    lineage = project.lineage()
    for table, column in (("sat_person", "city"), ("twin", "town"), ("cities", "city")):
        assert roots(lineage, table, column) == ["form.place"]
    assert {lineage.layer_of(key) for key in lineage.datasets if key.name in ("crm", "twin")} == {
        Layer.SOURCE
    }
    assert "person" not in {key.name for key in lineage.datasets}


def test_writing_a_models_table_is_no_duplicate_and_leaves_the_models_jobs_alone(project):
    before = project.jobs()
    project.copy("mend", "SELECT town AS city FROM fixes", "sat_person")
    lineage, after = project.lineage(), project.jobs()
    assert {name: after[name] for name in before} == before
    assert (roots(lineage, "sat_person", "city"), codes(lineage)) == (["crm.city", "fixes.town"], [])
    assert lineage.layer_of(after["pipeline/mend"].outputs[0].key) is Layer.DV


def test_writing_a_column_that_a_models_table_lacks_is_a_warning(project):
    project.copy("mend", "SELECT age FROM fixes", "sat_person")
    assert codes_of(project.jobs()["pipeline/mend"]) == ["UNKNOWN_COLUMN"]


@pytest.mark.parametrize("defined_in", ["catalog", "source model"])
def test_a_pipeline_feed_leads_to_its_source_even_from_a_test_folder(project, defined_in):
    project.pipeline("tests/people", read("SELECT nr AS id, name, town AS city FROM form", name="rows"))
    file, names = "${PROJECT_HOME}/tests/people.hpl", [{"name": one} for one in ("id", "name", "city")]
    made_by = {"pipelineFilename": file, "pipelineTransformName": "rows"}
    record = project.feed("crm", dvSource={"sourceType": "PIPELINE", "fields": names, **made_by})
    if defined_in == "source model":
        record.unlink()
        source = {"name": "crm", "pipelineFilename": file, "outputTransformName": "rows"}
        listed = {"pipeline-source": {**source, "columns": {"column": names}}}
        write(project.home / "models/people.hsm", xml("source-model", {"pipeline-sources": listed}))
    assert roots(project.lineage(), "sat_person", "city") == ["form.town"]
    assert codes(project.lineage()) == []


def staged(project):
    made_by = {"sourcePipelineFile": "${PROJECT_HOME}/stage.hpl", "sourcePipelineTransform": "read"}
    project.model("mart.hdm", dimension("d_person", "", "id", "city", sourceType="PIPELINE", **made_by))


def test_a_staging_pipeline_is_part_of_its_tables_job(project):
    staged(project)
    project.pipeline("stage", read("SELECT name AS id, city FROM sat_person"))
    assert roots(project.lineage(), "d_person", "city") == ["crm.city"]
    assert (codes(project.lineage()), "pipeline/stage" in project.jobs()) == ([], False)


def test_a_staging_pipeline_may_select_all_of_a_table_that_another_loads(project):
    staged(project)
    project.copy("fill", "SELECT id, town AS city FROM form", "people")
    project.pipeline("stage", read("SELECT * FROM people"))
    assert roots(project.lineage(), "d_person", "city") == ["form.town"]


def test_a_custom_pipeline_replaces_the_models_mapping(project):
    paths = {"customUpdatePipeline": "${PROJECT_HOME}/own.hpl"}
    custom = {"integrationMode": "CUSTOM_PIPELINES", "customUpdatePipelinePaths": paths}
    project.model("vault.hdv", hub("hub_person"), satellite("sat_person", "hub_person", "city", **custom))
    project.copy("own", "SELECT town AS city FROM form", "sat_person")
    assert (roots(project.lineage(), "sat_person", "city"), codes(project.lineage())) == (["form.town"], [])


def test_a_models_unknown_table_is_known_once_a_pipeline_loads_it(project):
    project.model("rules.hbv", business_table("b", "SELECT * FROM rates"))
    project.model("mart.hdm", dimension("d", "SELECT r.id, o.eur FROM rates r, old.rates o", "id", "eur"))
    project.copy("fill", "SELECT id, eur FROM bank", "rates")
    assert "UNKNOWN_TABLE" not in codes_of(project.jobs()["bv/rules/b"])
    assert "old.rates" in {one.missing for one in project.jobs()["dm/mart/d"].warnings}


@pytest.mark.parametrize(
    ("writer", "name"),
    [
        (to_file("sales.csv"), "sales.csv"),
        (to_file("sales", extention="csv"), "sales.csv"),
        (to_file("sales", extention="csv", add_date=True), "sales_20260301.csv"),
    ],
)
def test_a_files_reader_meets_its_writer_by_position(bare, writer, name):
    bare.pipeline("a", read("SELECT id, total FROM orders"), writer)
    bare.pipeline("b", from_file(name, "total", "amount"), store("sales"))
    lineage = bare.lineage()
    assert "orders.id" in roots(lineage, "sales", "total")
    assert "orders.total" in roots(lineage, "sales", "amount")
    assert "orders.total" not in roots(lineage, "sales", "total")


def test_two_readers_of_a_file_may_give_one_name_to_different_columns(bare):
    bare.pipeline("a", read("SELECT id, total FROM orders"), to_file("day.csv"))
    for_ids, for_totals = from_file("day.csv", "value", "rest"), from_file("day.csv", "rest", "value")
    transforms = [
        (name, text.replace(f"<name>{old}</name>", f"<name>{name}</name>", 1))
        for name, (old, text) in zip(
            "abcd", (for_ids, store("ids"), for_totals, store("totals")), strict=True
        )
    ]
    bare.pipeline("b", *transforms, hops="a > b, c > d")
    lineage = bare.lineage()
    assert {"orders.id", "orders.total"} & {*roots(lineage, "ids", "value")} == {"orders.id"}
    assert {"orders.id", "orders.total"} & {*roots(lineage, "totals", "value")} == {"orders.total"}


def test_a_mask_meets_every_writer_that_it_matches(bare):
    for name in ("north.csv", "south.csv", "west.txt"):
        bare.pipeline(name[:-4], read(f"SELECT total FROM {name[:-4]}"), to_file(name))
    files = {"name": "${PROJECT_HOME}/files", "filemask": r".*\.csv"}
    reader = transform("in", "TextFileInput2", file=files, fields={"field": {"name": "amount"}})
    bare.pipeline("all", reader, store("sales"))
    found = roots(bare.lineage(), "sales", "amount")
    assert [one for one in found if one.endswith(".total")] == ["north.total", "south.total"]


@pytest.mark.parametrize("columns", ["city, name, id", "id AS a, name AS b, city AS c"])
def test_a_file_meets_the_catalogs_feed_over_it(project, columns):
    project.file_feed("crm", "id", "name", "city", mask=r"people.*\.csv")
    project.pipeline("export", read(f"SELECT {columns} FROM form"), to_file("people", extention="csv"))
    assert roots(project.lineage(), "sat_person", "city") == ["form.city"]


def test_columns_pass_down_a_chain_of_select_star_in_any_order_of_files(bare):
    bare.copy("z", "SELECT id, total FROM orders", "t30")
    for number in range(30):
        bare.copy(f"p{number:02}", f"SELECT * FROM t{number + 1}", f"t{number}")
    lineage = bare.lineage()
    assert (roots(lineage, "t0", "total"), codes(lineage)) == (["orders.total"], [])


def test_a_column_of_an_unknown_table_is_followed_once_a_reader_names_it(bare):
    bare.copy("a", "SELECT * FROM orders", "stage")
    bare.copy("b", "SELECT * FROM stage", "sales")
    bare.copy("c", "SELECT total FROM sales", "report")
    lineage = bare.lineage()
    assert (roots(lineage, "report", "total"), codes(lineage)) == (["orders.total"], ["UNKNOWN_COLUMNS"])


def test_copies_in_a_circle_end_even_if_each_adds_a_column(bare):
    bare.copy("seed", "SELECT id FROM orders", "a")
    bare.copy("there", "SELECT *, 1 AS n FROM a", "b")
    bare.copy("back", "SELECT * FROM b", "a")
    assert roots(bare.lineage(), "b", "id") == ["orders.id"]


def test_a_job_reads_what_it_writes(bare):
    bare.copy("double", "SELECT id, net * 2 AS gross FROM sales", "sales")
    job = bare.jobs()["pipeline/double"]
    assert (inputs_of(job), sources_of(job)) == (["sales"], {"id": [], "gross": ["sales.net"]})
    assert [one.column for one in job.referenced_columns] == ["id"]


@pytest.mark.parametrize("kind", ["Update", "Delete"])
def test_the_key_of_an_update_or_a_delete_is_read(bare, kind):
    lookup = {"table": "sales", "key": {"name": "nr", "field": "id", "condition": "="}}
    bare.pipeline("p", read("SELECT nr FROM void"), transform("it", kind, connection="DW", lookup=lookup))
    edges = bare.jobs()["pipeline/p"].column_edges
    assert {(edge.source.dataset.name, edge.source.column) for edge in edges} == {
        ("void", "nr"),
        ("sales", "id"),
    }


def test_a_job_has_its_sql_without_rows_of_data(bare):
    bare.copy("p", "SELECT id FROM orders WHERE id > 5", "sales")
    sql = "INSERT INTO t (a, b) VALUES ('it''s; Ann', 4711), ('Bo', 2); DELETE FROM t WHERE b = 9"
    bare.workflow("w", script(sql))
    jobs = bare.jobs()
    assert jobs["pipeline/p"].query[:2] == ("SELECT id FROM orders WHERE id > 5", "postgres")
    assert jobs["workflow/w/sql"].query.text == (
        "INSERT INTO t (a, b) VALUES (……, …), (…, …); DELETE FROM t WHERE b = 9"
    )


def test_who_runs_a_pipeline_an_action_a_model_and_a_group(project):
    project.group("edw", "vault.hdv")
    project.copy("p", "SELECT id FROM orders", "sales")
    model = {"dataVaultModelFile": "${PROJECT_HOME}/models/vault.hdv", "selectedTableNames": "hub_person"}
    project.workflow(
        "inner", run("p.hpl"), script("TRUNCATE t"), action("hubs", "DATA_VAULT_UPDATE", **model)
    )
    group = action("all", "UPDATE_RESOURCE_DEFINITION_GROUP", resourceDefinitionGroup="edw")
    project.workflow("night", run("inner.hwf", "first"), group)
    first, every = ("night.hwf", "first"), ("night.hwf", "all")
    assert {name: list(job.run_by) for name, job in project.jobs().items()} == {
        "pipeline/p": [("inner.hwf", "run"), first],
        "workflow/inner/sql": [("inner.hwf", "sql"), first],
        "dv/vault/hub_person": [("inner.hwf", "hubs"), first, every],
        "dv/vault/sat_person": [every],
    }


def test_doubts_are_advisory_only_beside_models_and_unless_pipelines_are_named(project):
    def advisory(**settings):
        return [bool(one.advisory) for one in project.lineage(**settings).all_warnings()]

    project.pipeline("p", read("SELECT id FROM orders"), transform("odd", "NoSuchType"))
    write(project.home / "broken.hpl", "<pipeline>")
    assert (advisory(), advisory(pipelines="*.hpl")) == ([True, True], [False, False])
    (project.home / "models/vault.hdv").unlink()
    assert advisory() == [False, False]


BREAKAGES = {
    "file": lambda project: write(project.home / "bad.hpl", "<pipeline><transform>"),
    "workflow": lambda project: write(project.home / "bad.hwf", "<pipeline/>"),
    "connection": lambda project: (
        project.metadata("rdbms", "Old", "{"),
        project.copy("bad", "SELECT id FROM a", "b", "Old", "Old"),
    ),
    "variable": lambda project: project.pipeline(
        "bad", read("SELECT id FROM ${A}"), parameters={"A": "${B}", "B": "${A}"}
    ),
    "variable of a connection": lambda project: (
        write(
            project.home / "project-config.json", {"config": {"variables": [{"name": "A", "value": "${A}"}]}}
        ),
        project.connection("Old", hostname="${A}"),
        project.copy("bad", "SELECT id FROM a", "b", "Old", "Old"),
    ),
    "record that no model needs": lambda project: write(
        project.home / "catalog-data/hop/small/sources/bad.json", "{"
    ),
}


@pytest.mark.parametrize("models", [True, False])
@pytest.mark.parametrize("broken", BREAKAGES)
def test_what_is_broken_is_a_warning_and_the_rest_is_derived(project, broken, models):
    if not models:
        (project.home / "models/vault.hdv").unlink()
    project.copy("good", "SELECT id FROM orders", "sales")
    BREAKAGES[broken](project)
    lineage = project.lineage()
    assert roots(lineage, "sales", "id") == ["orders.id"]
    assert {bool(one.advisory) for one in lineage.all_warnings()} == {models}


@pytest.mark.parametrize(
    "catalog", ["{", {"name": "c", "enabled": True, "catalog": {"FILE": {"storageDirectory": "${UNSET}/c"}}}]
)
def test_a_catalog_that_cannot_be_opened_does_not_stop_the_pipelines(bare, catalog):
    bare.metadata("data-catalog", "c", catalog)
    bare.copy("good", "SELECT id FROM orders", "sales")
    lineage = bare.lineage()
    assert (roots(lineage, "sales", "id"), codes(lineage)) == (["orders.id"], ["RECORD_NOT_READ"])


def test_a_project_without_pipelines_imports_no_rule(project):
    program = (
        "import sys; from hop_lineage_provider.api import Settings, Workspace;"
        "Workspace(Settings(home=sys.argv[1])).lineage();"
        "print([one for one in sys.modules if one.endswith(('.rules', '.walk', '.flow', '.statements'))])"
    )
    assert subprocess.check_output([sys.executable, "-c", program, project.home], text=True) == "[]\n"
