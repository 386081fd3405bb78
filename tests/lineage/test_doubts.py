"""What is known is kept, what is not is said, and nothing is guessed."""

import json
import shutil

import pytest

from hop_lineage_provider.api import evaluate_view, export_lineage, find_impact, trace_column
from hop_lineage_provider.core.errors import InputError
from hop_lineage_provider.core.question import Question, TableSeed
from hop_lineage_provider.render.columns import trace_text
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
)


@pytest.fixture
def project(tmp_path):
    return SmallProject(tmp_path)


def test_sql_that_does_not_parse_keeps_its_refs_and_names_file_and_table(project):
    project.model("rules.hbv", business_table("broken", "SELECT name FROM {{ ref('sat_person') }} WHERE ("))
    job = project.job("broken")
    [warning] = job.warnings
    assert (warning.code, warning.file, warning.table) == ("SQL_NOT_PARSED", "models/rules.hbv", "broken")
    assert inputs_of(job) == ["sat_person"]


def test_a_dimension_with_unreadable_sql_keeps_its_columns_and_casts_doubt_on_every_impact(project, tmp_path):
    project.model("mart.hdm", dimension("d_person", "SELEKT what FROM", "id", "name"))
    assert sources_of(project.job("d_person")) == {"id": [], "name": [], "load_dt": []}
    export_lineage(project.workspace(), [str(tmp_path / "out")])
    for source in ("models", str(tmp_path / "out")):
        assert codes_of(find_impact(project.workspace(), "crm.name", source=source)) == ["SQL_NOT_PARSED"]
        assert codes_of(trace_column(project.workspace(), "d_person.name", source=source).path) == [
            "SQL_NOT_PARSED"
        ]
        assert codes_of(trace_column(project.workspace(), "sat_person.name", source=source).path) == []


def test_an_unknown_table_is_a_source_with_the_columns_that_are_mentioned(project):
    project.model("mart.hdm", dimension("d_shop", "SELECT * FROM stage.shop WHERE open", "code", "town"))
    job = project.job("d_shop")
    assert codes_of(job) == ["UNKNOWN_TABLE"]
    assert {column.name for column in job.inputs[0].columns} == {"open", "code", "town"}
    assert sources_of(job)["town"] == ["stage.shop.town"]


def test_a_namesake_in_another_database_is_not_taken_for_the_table(project):
    project.model("mart.hdm", dimension("d_x", "SELECT name FROM sat_person", "name", sourceConnection="CRM"))
    job = project.job("d_x")
    assert (job.inputs[0].key.namespace, codes_of(job)) == ("CRM", ["UNKNOWN_TABLE"])


@pytest.mark.parametrize("name", ["sat_person", "PUBLIC.Sat_Person", "dw.public.sat_person"])
def test_two_connections_to_one_database_see_the_same_table(project, name):
    project.connection("Reader", databaseName="dw")
    project.model("mart.hdm", dimension("d_x", f"SELECT name FROM {name}", "name", sourceConnection="Reader"))
    job = project.job("d_x")
    assert (job.inputs[0].key.id, job.warnings) == ("dataset:DW:sat_person", ())


def test_sql_over_a_source_table_reads_every_feed_that_is_that_table(project):
    project.feed("crm-again", "id", "name", table="person")
    project.model(
        "mart.hdm", dimension("d_x", "SELECT id, city FROM person", "id", "city", sourceConnection="CRM")
    )
    sources = sources_of(project.job("d_x"))
    assert (sorted(sources["id"]), sources["city"]) == (["crm-again.id", "crm.id"], ["crm.city"])


def test_a_feed_over_a_warehouse_table_is_that_table(project):
    project.feed("again", "name", table="sat_person", connection="DW")
    project.model("second.hdv", hub("hub_name", "name", feed="again"))
    affected = find_impact(project.workspace(dataset_namespace="all"), "crm.name").affected
    assert ("hub_name", "name") in {(one.dataset.name, one.column) for one in affected}


def test_a_missing_record_and_a_missing_catalog_differ(project):
    project.model("more.hdv", hub("hub_shop", feed="shops"))
    assert codes_of(project.job("hub_shop")) == ["MISSING_CATALOG_RECORD"]
    shutil.rmtree(project.home / "catalog-data")
    assert [warning.code for warning in project.workspace().lineage().all_warnings()] == ["NO_CATALOG"]
    assert sources_of(project.job("sat_person"))["city"] == ["crm.city"]


def test_a_mapped_field_that_the_catalog_lacks_keeps_its_edge(project):
    project.feed("crm", "id", "name", table="person")
    job = project.job("sat_person")
    assert (codes_of(job), sources_of(job)["city"]) == (["UNKNOWN_COLUMN"], ["crm.city"])


