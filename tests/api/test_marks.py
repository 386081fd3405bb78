"""Marks: where they go, the rules about them, and their way into events and the page."""

import csv
import io
import json
import shutil

import pytest

from hop_lineage_provider.api import (
    HopLineageError,
    Settings,
    Workspace,
    evaluate_view,
    export_lineage,
    find_drift,
    find_marks,
)
from hop_lineage_provider.core.question import Question, TableSeed
from hop_lineage_provider.publishing.folder import read_published
from tests.support.command import hop_lineage, hop_lineage_json
from tests.support.hand_written import COFFEE_ROASTER
from tests.support.projects import SmallProject, business_table, dimension, edit, hub, workspace_of, write
from tests.support.samples import CITY_BIKES, TABLE_TYPES, writable_copy

MARK = "[marks]\nname = 'crm.name'\n"
RULE = MARK + "[[rule]]\nname = 'no names in marts'\nmarks = 'name'\nlayers = 'DM'\n"


def project_with(tmp_path, policy, value="md5(name)"):
    project = SmallProject(tmp_path)
    write(project.home / "lineage-policy.toml", policy)
    project.model(
        "m.hdm", dimension("d_person", f"SELECT city, {value} AS who FROM sat_person", "city", "who")
    )
    return project


def forms(found):
    return {f"{one.dataset.name}.{one.column}": one.clear for one, *_ in found.columns}


def copied(project):
    return str(shutil.copytree(project.home, project.home.parent / "before" / project.home.name))


def broken(drift):
    return [(one.subject, one.severity) for one in drift.changes if one.type == "RULE_BROKEN"]


@pytest.mark.parametrize(
    ("value", "clear"),
    [
        ("upper(name)", True),
        ("md5(name)", False),
        ("md5(name) || left(name, 1)", True),
        ("COUNT(name)", False),
        ("MAX(name)", True),
        ("CASE WHEN name = 'x' THEN 1 END", None),
    ],
)
def test_a_value_is_clear_if_any_path_is(tmp_path, value, clear):
    found = find_marks(project_with(tmp_path, MARK, value).workspace())
    last = {} if clear is None else {"d_person.who": clear}
    assert forms(found) == {"crm.name": True, "sat_person.name": True, **last}
    assert found.warnings == ()


def test_a_hash_stays_masked_although_a_pattern_names_it_and_decrypting_makes_it_clear(tmp_path):
    project = project_with(tmp_path, "[marks]\nname = ['NAME', 'wh?']")
    sql = "SELECT who, pgp_sym_decrypt(who, 'k') AS back FROM d_person"
    project.model("r.hbv", business_table("b", sql))
    found = forms(find_marks(project.workspace()))
    assert (found["d_person.who"], found["b.who"], found["b.back"]) == (False, False, True)


def test_a_mark_on_one_feed_covers_another_feed_of_that_table(tmp_path):
    project = project_with(tmp_path, "[marks]\nname = 'twin.name'")
    project.feed("twin", "id", "name", table="person")
    project.model("t.hdv", hub("hub_twin", feed="twin"))
    assert forms(find_marks(project.workspace()))["sat_person.name"] is True


def test_marks_go_through_pipelines(tmp_path):
    home = writable_copy(COFFEE_ROASTER, tmp_path)
    write(home / "lineage-policy.toml", "[marks]\nemail = 'customers.email'")
    found = forms(find_marks(workspace_of(home), source="models"))
    assert (found["shop.customers.email"], found["dw.dim_customer.email_hash"]) == (True, False)


@pytest.mark.parametrize("naming", ["hop", "openlineage"])
def test_masking_patterns_mark(naming):
    found = find_marks(workspace_of(TABLE_TYPES, naming=naming), ["direct*"], source="models")
    assert {(name.split(".", name.count(".") - 1)[-1], clear) for name, clear in forms(found).items()} >= {
        ("survey_answer.email", True),
        ("sat_answer.email", False),
        ("d_contact.contact", False),
        ("d_respondent.street", True),
        ("d_street.street", False),
    }
    assert {one.mark for one, *_ in found.columns} == {"Direct identifier"}


