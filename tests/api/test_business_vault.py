"""Bridges, identity maps and calculations in the answers: impact, drift and load times."""

import pytest

from hop_lineage_provider.api import export_lineage, find_drift
from hop_lineage_provider.api.freshness import tables_feeding
from tests.support.clinic import clinic_history
from tests.support.command import hop_lineage, hop_lineage_json
from tests.support.projects import edit, workspace_of, write, xml
from tests.support.samples import BRIDGES_AND_MAPS, writable_copy

PROJECT = ("--project", BRIDGES_AND_MAPS)


@pytest.fixture
def clinic(tmp_path):
    return writable_copy(BRIDGES_AND_MAPS, tmp_path)


@pytest.fixture
def ops(tmp_path):
    return clinic_history(tmp_path)


@pytest.mark.parametrize(
    ("column", "table"),
    [
        ("owner-merges.golden_id", "d_owner"),
        ("visits.vet_no", "b_owner_vet"),
        ("sat_pet.chip", "pet_history"),
        ("lnk_visit.load_ts", "paths.bridge_owner_vet"),
    ],
)
def test_impact_passes_through_them_and_counts_what_is_only_named(column, table):
    assert table in {one["dataset"] for one in hop_lineage_json("impact", column, *PROJECT)["affected"]}


@pytest.fixture(scope="module")
def baseline(tmp_path_factory):
    folder = str(tmp_path_factory.mktemp("baseline"))
    export_lineage(workspace_of(BRIDGES_AND_MAPS), [folder])
    return folder


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("UPPER(species)", "upper( species )", set()),
        ("'P-'", "'Q-'", {"WARNING MAPPING_CHANGED pet_tags.tag"}),
        ("<rank>1", "<rank>3", {"WARNING MAPPING_CHANGED owner_history.email"}),
        (">drop<", ">self<", {"WARNING MAPPING_CHANGED owner_history"}),
        (
            "= 'Y'</sql",
            "= 'N'</sql",
            {"WARNING SQL_CHANGED owner_history", "WARNING SQL_CHANGED pit_consent"},
        ),
        ("<weightField>share</weightField>", "", {"WARNING FIELD_REMOVED bridge_duplicates.share"}),
    ],
)
def test_drift(clinic, baseline, old, new, expected):
    edit(clinic / "models/clinic.hbv", old, new)
    changes = find_drift(workspace_of(clinic), baseline).changes
    assert {f"{one.severity} {one.type} {one.subject}" for one in changes} == expected


def test_removing_a_column_that_only_a_calculation_sees_is_blocking(clinic, baseline):
    edit(clinic / "models/clinic.hdv", "<name>deceased</name>", "<name>species</name>")
    changes = find_drift(workspace_of(clinic), baseline).changes
    [removed] = (one for one in changes if one.subject == "sat_pet.deceased")
    assert removed.severity == "BLOCKING"
    assert any("pet_history" in consumer for consumer in removed.consumers)


def loads_of(ops, *arguments, status):
    found = hop_lineage_json("ops", "slow", *PROJECT, "--ops-url", ops.url, *arguments, status=status)
    return {(one["layer"], one["table"]): (one["lastMs"], one["slow"]) for one in found["loads"]}


def test_a_slow_bridge_is_told_from_its_dimensional_namesake(ops):
    loads = loads_of(ops, status=1)
    assert loads["BV", "bridge_owner_vet"] == (60_000, True)
    assert loads["DM", "bridge_owner_vet"] == loads["BV", "map_owner"] == (10_000, False)


def test_a_pipeline_outside_a_batch_counts_for_its_table(ops):
    stored = "owner_history-owner_history-partitions"
    ops.sql(
        f"UPDATE load_pipeline_metric SET pipeline_name = 'bv-scd2-{stored}', element_name = '{stored}' "
        "WHERE element_type = 'scd2'"
    )
    assert loads_of(ops, status=1)["BV", "owner_history"] == (10_000, False)


def test_the_wave_report_lists_them(ops):
    report = hop_lineage("ops", "report", *PROJECT, "--ops-url", ops.url, "--format", "markdown").stdout
    assert "identity-map" in report
    assert "bridge" in report


@pytest.mark.parametrize(
    ("seed", "unmeasurable"),
    [("pet_history", ["pet_history"]), ("owner_towns", ["map_registry"]), ("vet_mailing", [])],
)
def test_nobody_waits_for_a_row_of_a_partitioned_table_or_an_external_map(clinic, seed, unmeasurable):
    view = {"modelLayer": "BV", "modelName": "clinic", "logicalTable": seed}
    write(clinic / "views/awaited.hlv", xml("hop-lineage-view", view))
    awaited, _ = tables_feeding(workspace_of(clinic), "awaited")
    assert [table.name for table in awaited.unmeasurable] == unmeasurable
