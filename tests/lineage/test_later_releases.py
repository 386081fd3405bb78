"""What a later release of Data Hopper EDW may write: it is a warning, never an error and never unsaid."""

import pytest

from hop_lineage_provider.api import find_impact, trace_column
from tests.support.command import hop_lineage
from tests.support.projects import (
    SmallProject,
    business_table,
    codes_of,
    dimension,
    edit,
    hub,
    inputs_of,
    satellite,
    sources_of,
    write,
    xml,
)


@pytest.fixture
def project(tmp_path):
    return SmallProject(tmp_path)


@pytest.mark.parametrize("file", ["next.hdv", "next.hbv", "next.hdm"])
def test_an_unknown_table_type_casts_doubt_on_the_answers_that_it_may_bear_on(project, file, tmp_path):
    project.model(file, {"name": "novel", "tableType": "TIME_CRYSTAL", "facets": {"facet": "x"}})
    project.model("mart.hdm", dimension("d_novel", "SELECT id FROM novel", "id"))
    workspace = project.workspace()
    assert sources_of(project.job("d_novel"))["id"] == ["novel.id"]
    assert codes_of(trace_column(workspace, "d_novel.id").path) == ["UNKNOWN_TYPE"]
    assert codes_of(find_impact(workspace, "sat_person.city")) == ["UNKNOWN_TYPE"]
    assert codes_of(trace_column(workspace, "sat_person.city").path) == []
    export = ("export", "--project", project.home, "--no-ops", "--to", tmp_path / "out")
    assert "TIME_CRYSTAL" in hop_lineage(*export).output
    hop_lineage(*export, "--strict", status=2)


def test_a_table_of_an_unknown_type_still_reads_its_staging_sql(project):
    project.model("m.hdm", {"name": "novel", "tableType": "CUBE", "sourceSql": "SELECT city FROM sat_person"})
    job = project.job("novel")
    assert (inputs_of(job), [one.column for one in job.referenced_columns]) == (["sat_person"], ["city"])


def test_an_unknown_source_type(project):
    project.model("mart.hdm", dimension("d", "SELECT id FROM hub_person", "id", sourceType="KAFKA"))
    assert (inputs_of(project.job("d")), codes_of(project.job("d"))) == ([], ["UNKNOWN_TYPE"])


def test_an_unknown_feed_kind_has_its_fields_but_no_place(project):
    edit(project.feed("crm", "id", "name", "city", physicalFile={"folder": "/old"}), "DATABASE", "TOPIC")
    job = project.job("sat_person")
    assert (codes_of(job), sources_of(job)["city"]) == (["UNKNOWN_TYPE"], ["crm.city"])
    assert "crm.json" in job.warnings[0].message
    assert {one.key.name: one.location.kind for one in job.inputs}["crm"] == "UNKNOWN"


@pytest.mark.parametrize(
    ("tags", "named"),
    [
        ({"derivedColumns": {"column": {"name": "age"}}}, "<derivedColumns>"),
        ({"storeLoadDate": "N"}, "<storeLoadDate>"),
        ({"attributes": {"name": "name", "sourceFieldName": "city"}}, "<sourceFieldName>"),
        ({"parentKeySourceFields": {"parentKeyFormula": "a + b"}}, "<parentKeyFormula>"),
        ({"drivingKey": {"part": "a"}}, "<part>"),
    ],
)
def test_an_unknown_element_at_any_depth_of_a_table(project, tags, named):
    project.model("vault.hdv", hub("hub_person"), {**satellite("sat_person", "hub_person", "name"), **tags})
    [warning] = project.job("sat_person").warnings
    assert (warning.code, named in warning.message) == ("UNKNOWN_ELEMENT", True)
    assert codes_of(project.job("hub_person")) == []


def test_an_unknown_value_of_a_choice_that_decides_columns(project):
    table = dimension("d", "SELECT id FROM hub_person", "id", scdType="TYPE7")
    project.model("mart.hdm", table)
    assert "<scdType> with the value TYPE7" in project.job("d").warnings[0].message


@pytest.mark.parametrize("named", [True, False])
def test_an_unknown_setting_that_may_add_a_column(project, named):
    settings = {"targetDatabase": "DW", "storeTenantId": "true", "useGpu": "false", "batchRows": "5"}
    project.metadata("data-vault-configuration", "next", settings)
    tags = {"configurationName": "next"} if named else {"configuration": settings}
    project.model("vault.hdv", hub("hub_person"), **tags)
    [warning] = project.job("hub_person").warnings
    assert "has the setting storetenantid, which" in warning.message.lower()


def test_layout_prose_tuning_and_empty_elements_pass_unsaid(project):
    attribute = {"fieldName": "city", "documentation": {"notes": "n", "required": "Y"}}
    tags = {"xloc": 1, "boxColor": "red", "lookupCopies": 4, "type1UpdateMode": "MERGE", "novelty": {"a": ""}}
    table = {
        **dimension("d", "SELECT city FROM sat_person", "city", **tags),
        "attributes": {"attribute": attribute},
    }
    project.model("mart.hdm", table, semanticModelFilename="m.hsl", zoom="2")
    project.model("rules.hbv", business_table("b", "SELECT 1 AS one", originDbtPath="a.sql"))
    assert project.workspace().lineage().all_warnings() == ()


@pytest.mark.parametrize(
    ("source", "code"),
    [
        ({"parentSourceKind": "GRAPHQL"}, "UNKNOWN_TYPE"),
        ({"parentSourceName": "topic"}, "UNKNOWN_TYPE"),
        ({"fields": {"field": {"name": "id", "formula": "a + b"}}}, "UNKNOWN_ELEMENT"),
    ],
)
def test_unknown_parts_of_a_source_model(project, source, code):
    masking = {"name": "safe", "parentSourceName": "person", "fields": {"field": {"name": "id"}}, **source}
    project.feed("topic", "id")
    tables = [{"name": "person", "databaseName": "CRM"}, {"name": "topic", "physicalType": "KAFKA"}]
    model = {"tables": {"table": tables}, "masking-sources": {"masking-source": masking}}
    write(project.home / "models" / "crm.hsm", xml("source-model", model))
    project.model("vault.hdv", hub("hub_person", feed="safe"))
    assert codes_of(trace_column(project.workspace(), "hub_person.id").path) == [code]


@pytest.mark.parametrize(("tags", "model"), [({}, "Stated"), ({"name_sync_with_filename": "Y"}, "vault")])
def test_an_absent_flag_is_false(project, tags, model):
    project.model("vault.hdv", hub("hub_person"), name="Stated", **tags)
    assert project.job("hub_person").identity.model_name == model


@pytest.mark.parametrize(("tags", "stored"), [({}, True), ({"storeRecordSource": ""}, False)])
def test_the_record_source_is_stored_unless_its_flag_is_there_and_not_true(project, tags, stored):
    project.model("vault.hdv", hub("hub_person"), satellite("sat_person", "hub_person", "name", **tags))
    assert ("RECORD_SOURCE" in sources_of(project.job("sat_person"))) is stored