def test_what_matches_nothing_and_what_was_not_read_are_warnings(tmp_path):
    project = project_with(tmp_path, "[marks]\na = 'nmae'\n[[rule]]\nname = 'r'\nmarks = 'b'\ntables = 'x*'")
    project.group("all", "vault.hdv")
    found = find_marks(project.workspace())
    assert [one.code for one in found.warnings] == ["NO_MATCH"] * 3 + ["FILES_NOT_READ"]
    with pytest.raises(HopLineageError, match=r"no mark c\. Marks: a"):
        find_marks(project.workspace(), ["c"])


def test_the_command(tmp_path):
    options = ("marks", "--project", project_with(tmp_path, RULE, "name").home)
    path = "crm.name > sat_person.name > d_person.who"
    assert f"breaks the rule 'no names in marts': {path}" in hop_lineage(*options).output
    last = list(csv.DictReader(io.StringIO(hop_lineage(*options, "--format", "csv").output)))[-1]
    assert (last["column"], last["clear"], last["path"]) == ("who", "true", path)
    data = hop_lineage_json(*options)
    assert [one["markedBy"] for one in data["columns"]] == ["POLICY", "FLOW", "FLOW"]
    assert data["complete"]


def test_reports_that_show_a_mark_are_listed(tmp_path):
    home = writable_copy(CITY_BIKES, tmp_path)
    write(home / "lineage-policy.toml", "[marks]\nm = 'f_station_days.minutes_empty'")
    [use] = find_marks(workspace_of(home), source="models").columns
    assert "measure" in {item.kind for item in use.reports}


@pytest.mark.parametrize("baseline", ["project", "export", "export without marks"])
def test_a_new_violation_blocks_and_can_be_accepted(tmp_path, baseline):
    project = project_with(tmp_path, "" if "without" in baseline else RULE)
    before = copied(project) if baseline == "project" else str(tmp_path / "out")
    export_lineage(project.workspace(), [str(tmp_path / "out")])
    project_with(tmp_path, RULE, "lower(name)")
    drift = find_drift(project.workspace(), before)
    assert broken(drift) == [("d_person.who", "BLOCKING")]
    assert "crm.name > sat_person.name > d_person.who" in " ".join(drift.error().message.split())
    accept = "[[accept]]\ntype = 'RULE_BROKEN'\ntable = 'd_person'\ncolumn = 'who'\nreason = 'Members agreed'"
    write(project.home / "lineage-accepted.toml", accept)
    assert broken(find_drift(project.workspace(), before)) == [("d_person.who", "WARNING")]


@pytest.mark.parametrize("rename", [("city", "city"), ("who", "person"), ("d_person", "d_people")])
def test_a_violation_of_the_baseline_is_not_new_even_under_a_new_rule_or_name(tmp_path, rename):
    project = project_with(tmp_path, "", "name")
    before, file = copied(project), project.home / "models/m.hdm"
    write(project.home / "lineage-policy.toml", RULE)
    file.write_text(file.read_text().replace(*rename))
    assert broken(find_drift(project.workspace(), before)) == []


@pytest.mark.parametrize(
    ("more", "value", "blocks"),
    [
        ("", "md5(name)", False),
        ("allow_masked = false", "md5(name)", True),
        ("except = 'who'", "name", False),
    ],
)
def test_a_rules_options(tmp_path, more, value, blocks):
    before = copied(project_with(tmp_path, "", "1"))
    assert bool(broken(find_drift(project_with(tmp_path, RULE + more, value).workspace(), before))) == blocks


def test_taking_a_masking_pattern_away_blocks(tmp_path):
    home = writable_copy(TABLE_TYPES, tmp_path)
    write(home / "lineage-policy.toml", "[[rule]]\nname = 'r'\nmarks = 'Direct identifier'\nlayers = 'DM'")
    edit(home / "models/reports/survey.hsm", "<patternName>email</patternName>", "")
    assert broken(find_drift(workspace_of(home), str(TABLE_TYPES))) == [("d_contact.contact", "BLOCKING")]


