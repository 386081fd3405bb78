"""Every table type against results that were worked out from the load rules alone."""

import json
from functools import cache

import pytest

from hop_lineage_provider.workspace.settings import Settings
from hop_lineage_provider.workspace.workspace import Workspace
from tests.support.samples import CITY_BIKES, TABLE_TYPES

EXPECTED = json.loads((TABLE_TYPES / "expected.json").read_text(encoding="utf-8"))

each_group = pytest.mark.parametrize("group", EXPECTED)
each_table = pytest.mark.parametrize(
    ("group", "name"), [(group, name) for group, jobs in EXPECTED.items() for name in jobs]
)


@cache
def lineage_of(group):
    return Workspace(Settings(home=str(TABLE_TYPES), group=group)).lineage()


def jobs_of(group):
    return {key.name: job for key, job in lineage_of(group).jobs.items()}


def direct_sources(job):
    sources = {column.name: set() for column in job.outputs[0].columns}
    for edge in job.column_edges:
        if edge.flow.direct:
            sources[edge.target_column].add(f"{edge.source.dataset.name}.{edge.source.column}")
    return {column: sorted(found) for column, found in sources.items()}


@each_group
def test_every_loaded_table_has_a_job_and_no_pointer_has(group):
    assert sorted(key.name for key in lineage_of(group).jobs) == sorted(EXPECTED[group])


@each_table
def test_output_and_its_columns_in_order(group, name):
    (output,) = jobs_of(group)[name].outputs
    expected = EXPECTED[group][name]
    assert output.key.name == expected["output"]
    assert [column.name for column in output.columns] == list(expected["columns"])


@each_table
def test_inputs(group, name):
    inputs = jobs_of(group)[name].inputs
    assert sorted(read.key.name for read in inputs) == EXPECTED[group][name]["inputs"]


@each_table
def test_direct_sources_of_each_column(group, name):
    assert direct_sources(jobs_of(group)[name]) == EXPECTED[group][name]["columns"]


@each_group
def test_every_column_edge_starts_at_a_listed_column_of_an_input(group):
    for job in jobs_of(group).values():
        listed = {(read.key, column.name) for read in job.inputs for column in read.columns}
        assert {edge.source for edge in job.column_edges} <= listed, job.key.name


def test_a_table_is_read_under_the_identity_that_its_own_job_gives_it():
    """Also from a model on another connection, and from the other group."""
    jobs = [job for group in EXPECTED for job in jobs_of(group).values()]
    written = {output.key.name: output.key for job in jobs for output in job.outputs}
    for job in jobs:
        for read in job.inputs:
            assert read.key == written.get(read.key.name, read.key), job.key.name


@pytest.mark.parametrize(
    ("name", "connection"),
    [
        ("dv/vault/hub_patron", "Raw"),
        ("dv/audit/hub_auditor", "Raw"),
        ("bv/history/patron_history", "History"),
        ("dm/dimensions/dim_patron", "Marts"),
    ],
)
def test_a_table_is_on_the_target_connection_of_its_model(name, connection):
    (output,) = jobs_of("library")[name].outputs
    assert (output.key.namespace, output.location.connection_name) == (connection, connection)


@pytest.mark.parametrize(
    ("name", "aliases"),
    [
        ("dv/vault/hub_branch", {("vault", "hub_lending_branch"), ("vault", "hub_return_branch")}),
        ("dv/vault/lnk_shelf_branch", {("audit", "lnk_shelf_branch")}),
        ("dm/dimensions/d_date", {("facts", "d_loan_date"), ("facts", "d_due_date")}),
    ],
)
def test_a_pointer_is_recorded_on_the_real_table(name, aliases):
    assert {(alias.model_name, alias.logical_name) for alias in jobs_of("library")[name].aliases} == aliases


def test_tables_that_hop_does_not_generate_a_load_for_say_so():
    modes = {name: job.identity.integration_mode for name, job in jobs_of("library").items() if job.identity}
    assert {name: mode for name, mode in modes.items() if mode not in (None, "HOP_MANAGED")} == {
        "dv/vault/hub_supplier": "EXTERNAL_READ",
        "dv/vault/sat_supplier": "EXTERNAL_READ",
        "dv/vault/hub_genre": "CUSTOM_PIPELINES",
    }


def test_only_pipelines_and_undeclared_tables_leave_a_doubt():
    warnings = [warning for group in EXPECTED for warning in lineage_of(group).all_warnings()]
    assert sorted((warning.code, warning.file, warning.table) for warning in warnings) == [
        ("CALL_NOT_FOLLOWED", "models/vault.hdv", "hub_title"),
        ("OPAQUE_PIPELINE", "models/dimensions.hdm", "dim_author"),
        ("OPAQUE_PIPELINE", "models/vault.hdv", "hub_genre"),
        ("UNKNOWN_TABLE", "models/dimensions.hdm", "dim_budget"),
        ("UNKNOWN_TABLE", "models/rules.hbv", "account_fines"),
    ]


@pytest.mark.parametrize("environment", [(), ("environments/dev.json",), ("environments/prod.json",)])
def test_the_city_bikes_sample_leaves_no_doubt(environment):
    lineage = Workspace(Settings(home=str(CITY_BIKES), environment_files=environment)).lineage()
    assert lineage.all_warnings() == ()
    assert sum(not key.name.startswith("source/") for key in lineage.jobs) == 30
