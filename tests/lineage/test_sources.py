"""Where a table's rows come from: masking feeds, services, load windows, and tables with two loaders."""

import pytest

from hop_lineage_provider.api import export_lineage, find_impact
from hop_lineage_provider.workspace.cache import WorkspaceCache
from hop_lineage_provider.workspace.settings import Settings
from tests.support.projects import (
    SmallProject,
    business_table,
    codes_of,
    dimension,
    edit,
    hub,
    inputs_of,
    sources_of,
    workspace_of,
    write,
    xml,
)
from tests.support.samples import RETAIL, RETAIL_ENVIRONMENT, TABLE_TYPES, needs_retail, writable_copy


@pytest.fixture
def project(tmp_path):
    return SmallProject(tmp_path)


@pytest.fixture(scope="module")
def reports():
    return {key.name: job for key, job in workspace_of(TABLE_TYPES, group="reports").lineage().jobs.items()}


def masking(name, parent, kind="MASKING", **tags):
    fields = {"field": [{"name": "id"}, {"name": "name", "patternName": "person"}]}
    return {"name": name, "parentSourceKind": kind, "parentSourceName": parent, "fields": fields, **tags}


def source_model(project, *sources, file="crm.hsm"):
    model = {
        "tables": {"table": {"name": "person", "databaseName": "CRM"}},
        "masking-sources": {"masking-source": list(sources)},
    }
    return write(project.home / "models" / file, xml("source-model", model))


def referenced(job):
    return sorted(f"{one.dataset.name}.{one.column}" for one in job.referenced_columns)


@pytest.mark.parametrize(
    ("job", "masked"),
    [
        ("source/survey/safe-answers", {"email"}),
        ("source/survey/blind-answers", {"answer_no"}),
        ("dm/panel/d_respondent", set()),
        ("dm/panel/d_street", {"street"}),
    ],
)
def test_only_a_field_with_a_pattern_is_masked(reports, job, masked):
    direct = [edge for edge in reports[job].column_edges if edge.flow.direct]
    assert {edge.target_column for edge in direct if edge.masking} == masked
    assert {edge.target_column for edge in direct if edge.flow != "IDENTITY"} == masked


def test_a_patterns_class_is_exported_and_its_secret_is_not(tmp_path):
    workspace = workspace_of(TABLE_TYPES, group="reports", published=str(tmp_path / "published"))
    export_lineage(workspace, [str(tmp_path / "events")], load_times=False)
    written = b"".join(file.read_bytes() for file in tmp_path.rglob("*") if file.is_file())
    assert (b"Direct identifier" in written, b"pepper" in written) == (True, False)


def test_tables_that_hop_never_loads_say_why(reports):
    modes = {name: job.identity.integration_mode for name, job in reports.items()}
    assert {name: mode for name, mode in modes.items() if mode} == {
        "dv/archive/hub_box": "EXTERNAL_READ",
        "dm/panel/d_campaign": "DESIGN_ONLY",
    }


@pytest.mark.parametrize("published", [True, False])
def test_masking_sources_that_are_each_others_parent(project, published):
    names = {name: {"publishedCatalogName": name} if published else {} for name in "ab"}
    source_model(project, masking("a", "b", **names["a"]), masking("b", "a", **names["b"]))
    project.model("vault.hdv", hub("hub_person", feed="a"))
    assert (codes_of(project.job("a")), inputs_of(project.job("a"))) == (["SOURCE_NOT_FOUND"], [])


@pytest.mark.parametrize(("depth", "codes"), [(18, []), (300, ["SOURCE_NOT_FOUND"])])
def test_a_chain_of_queries_that_each_read_the_last_one_twice(project, depth, codes):
    sql = "SELECT a.id FROM q{0} a JOIN q{0} b ON a.id = b.id"
    queries = [
        {"name": f"q{n + 1}", "generationMode": "FREE_SQL", "freeSql": sql.format(n)} for n in range(depth)
    ]
    first = {"name": "q0", "tableName": "person", "databaseName": "CRM"}
    model = {"tables": {"table": first}, "queries": {"query": queries}}
    write(project.home / "models" / "crm.hsm", xml("source-model", model))
    project.model("vault.hdv", hub("hub_person", feed=f"q{depth}"))
    assert codes_of(project.job(f"q{depth}")) == codes


