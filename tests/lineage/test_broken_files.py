"""One broken file among many stops an export and a comparison, but no question."""

import pytest
from fastapi.testclient import TestClient

from hop_lineage_provider.api import check_seeds, find_impact, trace_column
from hop_lineage_provider.api.settings import Settings
from hop_lineage_provider.core.errors import BrokenFilesError, InputError
from hop_lineage_provider.web.local import local_app
from tests.support.command import hop_lineage
from tests.support.projects import (
    SmallProject,
    business_table,
    codes_of,
    dimension,
    edit,
    workspace_of,
    write,
)
from tests.support.samples import CITY_BIKES


@pytest.fixture
def project(tmp_path):
    return SmallProject(tmp_path)


@pytest.fixture
def damaged(bikes):
    edit(bikes / "models/revenue.hdm", "</tables>", "")
    return bikes


@pytest.mark.parametrize(
    "command",
    [
        ("view", "f_trips-upstream", "--from", "models", "--no-ops"),
        ("check", "f_trips-upstream", "--from", "models"),
        ("impact", "hub_station"),
        ("search", "station"),
    ],
    ids=lambda command: command[0],
)
def test_a_question_answers_and_names_the_file(damaged, command):
    output = hop_lineage(*command, "--project", damaged).output
    assert "MODEL_NOT_READ" in output
    assert "models/revenue.hdm, line" in output


def test_export_and_diff_fail(damaged, tmp_path):
    export = hop_lineage("export", "--project", damaged, "--no-ops", "--to", tmp_path / "out", status=2)
    assert ("BAD_XML" in export.output, (tmp_path / "out").exists()) == (True, False)
    assert "BAD_XML" in hop_lineage("diff", CITY_BIKES, "--project", damaged, status=2).output
    assert "BAD_XML" in hop_lineage("diff", damaged, "--project", CITY_BIKES, status=2).output


def test_a_seed_that_may_be_in_the_broken_file_is_not_called_missing(bikes):
    edit(bikes / "models/trips.hdm", "</tables>", "")
    with pytest.raises(InputError, match=r"BAD_XML.*trips\.hdm"):
        check_seeds(workspace_of(bikes), ["f_trips-upstream"], "models")
    with pytest.raises(InputError, match=r"BAD_XML.*trips\.hdm"):
        find_impact(workspace_of(bikes), "f_trips")


def test_a_broken_model_that_others_point_to(project):
    project.model("rules.hbv", business_table("b", "SELECT id FROM {{ ref('vault', 'hub_person') }}"))
    write(project.home / "models/vault.hdv", "<data-vault-model>")
    codes = codes_of(trace_column(project.workspace(), "b.id").path)
    assert {"MODEL_NOT_FOUND", "MODEL_NOT_READ"} <= set(codes)


def test_one_run_lists_all_broken_models_and_records(project):
    project.model("mart.hdm", dimension("d", "SELECT 1 AS id", "id"))
    broken = [write(project.home / "models" / name, "<a>") for name in ("vault.hdv", "b.hbv", "c.hsm")]
    broken += [write(project.feed(name), "{") for name in ("crm", "erp")]
    with pytest.raises(BrokenFilesError) as raised:
        project.workspace().lineage()
    assert sorted(error.file for error in raised.value.errors) == sorted(map(str, broken))


def test_a_broken_record_stops_no_question(project):
    write(project.feed("crm"), "{")
    path = trace_column(project.workspace(), "sat_person.city").path
    assert codes_of(path) == ["MISSING_CATALOG_RECORD", "RECORD_NOT_READ"]
    with pytest.raises(InputError, match=r"crm\.json"):
        project.workspace().lineage()


@pytest.mark.parametrize("content", [{}, {"type": "DV_SOURCE", "dvSource": {"sourceType": "CSV"}}])
def test_a_record_that_does_not_say_where_the_rows_are(project, content):
    write(project.feed("crm"), content)
    [warning] = project.job("sat_person").warnings
    assert (warning.code, "sources/crm.json" in warning.message) == ("MISSING_CATALOG_RECORD", True)


@pytest.mark.parametrize(("stated", "read_as"), [("5.0", "Integer"), ("null", None)])
def test_a_field_whose_type_is_odd(project, stated, read_as):
    edit(project.feed("crm", "id"), '"hopType": 2', f'"hopType": {stated}')
    job = project.job("hub_person")
    [warning] = job.warnings
    assert (warning.code, "sources/crm.json" in warning.message) == ("BAD_CATALOG_RECORD", True)
    assert job.inputs[0].columns[0].type == read_as


def test_the_pages_list_and_search_answer(damaged):
    client = TestClient(
        local_app(Settings(home=str(damaged)), 0, load_times=False), base_url="http://127.0.0.1/api/"
    )
    for reply in (client.get("tables"), client.get("search", params={"q": "trips"})):
        assert "f_trips" in reply.raise_for_status().text
        assert "MODEL_NOT_READ" in reply.text
