"""Measures, attributes and saved selections, in every answer."""

import shutil

import pytest
from fastapi.testclient import TestClient

from hop_lineage_provider.api import Settings, export_lineage, find_drift, find_impact, trace_column
from hop_lineage_provider.core.errors import InputError, SeedNotFoundError
from hop_lineage_provider.web.local import local_app
from tests.support.command import hop_lineage, hop_lineage_json
from tests.support.git import commit
from tests.support.projects import SmallProject, codes_of, dimension, edit, write, xml

REPORT = "selection sales.By town"
TOWN, HEADS = "attribute sales.Home.Town", "measure sales.Visits.Heads"


def marts(project, *attributes, **tags):
    project.model(
        "shared.hdm", dimension("d_person", "SELECT * FROM sat_person", "name", *attributes, **tags)
    )
    alias = {
        "name": "d_home",
        "tableType": "DIMENSION_ALIAS",
        "referencedDimensionName": "d_person",
        "referencedModelFilename": "shared.hdm",
    }
    visits = dimension("visits", "SELECT id, id AS guest FROM hub_person", "id", "guest", tableName="f_visit")
    project.model("mart.hdm", alias, visits)


def semantic(project, home=None, column="city"):
    entities = [
        {
            "name": "Visits",
            "binding": {"tableName": "visits", "physicalTableName": "f_visit"},
            "measures": {"measure": {"name": "Heads", "physicalColumn": "id", "aggregation": "COUNT"}},
        },
        {
            "name": "Home",
            "binding": home or {"tableName": "d_home"},
            "attributes": {"attribute": {"name": "Town", "physicalColumn": column, "header": "Lives in"}},
        },
    ]
    link = {"fromEntity": "Visits", "fromField": "guest", "toEntity": "Home", "toField": "name"}
    selection = {
        "name": "By town",
        "entityName": "Visits",
        "rows": {"row": {"entityName": "Home", "fieldName": "Town"}},
        "measures": {"measure": {"fieldName": "Heads"}},
    }
    content = {
        "name": "sales",
        "dimensionalModelFilename": "C:\\Users\\author\\edw\\models\\mart.hdm",
        "targetDatabase": "a configuration",
        "entities": {"entity": entities},
        "relationships": {"relationship": link},
        "selections": {"selection": selection},
    }
    return write(project.home / "reports" / "sales.hsl", xml("semantic-model", content))


@pytest.fixture
def project(tmp_path):
    project = SmallProject(tmp_path)
    marts(project, "city")
    semantic(project)
    return project


def reports(project, target, **options):
    return {str(one.item): one.direct for one in find_impact(project.workspace(), target, **options).semantic}


def test_impact_ends_at_the_reports_and_a_crossed_relationship_is_indirect(project):
    assert reports(project, "crm.city") == {TOWN: True, REPORT: True}
    assert reports(project, "crm.name") == {REPORT: False}
    assert reports(project, "f_visit.guest") == {REPORT: False}
    assert reports(project, "visits") == {HEADS: True, REPORT: True}
    assert reports(project, "Home.Town") == {REPORT: True}
    assert codes_of(find_impact(project.workspace(), "crm")) == []


def test_each_format_has_them_apart_from_the_tables(project):
    command = ("impact", "d_person.city", "--project", project.home)
    data = hop_lineage_json(*command)
    assert (data["affected"], data["complete"]) == ([], True)
    assert [(one["kind"], one["entity"], one["name"], one["distance"]) for one in data["semantic"]] == [
        ("selection", None, "By town", 2),
        ("attribute", "Home", "Town", 1),
    ]
    text = hop_lineage(*command).stdout
    assert f"{REPORT} in reports/sales.hsl" in text
    assert "Nothing downstream" not in text
    rows = hop_lineage(*command, "--format", "csv").stdout
    assert "attribute:reports/sales.hsl,sales.Home,Town,1,true,SEMANTIC\n" in rows


def test_trace_and_search_start_from_them(project):
    path = trace_column(project.workspace(), "by town").path
    sources = {
        column.column: one.direct for column, one in path.columns.items() if column.dataset.name == "crm"
    }
    assert sources == {"id": True, "city": True, "name": False}
    assert (
        "sales.Visits.Heads [measure] = COUNT(id)"
        in hop_lineage("trace", "Heads", "--project", project.home).stdout
    )
    hits = hop_lineage_json("search", "lives", "--project", project.home)["results"]
    assert [(hit["kind"], hit["name"]) for hit in hits] == [("attribute", "sales.Home.Town")]


def test_a_name_in_two_models_is_ambiguous_and_each_choice_can_be_given(project):
    shutil.copy(project.home / "reports/sales.hsl", project.home / "copy.hsl")
    with pytest.raises(InputError, match="AMBIGUOUS_NAME") as error:
        trace_column(project.workspace(), "Heads")
    starts = {trace_column(project.workspace(), choice).path.start for choice in error.value.choices}
    assert len(starts) == 2


def test_nothing_is_exported_for_them_and_they_fit_an_exports_lineage(project, tmp_path):
    export_lineage(project.workspace(), [str(tmp_path / "events")])
    assert not [file for file in (tmp_path / "events").iterdir() if "Town" in file.read_text()]
    assert reports(project, "crm.city", source=str(tmp_path / "events")) == {TOWN: True, REPORT: True}