def test_a_masking_parent_is_found_by_its_exact_name(project):
    source_model(project, masking("safe", "Person", "TABLE"))
    project.model("vault.hdv", hub("hub_person", feed="safe"))
    assert codes_of(project.job("safe")) == ["UNKNOWN_TABLE"]


def test_a_field_that_a_source_builds_is_needed_though_the_record_omits_it(project):
    source_model(project, masking("safe", "person", "TABLE"))
    settings = {"sourceType": "MASKING", "maskingSourceModelFilename": "crm.hsm", "fields": [{"name": "id"}]}
    project.feed("safe", dvSource=settings)
    project.model("vault.hdv", hub("hub_person", feed="safe"))
    assert referenced(project.job("safe")) == ["crm.name"]


def test_a_feed_that_two_source_models_define_is_not_guessed(project):
    for file in ("a.hsm", "b.hsm"):
        source_model(project, masking("safe", "person", "TABLE"), file=file)
    project.model("vault.hdv", hub("hub_person", feed="safe"))
    assert codes_of(project.job("hub_person")) == ["MISSING_CATALOG_RECORD"]


def test_a_server_sees_a_source_model_gain_the_missing_feed(project):
    file = source_model(project, masking("draft", "person", "TABLE"))
    project.model("vault.hdv", hub("hub_person", feed="safe"))
    cache, settings = WorkspaceCache(), Settings(home=str(project.home))
    assert cache.get(settings).lineage().all_warnings()
    edit(file, "draft", "safe")
    assert cache.get(settings).lineage().jobs == project.workspace().lineage().jobs


def test_a_business_tables_source_on_a_service(project):
    source_model(project, masking("safe", "person", "TABLE"))
    project.connection(
        "Served", "HOPSOURCEMODEL", databaseName="", manualUrl="jdbc:hop-hsm://hop:8888/people"
    )
    project.metadata("source-model-service", "people", {"modelFilename": "C:\\work\\models\\crm.hsm"})
    declared = {"sql_source": {"sourceName": "s", "tableName": "safe", "databaseName": "Served"}}
    project.model(
        "r.hbv", business_table("b", "SELECT * FROM {{ source('s', 'safe') }}", sql_sources=declared)
    )
    job = project.job("b")
    assert (sources_of(job), job.warnings) == ({"id": ["crm.id"], "name": ["crm.name"]}, ())
    assert [edge.target_column for edge in job.column_edges if edge.masking] == ["name"]


def test_a_service_that_the_project_lacks(project):
    project.connection("Served", "HOPSOURCEMODEL")
    project.model("mart.hdm", dimension("d", "SELECT id FROM person", "id", sourceConnection="Served"))
    assert codes_of(project.job("d")) == ["SOURCE_NOT_FOUND"]


@pytest.mark.parametrize("plugin", ["POSTGRESQL", "MSSQLNATIVE", "SNOWFLAKE", "MYSQL", "DUCKDB"])
@pytest.mark.parametrize(
    "bound", ["${DM_LOAD_FROM}", "'${DM_LOAD_FROM}'", "{DmLoadFrom}", "${UNTIL}", "%%UNTIL%%", "{Mode}"]
)
def test_a_load_windows_placeholder_is_a_constant(project, plugin, bound):
    project.connection("DW", plugin)
    sql = f"SELECT name, {bound} AS since -- it's {bound}\nFROM sat_person WHERE LOAD_DATE > {bound}"
    window = {"strategy": "INCREMENTAL", "load_to_variable": "UNTIL", "jdbc_mode_parameter": "Mode"}
    project.model("mart.hdm", dimension("d", sql, "name", "since", load_strategy=window))
    job = project.job("d")
    assert (job.warnings, sources_of(job)["since"], job.query.text) == ((), [], sql)
    assert [edge.source.column for edge in job.column_edges if edge.flow == "FILTER"] == ["LOAD_DATE"]