def tags_in(folder):
    events = (json.loads(file.read_text()) for file in folder.rglob("*.json"))
    datasets = (one for event in events for one in (*event.get("inputs", ()), *event.get("outputs", ())))
    return {one["name"]: one["facets"]["tags"]["tags"] for one in datasets if "tags" in one["facets"]}


def test_marks_and_catalog_tags_are_exported_and_read_back(tmp_path):
    project = project_with(tmp_path, MARK)
    project.feed("crm", "id", "name", "city", table="person", tags=["Gold", 7])
    write(project.home / "catalog-data/hop/small/dimensional/m/d_person.json", {"tags": ["DM DIMENSION"]})
    workspace = project.workspace(published=str(tmp_path / "page"))
    export_lineage(workspace, [str(tmp_path / "out")])
    assert tags_in(tmp_path / "out") == {
        "crm": [
            {"key": "Gold", "value": "true", "source": "HOP_CATALOG"},
            {"key": "name", "value": "clear", "source": "HOP_LINEAGE_POLICY", "field": "name"},
        ],
        "sat_person": [{"key": "name", "value": "clear", "source": "HOP_LINEAGE", "field": "name"}],
        "d_person": [
            {"key": "DM DIMENSION", "value": "true", "source": "HOP_CATALOG"},
            {"key": "name", "value": "masked", "source": "HOP_LINEAGE", "field": "who"},
        ],
    }
    assert forms(find_marks(Workspace(Settings()), source=str(tmp_path / "out"))) == forms(
        find_marks(workspace)
    )
    assert read_published(workspace).lineage.datasets == workspace.lineage().datasets


def test_without_marks_or_tags_there_is_no_facet(tmp_path):
    export_lineage(project_with(tmp_path, "").workspace(), [str(tmp_path / "out")])
    assert tags_in(tmp_path / "out") == {}


def test_a_group_has_the_marks_that_come_from_another(tmp_path):
    project = project_with(tmp_path, "[marks]\nname = ['crm.name', 'who']")
    project.model("r.hbv", business_table("b", "SELECT who FROM d_person"))
    project.group("first", "vault.hdv", "m.hdm")
    project.group("second", "r.hbv")
    assert forms(find_marks(project.workspace(group="second"))) == {"d_person.who": False, "b.who": False}


def test_a_broken_policy_stops_marks_and_the_gate_but_not_a_view(tmp_path):
    workspace = project_with(tmp_path, "[mraks]").workspace()
    view = evaluate_view(workspace, Question(TableSeed("d_person")))
    assert [one.code for one in view.warnings] == ["POLICY_NOT_READ"]
    for ask in (find_marks, lambda one: find_drift(one, "models")):
        with pytest.raises(HopLineageError, match="unknown key 'mraks'"):
            ask(workspace)


def test_impact_takes_several_names_and_patterns(tmp_path):
    options = ("--project", project_with(tmp_path, "").home)
    single = hop_lineage_json("impact", "crm.name", *options)
    assert hop_lineage_json("impact", "crm.na*", *options)["impacts"] == [single]
    several = hop_lineage_json("impact", "crm.name", "*.NAME", "hub_*", *options)["impacts"]
    starts = [(one["start"]["dataset"], one["start"]["column"]) for one in several]
    assert sorted(starts, key=str) == [("crm", "name"), ("hub_person", None), ("sat_person", "name")]
    assert (
        "Tables affected by any of these: 2."
        in hop_lineage("impact", "crm.name", "crm.city", *options).output
    )
    assert (
        "\ncrm,name,DW,d_person,who," in hop_lineage("impact", "c*.name", *options, "--format", "csv").output
    )
    assert "SEED_NOT_FOUND" in hop_lineage("impact", "*.nothing", *options, status=1).output
