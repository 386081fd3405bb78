"""Unknown elements outside tables, and the doubts that must not arise."""

import pytest

from hop_lineage_provider.api import find_impact
from hop_lineage_provider.lineage.sql import scope
from tests.support.projects import SmallProject, business_table, codes_of, dimension, write, xml

VIEW = dimension("d", "SELECT city FROM sat_person", "city")


@pytest.fixture
def project(tmp_path):
    return SmallProject(tmp_path)


def doubts(project):
    return codes_of(find_impact(project.workspace(), "sat_person.city"))


@pytest.mark.parametrize(
    "content",
    [
        {"tables": {"view": VIEW}},
        {"aggregates": {"aggregate": VIEW}},
        {"tables": {"table": VIEW}, "audit_columns": {"column": {"name": "q"}}},
    ],
)
def test_an_unknown_list_in_a_model(project, content):
    model = {"configuration": {"targetDatabase": "DW"}, **content}
    write(project.home / "models/m.hdm", xml("dimensional-model", model))
    assert doubts(project) == ["UNKNOWN_ELEMENT"]


@pytest.mark.parametrize(
    ("tags", "codes"), [({}, []), ({"filters": {"filter": {"fieldName": "city"}}}, ["UNKNOWN_ELEMENT"])]
)
def test_an_unknown_part_of_a_saved_selection(project, tags, codes):
    project.model("m.hdm", VIEW)
    entity = {"name": "d", "role": "FACT", "attributes": {"attribute": {"name": "city"}}}
    rows = {"row": {"fieldName": "city", "header": "City", "aggregation": "COUNT"}}
    model = {
        "dimensionalModelFilename": "m.hdm",
        "entities": {"entity": entity},
        "selections": {"selection": {"name": "report", "entityName": "d", "rows": rows, **tags}},
    }
    write(project.home / "models/s.hsl", xml("semantic-model", model))
    assert doubts(project) == codes


@pytest.mark.parametrize(
    ("tags", "codes"),
    [
        ({"everyNthDay": "7", "firstSnapshot": "2020-01-01", "timing": {"unit": "DAY"}}, []),
        ({"currentFlagField": "is_current"}, ["UNKNOWN_ELEMENT"]),
        ({"extras": {"extra": {"name": "q"}}}, ["UNKNOWN_ELEMENT"]),
    ],
)
def test_a_pit_table_doubts_only_what_names_a_column(project, tags, codes):
    parts = [("hub_person", "HUB"), ("sat_person", "SATELLITE")]
    listed = {"derivative": [{"dvTableName": name, "dvTableType": kind} for name, kind in parts]}
    project.model("r.hbv", {"name": "pit", "tableType": "PIT", "derivatives": listed, **tags})
    assert codes_of(project.job("pit")) == codes


def test_a_query_that_is_refused_at_a_limit_has_one_warning(project, monkeypatch):
    monkeypatch.setattr(scope, "MAX_STEPS", 1)
    project.model("r.hbv", business_table("b", "SELECT city FROM sat_person"))
    assert codes_of(project.job("b")) == ["SQL_NOT_PARSED"]


def test_a_star_in_a_branch_that_is_not_taken_names_no_column(project):
    sql = "SELECT {% if var('WIDE', false) %}*{% else %}name{% endif %} FROM sat_person"
    project.model("r.hbv", business_table("b", sql))
    assert "city" not in [one.column for one in project.job("b").referenced_columns]
