import json

import pytest

from hop_lineage_provider.workspace.settings import Settings
from hop_lineage_provider.workspace.workspace import Workspace
from tests.support.catalogues import StandInDataHub, StandInOpenMetadata
from tests.support.exports import add_backend, export
from tests.support.hand_written import copying, reader
from tests.support.http_server import serving
from tests.support.pipelines import transform, write_pipeline
from tests.support.projects import codes_of, hub
from tests.support.samples import CITY_BIKES


def send(project, catalogue, **settings):
    with serving(catalogue) as server:
        add_backend(project.home, "C", "OPENLINEAGE", url=server.url + catalogue.PATH, **settings)
        return export(project.workspace(), "C").receipts[0]


def hub_of(name, *feeds):
    return hub(name) | {"recordSources": {"recordSource": list(feeds)}}


@pytest.mark.parametrize("naming", ["hop", "openlineage"])
def test_datahub_takes_every_event_and_no_table_becomes_a_hive_table(small, naming):
    datahub = StandInDataHub()
    assert send(small, datahub, naming=naming).errors == ()
    assert len(datahub.edges) >= 2
    assert "hive" not in {platform for edge in datahub.edges for platform, _ in edge}


@pytest.mark.parametrize("schemas", ["Y", "N"])
def test_datahubs_own_columns_are_kept_when_schemas_are_left_out(small, schemas):
    datahub, table = StandInDataHub(), ("postgres", "crm.public.person")
    datahub.columns[table] = ["ingested"]
    assert send(small, datahub, naming="openlineage", sendSchemas=schemas).errors == ()
    assert (datahub.columns[table] == ["ingested"]) == (schemas == "N")


def test_a_folder_of_the_same_export_keeps_its_symlinks_and_gets_no_engine(small, tmp_path):
    with serving(StandInDataHub()) as server:
        export(small.workspace(), server.url + StandInDataHub.PATH, tmp_path / "out")
    written = "".join(file.read_text() for file in (tmp_path / "out").glob("*.json"))
    assert ('"symlinks"' in written, "processing_engine" in written) == (True, False)


@pytest.mark.parametrize("older", [False, True])
def test_openmetadata_gets_tables_and_columns_under_names_that_it_can_find(small, older):
    catalogue = StandInOpenMetadata(older=older)
    result = send(small, catalogue)
    assert (result.errors, codes_of(result)) == ((), [])
    assert ("crm.public.person.name", "dw.public.sat_person.name") in catalogue.column_edges


def test_local_files_are_left_out_with_a_warning(small):
    source = {"sourceType": "CSV", "fields": [{"name": "id", "hopType": 2}]}
    small.feed("inbox", dvSource=source, physicalFile={"folder": "/in"})
    small.model("vault.hdv", hub_of("hub_both", "crm", "inbox"), hub_of("hub_file", "inbox"))
    result = send(small, catalogue := StandInOpenMetadata())
    assert catalogue.edges == {("crm.public.person", "dw.public.hub_both")}
    assert (result.errors, result.delivered, codes_of(result)) == ((), 1, ["DATASETS_LEFT_OUT"])
    assert "edge: /in." in result.warnings[0].message


def test_a_built_feed_is_bridged_with_its_columns():
    with serving(lambda _: (200, "")) as server:
        workspace = Workspace(Settings(home=str(CITY_BIKES)))
        result = export(workspace, server.url + StandInOpenMetadata.PATH)
    lineage = workspace.lineage()
    [builder] = (job for job in lineage.jobs.values() if job.outputs[0].key.name == "member-plans")
    readers = {
        job.key.name
        for job in lineage.jobs.values()
        if builder.outputs[0].key in {one.key for one in job.inputs}
    }
    sent = [one.json for one in server.sent("POST") if one.json["job"]["name"] in readers]
    assert len(sent) == len(readers) > 0
    for event in sent:
        assert {one["name"] for one in event["inputs"]} >= {"public.member", "public.plan"}
    assert any('"public.plan"' in json.dumps(one["outputs"][0]["outputFacets"]) for one in sent)
    assert "behind: dock-readings, member-plans." in result.receipts[0].warnings[0].message


@pytest.mark.parametrize("older", [False, True])
def test_a_source_that_openmetadata_lacks_is_a_warning(small, older):
    small.feed("cities", "id", table="city")
    small.model("vault.hdv", hub_of("hub_both", "crm", "cities"), hub_of("hub_city", "cities"))
    result = send(small, StandInOpenMetadata("crm.public.city", older=older))
    assert (result.errors, result.delivered) == ((), 1 + older)
    assert codes_of(result) == ["EVENTS_IGNORED"] * older + ["PARTLY_DELIVERED"]
    assert "hub_both" in result.warnings[-1].message
    assert older or "does not know crm.public.city" in result.warnings[-1].message


def test_a_loaded_table_that_openmetadata_lacks_is_a_failure(small):
    [error] = send(small, StandInOpenMetadata("dw.public.sat_person")).errors
    assert "does not know dw.public.sat_person" in error


def test_both_take_pipelines_and_openmetadata_may_lack_their_tables(small):
    copying(small.home, "mail", "SELECT city FROM sat_person", "mailing")
    copying(small.home, "work", "SELECT city FROM mailing", "scratch")
    sheet = transform("save", "JsonOutput", operation_type="writetofile", file={"name": "people"})
    write_pipeline(small.home / "save.hpl", reader("SELECT city FROM mailing"), sheet)
    result = send(small, catalogue := StandInOpenMetadata("dw.public.scratch"))
    assert (result.errors, codes_of(result)) == ((), ["DATASETS_LEFT_OUT", "PARTLY_DELIVERED"])
    assert ("dw.public.sat_person.city", "dw.public.mailing.city") in catalogue.column_edges

    assert send(small, datahub := StandInDataHub(), naming="openlineage").delivered == 5
    assert (("postgres", "dw.mailing"), ("postgres", "dw.scratch")) in datahub.edges