@pytest.mark.parametrize(
    ("binding", "reaches"),
    [
        ({"tableName": "d_home", "physicalTableName": "d_home"}, True),
        ({"tableName": "d_home", "physicalTableName": "D_PERSON"}, True),
        ({"modelFilename": "/home/author/models/shared.hdm", "tableName": "d_person"}, True),
        ({"kind": "RDBMS", "databaseMetaName": "DW", "physicalTableName": "d_person"}, True),
        (
            {"kind": "RDBMS", "databaseMetaName": "Reader", "schemaName": "public", "tableName": "d_person"},
            True,
        ),
        ({"kind": "RDBMS", "databaseMetaName": "CRM", "tableName": "person"}, True),
        ({"kind": "CATALOG", "catalogRecordKey": "hop/small/sources/crm"}, True),
        ({"kind": "RDBMS", "databaseMetaName": "DW", "schemaName": "old", "tableName": "d_person"}, False),
    ],
)
def test_bindings(project, binding, reaches):
    project.connection("Reader", databaseName="dw")
    semantic(project, binding)
    assert (TOWN in reports(project, "crm.city")) == reaches
    assert codes_of(find_impact(project.workspace(), "crm.city")) == ([] if reaches else ["UNKNOWN_TABLE"])


def test_a_table_whose_name_holds_its_schema(project):
    marts(project, "city", tableName="geo.people")
    assert reports(project, "people.city") == {TOWN: True, REPORT: True}


@pytest.mark.parametrize(
    "stale",
    [
        {"column": "village"},
        {"home": {"tableName": "d_gone"}},
        {"home": {"tableName": "d_home", "physicalTableName": "d_people"}},
        {"home": {"modelFilename": "gone.hdm", "tableName": "d_person"}},
        {"home": {"kind": "CUBE"}},
    ],
)
def test_a_stale_file_is_a_warning(project, stale):
    semantic(project, **stale)
    assert codes_of(find_impact(project.workspace(), "crm.city")) == ["STALE_SEMANTIC_MODEL"]
    assert codes_of(trace_column(project.workspace(), "By town").path) == ["STALE_SEMANTIC_MODEL"]
    assert codes_of(trace_column(project.workspace(), "Heads").path) == []


@pytest.mark.parametrize("content", ["<semantic-model>", "<pipeline/>"])
def test_a_broken_file_is_a_warning_and_the_others_still_count(project, content):
    write(project.home / "torn.hsl", content)
    impact = find_impact(project.workspace(), "crm.city")
    assert (codes_of(impact), len(impact.semantic)) == (["SEMANTIC_MODEL_NOT_READ"], 2)
    assert codes_of(find_drift(project.workspace(), "models")) == ["SEMANTIC_MODEL_NOT_READ"]
    with pytest.raises(SeedNotFoundError, match=r"torn\.hsl"):
        trace_column(project.workspace(), "Revenue")


@pytest.mark.parametrize("baseline", ["project", "export"])
def test_dropping_what_a_report_uses_blocks_until_the_report_lets_go(project, tmp_path, baseline):
    old = tmp_path / "old"
    if baseline == "project":
        shutil.copytree(project.home, old)
    else:
        export_lineage(project.workspace(), [str(old)])

    def blocking():
        return {one.subject: set(one.consumers) for one in find_drift(project.workspace(), str(old)).blocking}

    marts(project)
    assert blocking() == {"d_person.city": {TOWN, REPORT}}
    semantic(project, column="name")
    assert blocking() == {}
    project.model("shared.hdm")
    assert blocking() == {"d_person": {TOWN, REPORT}}


def test_diff_against_git_counts_them(project):
    commit(project.home)
    marts(project)
    assert REPORT in hop_lineage("diff", "--base", "HEAD", "--project", project.home, status=1).stdout


@pytest.mark.parametrize("published", [False, True])
def test_the_page_lists_and_finds_them_and_notices_an_edit(project, tmp_path, published):
    folder = str(tmp_path / "published") if published else None
    app = local_app(Settings(home=str(project.home), published=folder), 0, load_times=False)
    client = TestClient(app, base_url="http://127.0.0.1/api/")
    asked = {"dataset": "crm", "depth": 1, "node": "dataset:hop:crm", "column": "city"}
    write(project.home / "torn\udce9.hsl", "<semantic-model>")
    for name in ("Town", "Place"):
        edit(project.home / "reports/sales.hsl", ">Town<", f">{name}<")
        if published:
            export_lineage(project.workspace(published=folder))
        listed = client.get("node/impact", params=asked).json()["semantic"]
        assert [one["name"] for one in listed] == ["sales.By town", f"sales.Home.{name}"]
        [warning] = client.get("tables").json()["warnings"]
        assert warning["code"] == "SEMANTIC_MODEL_NOT_READ"
        [hit] = client.get("search", params={"q": "lives"}).json()["hits"]
        assert (hit["target"]["table"], hit["target"]["column"]) == ("d_person", "city")