@pytest.mark.parametrize("home", ["/home/author/small", "C:\\Users\\author\\small"])
def test_a_path_of_another_machine_is_sought_in_the_project(project, home):
    project.model("shared/dims.hdm", dimension("d_person", "SELECT id FROM hub_person", "id"))
    alias = {"name": "d_owner", "tableType": "DIMENSION_ALIAS", "referencedDimensionName": "d_person"}
    roles = {"dimension_role": {"dimensionTableName": "d_owner", "foreignKeyColumn": "id"}}
    fact = {"name": "f", "tableType": "FACT", "sourceSql": "SELECT 1 AS id", "dimension_roles": roles}
    project.model("f.hdm", {**alias, "referencedModelFilename": f"{home}/models/shared/dims.hdm"}, fact)
    project.metadata("resource-definition-group", "all", {"dimensional_model": [f"{home}/models/f.hdm"]})
    assert (inputs_of(project.job("f")), project.job("f").warnings) == (["d_person"], ())


def test_a_look_up_whose_result_is_lost_still_needs_its_columns(project):
    people = dimension("d_person", "SELECT name FROM sat_person", "name", surrogateKeyStrategy="SEQUENCE")
    roles = {"dimension_role": {"dimensionTableName": "d_person", "foreignKeyColumn": "city"}}
    fact = {
        "name": "f",
        "tableType": "FACT",
        "sourceSql": "SELECT * FROM sat_person",
        "dimension_roles": roles,
    }
    project.model("mart.hdm", people, fact)
    job = project.job("f")
    assert sources_of(job) == {"city": ["sat_person.city"]}
    assert {"d_person.dim_key", "d_person.name", "sat_person.name"} <= set(referenced(job))


def test_a_key_row_whose_feed_the_hub_does_not_list(project):
    project.feed("erp", "no")
    rows = [{"name": "id", "recordSourceName": "crm"}, {"name": "id", "recordSourceName": "erp"}]
    project.model("vault.hdv", hub("hub_person", businessKeys=rows))
    job = project.job("hub_person")
    assert inputs_of(job) == ["crm"]
    assert [(one.code, one.missing) for one in job.warnings] == [("UNUSED_KEY_MAPPING", "erp")]


@pytest.fixture
def loaded_twice(project):
    project.model("a.hdm", dimension("d", "SELECT name FROM sat_person", "name"))
    project.model("b.hdm", dimension("d", "SELECT name, city FROM sat_person", "name", "city"))
    project.model("c.hdm", dimension("reader", "SELECT * FROM d", "name", "city"))
    return project


def test_the_reader_of_a_table_that_two_models_load_sees_the_columns_of_both(loaded_twice):
    job = loaded_twice.job("reader")
    assert (sources_of(job)["city"], codes_of(job)) == (["d.city"], ["DUPLICATE_TABLE"])
    affected = find_impact(loaded_twice.workspace(), "sat_person.city").affected
    assert ("reader", "city") in {(one.dataset.name, one.column) for one in affected}


def test_a_second_loader_in_another_group_is_named(loaded_twice):
    loaded_twice.group("one", "vault.hdv", "b.hdm", "c.hdm")
    loaded_twice.group("other", "a.hdm")
    [warning] = loaded_twice.job("reader", group="one").warnings
    assert (warning.code, "models/a.hdm, models/b.hdm" in warning.message) == ("DUPLICATE_TABLE", True)


def retail_jobs(home):
    lineage = workspace_of(home, environment_files=(str(RETAIL_ENVIRONMENT),)).lineage()
    # The sample comes without its pipelines.
    doubts = {(warning.code, warning.missing) for warning in lineage.all_warnings()}
    assert doubts == {("CALL_NOT_FOLLOWED", "pipelines/parse-asn-xml.hpl")}
    return {job.identity.logical_name: job for job in lineage.jobs.values()}


@needs_retail
def test_retail_names_columns_that_it_does_not_store():
    jobs = retail_jobs(RETAIL)
    assert "lnk_warehouse_product.x_record_source" in referenced(jobs["f_pit_inventory"])
    assert "sat_order.total_amount" in referenced(jobs["d_orders_junk"])


@needs_retail
def test_retail_without_the_records_of_its_built_feeds_follows_its_source_model(tmp_path):
    home = writable_copy(RETAIL, tmp_path)
    for feed in ("all-customer-info", "feed_order_shipment_tracking", "asn-package-lines"):
        (home / f"work/edw-catalog/hop/retail-example/sources/{feed}.json").unlink()
    without, whole = (
        {name: sources_of(job) for name, job in retail_jobs(one).items()} for one in (home, RETAIL)
    )
    assert without == whole
