"""What masking hides from an answer, and what it must not."""

import shutil

import pytest

from hop_lineage_provider.api import find_drift, find_impact
from hop_lineage_provider.events.reading import read_job
from tests.support.projects import SmallProject, business_table, edit


def changes(tmp_path, value, old, new):
    project = SmallProject(tmp_path)
    sql = f"SELECT {value} AS x FROM (SELECT city AS token FROM sat_person) s"
    project.model("r.hbv", business_table("b", sql))
    before = shutil.copytree(project.home, tmp_path / "before" / project.home.name)
    edit(project.home / "models/r.hbv", old, new)
    return find_drift(project.workspace(), str(before)).changes


def test_a_constant_that_a_column_is_compared_with_is_shown(tmp_path):
    found = changes(tmp_path, "CASE WHEN token = 'visa' THEN 1 END", "visa", "amex")
    assert ["amex" in one.new for one in found if one.type == "SQL_CHANGED"] == [True]


@pytest.mark.parametrize("key", ["'hush1'", "'{{ var('SALT', 'hush1') }}'"])
def test_a_changed_secret_is_a_change_that_shows_nothing(tmp_path, key):
    [change] = changes(tmp_path, f"pgp_sym_decrypt(token, {key})", "hush1", "hush2")
    assert (change.type, change.old, change.new) == ("SQL_CHANGED", None, None)
    assert change.message == "has a different secret in its SQL"


def test_a_new_layout_around_the_same_secret_is_no_change(tmp_path):
    assert changes(tmp_path, "pgp_sym_decrypt(token, 'hush')", "SELECT pgp", "select   pgp") == ()


def test_a_login_in_another_producers_namespace_is_masked():
    named = {"namespace": "postgres://me:hush@db:5432", "name": "t"}
    job = read_job({"job": named, "inputs": [named]})
    assert job.inputs[0].key.namespace == job.key.namespace == "postgres://***@db:5432"


@pytest.mark.parametrize(("selected", "breaks"), [("*", False), ("*, city AS town", True)])
def test_a_bridge_fails_only_without_the_columns_that_it_names(tmp_path, selected, breaks):
    project = SmallProject(tmp_path)
    hub = {"derivative": {"dvTableName": "hub_person", "dvTableType": "HUB"}}
    sql = f"SELECT {selected} FROM sat_person"
    project.model("r.hbv", {"name": "bridged", "tableType": "BRIDGE", "derivatives": hub, "sqlQuery": sql})
    assert ("bridged" in repr(find_impact(project.workspace(), "sat_person.city"))) is breaks