def test_a_table_is_never_its_own_input_and_a_cycle_ends(project):
    project.model(
        "rules.hbv",
        business_table(
            "a",
            "SELECT s.name, b.city FROM sat_person s, {{ ref('b') }} b "
            "WHERE s.name > (SELECT max(name) FROM {{ this }})",
        ),
        business_table("b", "SELECT name AS city FROM {{ ref('a') }}"),
    )
    assert inputs_of(project.job("a")) == ["b", "sat_person"]
    assert sources_of(project.job("b")) == {"city": ["a.name"]}
    assert {one.dataset.name for one in find_impact(project.workspace(), "a").affected} == {"b"}


def test_a_long_chain_of_tables_in_the_worst_order_needs_no_recursion(project):
    steps = [business_table(f"t{at}", f"SELECT name FROM t{at - 1}") for at in range(1200, 0, -1)]
    project.model("rules.hbv", *steps, business_table("t0", "SELECT name FROM sat_person"))
    assert len(trace_column(project.workspace(), "t1200.name").path.columns) == 1203


def test_a_table_of_another_group_keeps_its_layer_and_says_where_it_is_loaded(project):
    project.model("mart.hdm", dimension("d_x", "SELECT * FROM sat_person", "name"))
    project.group("vault", "vault.hdv")
    project.group("marts", "mart.hdm")
    view = evaluate_view(project.workspace(group="marts"), Question(TableSeed("d_x")))
    assert {node.key.name: node.layer for node in view.nodes}["sat_person"] == "DV"
    assert codes_of(view) == ["LOADED_ELSEWHERE"]
    assert codes_of(find_impact(project.workspace(group="vault"), "crm")) == ["OTHER_MODELS_NOT_READ"]
    assert "d_x" in {one.dataset.name for one in find_impact(project.workspace(), "crm").affected}


def test_clashing_names_are_reported(project):
    project.model("a b.hdv", hub("h", tableName="one"))
    project.model("a-b.hdv", hub("h", tableName="one"), hub("crm", tableName="crm"))
    lineage = project.workspace(dataset_namespace="all").lineage()
    assert {warning.code for warning in lineage.all_warnings()} == {
        "DUPLICATE_JOB",
        "DUPLICATE_TABLE",
        "NAME_CLASH",
    }
    assert {"dv/a-b/h", "dv/a-b/h~2"} <= {key.name for key in lineage.jobs}


def test_an_unresolved_table_name_is_never_exported(project, tmp_path):
    project.model("more.hdv", hub("hub_shop", tableName="${PREFIX}shop"))
    with pytest.raises(InputError, match=r"UNRESOLVED_VARIABLE.*hub_shop.*PREFIX"):
        export_lineage(project.workspace(), [str(tmp_path / "out")])
    assert project.job("hub_shop", variables={"PREFIX": "h_"}).outputs[0].key.name == "h_shop"


def test_no_secret_reaches_an_event(project, tmp_path):
    project.connection(
        "DW", password="${LOGIN}", manualUrl="jdbc:postgresql://me:hunter2@db:5432/dw?password=${LOGIN}"
    )
    sql = "SELECT '${LOGIN} ${API_TOKEN} ${VIA}' AS a, '{{ var('LOGIN', 'x') }}' AS b FROM sat_person"
    project.model("rules.hbv", business_table("leaky", sql))
    project.model("more.hdv", hub("h"), satellite("s", "h", "x", feed="files"))
    write(
        project.feed("files"),
        {"physicalFile": {"folder": "sftp://me:hunter2@host/in"}, "dvSource": {"sourceType": "CSV"}},
    )
    variables = {"LOGIN": "hunter2", "API_TOKEN": "hunter2", "VIA": "${LOGIN}"}
    export_lineage(project.workspace(variables=variables), [str(tmp_path / "out")])
    everything = json.dumps([file.read_text() for file in (tmp_path / "out").iterdir()])
    assert "hunter2" not in everything
    assert "jdbc:postgresql://db:5432/dw" in everything


def test_an_unset_variable_in_sql_costs_a_warning_and_not_the_query(project):
    project.model(
        "rules.hbv", business_table("some", "SELECT name, '${A}' AS a FROM sat_person LIMIT ${ROWS}")
    )
    job = project.job("some")
    assert (codes_of(job), sources_of(job)) == (
        ["SQL_NOT_UNDERSTOOD"],
        {"name": ["sat_person.name"], "a": []},
    )


def test_a_column_read_through_a_star_over_an_unknown_table_reaches_that_table(project):
    project.model(
        "rules.hbv", business_table("s", "SELECT * FROM outside"), business_table("t", "SELECT k FROM s")
    )
    assert [
        (one.dataset.name, one.direct) for one in find_impact(project.workspace(), "outside.k").affected
    ] == [("s", True), ("t", True)]


def test_a_feed_over_a_warehouse_table_may_rename_and_respell_its_columns(project):
    fields = [{"name": "LABEL", "sourceStreamName": "NAME"}]
    project.feed(
        "again", table="sat_person", connection="DW", dvSource={"sourceType": "DATABASE", "fields": fields}
    )
    project.model("second.hdv", hub("hub_name", "LABEL", feed="again"))
    assert "LABEL" in {one.column for one in find_impact(project.workspace(), "sat_person.name").affected}


def test_impact_mentions_a_reader_of_a_namesake_on_another_connection(project):
    project.model("mart.hdm", dimension("d_x", "SELECT name FROM sat_person", "name", sourceConnection="CRM"))
    assert codes_of(find_impact(project.workspace(), "crm.name")) == ["UNKNOWN_TABLE"]


def test_two_tables_that_render_as_one_name_are_a_doubt(project):
    source = {"sql_source": {"sourceName": "crm", "databaseName": "CRM", "tableName": "sat_person"}}
    sql = (
        "SELECT a.name FROM {{ ref('sat_person') }} a, {{ source('crm', 'sat_person') }} b -- {{ this.name }}"
    )
    project.model("rules.hbv", business_table("both", sql, sql_sources=source))
    assert codes_of(project.job("both")) == ["SQL_NOT_UNDERSTOOD"]


def test_a_password_in_a_sql_string_and_a_salt_stay_out_but_a_schemas_name_does_not(project):
    sql = (
        "SELECT md5(x || '{{ var('HASH_SALT') }}') AS h "
        "FROM ${TOKEN_SCHEMA}.t, dblink('password=hunter2', '') d(x int)"
    )
    project.model("rules.hbv", business_table("leaky", sql))
    job = project.job("leaky", variables={"HASH_SALT": "hunter2", "TOKEN_SCHEMA": "vault"})
    assert (inputs_of(job), list(sources_of(job))) == (["vault.t"], ["h"])
    assert "hunter2" not in repr(job)


def test_sql_with_an_unset_variable_may_read_anything(project):
    project.model("mart.hdm", dimension("d_person", "SELECT name FROM ${SCHEMA}.sat_person", "name"))
    project.model("rules.hbv", business_table("some", "SELECT 1 AS one WHERE ${CONDITION}"))
    impact = find_impact(project.workspace(), "sat_person.name")
    assert {warning.table for warning in impact.warnings} == {"d_person", "some"}


def test_impact_from_a_source_table_covers_every_feed_over_it(project):
    project.feed("again", "id", "city", table="person")
    project.model("more.hdv", hub("hub_other", feed="again"))
    for start in ("person.id", "crm.id", "again.id"):
        reached = {one.dataset.name for one in find_impact(project.workspace(), start).affected}
        assert reached == {"hub_person", "sat_person", "hub_other"}
    with pytest.raises(InputError, match=r"(?s)AMBIGUOUS_NAME.*again.*crm"):
        evaluate_view(project.workspace(), Question(TableSeed("person")))


def test_a_column_fed_by_its_own_table_has_that_columns_source(project):
    sql = "SELECT name, (SELECT max(d.name) FROM d_person d) AS last FROM sat_person"
    project.model("mart.hdm", dimension("d_person", sql, "name", "last"))
    job = project.job("d_person")
    assert (inputs_of(job), sources_of(job)["last"]) == (["sat_person"], ["sat_person.name"])


def test_a_trace_says_where_hop_does_not_load_the_table(project):
    project.model("more.hdv", hub("hub_other", integrationMode="EXTERNAL_READ"))
    trace = trace_column(project.workspace(), "hub_other.id")
    assert trace_text(trace.path, trace.lineage) == "hub_other.id [DV]  (loaded outside Hop)\n"


def test_an_unknown_integration_mode_is_a_doubt(project):
    project.model("more.hdv", hub("hub_other", integrationMode="STREAMED"))
    assert codes_of(project.job("hub_other")) == ["OPAQUE_PIPELINE"]


def test_all_broken_catalog_records_are_named_at_once(project):
    for name in ("crm", "erp"):
        write(project.feed(name, "id"), "{")
    with pytest.raises(InputError, match=r"(?s)crm\.json.*erp\.json"):
        project.job("hub_person")


def test_what_a_renamed_group_left_in_an_export_is_flagged(project, tmp_path):
    project.model("more.hdv", hub("hub_other"))
    project.group("before", "vault.hdv", "more.hdv")
    export_lineage(project.workspace(), [str(tmp_path / "out")])
    (project.home / "metadata" / "resource-definition-group" / "before.json").unlink()
    project.group("after", "vault.hdv")
    view = evaluate_view(project.workspace(), Question(TableSeed("hub_other")), str(tmp_path / "out"))
    assert codes_of(view) == ["OLDER_EXPORT"]
