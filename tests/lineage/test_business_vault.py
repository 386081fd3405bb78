"""Bridges, identity maps, source queries and SCD2 tables against results worked out from the load rules."""

import tomllib

import pytest

from hop_lineage_provider.api import export_lineage
from tests.support.projects import codes_of, edit, inputs_of, sources_of, workspace_of
from tests.support.samples import BRIDGES_AND_MAPS, SMALL_PROJECTS, needs_retail, writable_copy

EXPECTED = tomllib.loads((BRIDGES_AND_MAPS / "expected.toml").read_text(encoding="utf-8"))


def by_table(lineage):
    return {job.outputs[0].key.name: job for job in lineage.jobs.values() if job.identity.layer == "BV"}


def exported(home, folder):
    workspace = workspace_of(home)
    export_lineage(workspace, [str(folder)])
    return by_table(workspace.backend(str(folder)).fetch())


def indirect_sources(job):
    found = {}
    for edge in job.column_edges:
        if not edge.flow.direct:
            source = f"{edge.source.dataset.name}.{edge.source.column}"
            found.setdefault(edge.target_column or "*", set()).add(source)
    return found


def direct_sources(job):
    return [(column, set(sources)) for column, sources in sources_of(job).items()]


def as_sets(texts):
    return {name: set(text.split()) for name, text in texts.items()}


@pytest.fixture(scope="module", params=["models", "export"])
def jobs(request, tmp_path_factory):
    if request.param == "export":
        return exported(BRIDGES_AND_MAPS, tmp_path_factory.mktemp("events"))
    return by_table(workspace_of(BRIDGES_AND_MAPS).lineage())


@pytest.mark.parametrize("table", EXPECTED)
def test_inputs_columns_and_edges(jobs, table):
    job, expected = jobs[table], EXPECTED[table]
    assert job.warnings == ()
    assert inputs_of(job) == sorted(expected["inputs"].split())
    assert direct_sources(job) == list(as_sets(expected["columns"]).items())
    assert indirect_sources(job) == as_sets(expected.get("indirect", {}))
    assert {(one.dataset.name, one.column) for one in job.referenced_columns} == {
        (name, column)
        for name, columns in as_sets(expected.get("referenced", {})).items()
        for column in columns
    }


def test_jobs_are_in_load_order_and_source_queries_and_calendars_have_none():
    assert list(by_table(workspace_of(BRIDGES_AND_MAPS).lineage())) == list(EXPECTED)


def test_types_are_declared_or_inferred(jobs):
    types = {(name, one.name): (one.type, one.size) for name in jobs for one in jobs[name].outputs[0].columns}
    assert types["pet_history", "weight_kg"] == ("Number", "6,2")
    assert types["pet_history", "caption"] == ("String", None)
    assert types["pet_weights", "kilos"] == ("Number", None)
    assert types["paths.bridge_owner_vet", "visits"] == ("Number", None)
    assert types["owner_history", "preferred_bk"] == ("String", "256")


@pytest.fixture
def after_edit(tmp_path):
    home = writable_copy(BRIDGES_AND_MAPS, tmp_path)

    def derive(old, new, file="models/clinic.hbv"):
        edit(home / file, old, new)
        return by_table(workspace_of(home).lineage())

    return derive


def test_a_calendar_filters_on_the_timestamps_of_the_legs_that_it_knows(after_edit):
    job = after_edit(">drop<", ">self<")["owner_history"]
    assert indirect_sources(job)["*"] == {"sat_owner_app.changed_at", "sat_owner_app.email_sent"}


def test_the_maps_own_policy_applies_where_the_table_has_none(after_edit):
    jobs = after_edit("<mapMode>", "<unmappedPolicy>quarantine</unmappedPolicy><mapMode>")
    assert "map_registry.hk_raw" in indirect_sources(jobs["owner_towns"])["*"]


def test_without_ranks_no_flag_or_operation_decides_a_value(after_edit):
    after_edit("<rank>1", "<rank>0")
    assert "email" not in indirect_sources(after_edit("<rank>2", "<rank>0")["owner_history"])


def test_a_cast_sign_inside_a_string_stays(jobs):
    [caption] = (one for one in jobs["pet_history"].outputs[0].columns if one.name == "caption")
    assert "' :> '" in caption.expression


def test_bridges_and_source_queries_read_on_the_data_vaults_connection(after_edit):
    after_edit("{{ ref('lnk_visit') }}", "lnk_visit")
    jobs = after_edit("Warehouse", "Practice", "metadata/business-vault-configuration/history.json")
    for table in ("paths.bridge_owner_vet", "pit_consent"):
        assert jobs[table].outputs[0].key.namespace == "Practice"
        assert {one.key.namespace for one in jobs[table].inputs} == {"Warehouse"}


@pytest.mark.parametrize(
    ("old", "new", "table", "code", "words"),
    [
        ("|| pet_no", "|| pet_name", "pet_tags", "UNKNOWN_COLUMN", "calculation of tag reads pet_name"),
        ("|| pet_no", "|| (pet_no", "pet_tags", "SQL_NOT_PARSED", "calculation of tag"),
        ("|| pet_no", "|| (SELECT MAX(a) FROM b)", "pet_tags", "SQL_NOT_UNDERSTOOD", "the table b"),
        ("FROM sat_owner_app", "FROM (", "pit_consent", "SQL_NOT_PARSED", "source query app_consents"),
        ("AS consent", "AS agreed", "owner_history", "UNKNOWN_COLUMN", "consent"),
        ("<sourceKind>TABLE", "<sourceKind>API", "pet_weights", "NO_SOURCE", "API"),
        (
            "<sourceKind>TABLE",
            "<unpivot>Y</unpivot><sourceKind>TABLE",
            "pet_weights",
            "UNKNOWN_ELEMENT",
            "unpivot",
        ),
        ("<sourceQueryName>weighings", "<sourceQueryName>gone", "pet_weights", "UNKNOWN_TABLE", "gone"),
        ("<identityMapName>map_owner", "<identityMapName>gone", "owner_history", "UNKNOWN_TABLE", "gone"),
        ("CalendarName>owner_sources", "CalendarName>gone", "owner_history", "UNKNOWN_TABLE", "gone"),
        (
            "app</sourceId>\n          <opField>",
            "web</sourceId><opField>",
            "owner_history",
            "NO_SOURCE",
            "web",
        ),
        (
            "<satelliteName>app_consents",
            "<satelliteName>hub_owner",
            "owner_history",
            "NO_SOURCE",
            "last_consent",
        ),
        (">drop<", ">retry<", "owner_history", "UNKNOWN_ELEMENT", "retry"),
        ("AS visits", "AS calls", "paths.bridge_owner_vet", "UNKNOWN_COLUMN", "visits"),
        ("<dvTableName>lnk_same_owner", "<dvTableName>hub_vet", "bridge_duplicates", "NO_SOURCE", "link"),
        ("<mdmIdField>golden_id", "<mdmIdField>gone", "map_owner", "UNKNOWN_COLUMN", "gone"),
        ("<tableType>PIT", "<tableType>TIMELINE", "pit_consent", "UNKNOWN_TYPE", "TIMELINE"),
    ],
)
def test_what_cannot_be_followed_is_a_warning_that_names_it(after_edit, old, new, table, code, words):
    job = after_edit(old, new)[table]
    assert codes_of(job) == [code]
    assert words in job.warnings[0].message


def test_a_table_of_an_unknown_type_reads_its_derivatives(after_edit):
    assert inputs_of(after_edit("<tableType>PIT", "<tableType>TIMELINE")["pit_consent"]) == ["hub_owner"]


@needs_retail
class TestProjectsOfDataHopper:
    def test_bridge(self, tmp_path):
        job = exported(SMALL_PROJECTS / "bridge", tmp_path)["ops_bv.bv_workflow_models"]
        assert job.warnings == ()
        assert direct_sources(job) == [
            ("workflow_execution_hk", {"lnk_load_run_workflow_execution.workflow_execution_hk"}),
            ("model_hk", {"lnk_load_run_model.model_hk"}),
        ]
        assert indirect_sources(job)["*"] >= {f"{link}.load_run_hk" for link in inputs_of(job)}

    def test_identity_map(self, tmp_path):
        jobs = exported(SMALL_PROJECTS / "identity-map", tmp_path)
        assert sorted(jobs) == ["bv_person_bvr", "map_person_bvr"]
        sources, legs = (
            dict(direct_sources(jobs["bv_person_bvr"])),
            ("sat_person_oracle_bvr", "sat_person_kafka_bvr"),
        )
        assert " ".join(sources) == (
            "person_hk email city x_record_source x_load_ts x_from_ts x_to_ts "
            "hk_raw preferred_bk map_rule_version"
        )
        assert sources["email"] == {f"{leg}.email" for leg in legs}
        assert sources["person_hk"] == {"map_person_bvr.hk_durable", *(f"{leg}.person_hk" for leg in legs)}
        # The project's link has only one of the two hash columns that its map names.
        assert [one.missing for one in jobs["map_person_bvr"].warnings] == ["person_hk_dup"]

    def test_calculations(self, tmp_path):
        job = exported(SMALL_PROJECTS / "scd2-calculations", tmp_path)["sat_customer_calc_hub_bv"]
        sources = dict(direct_sources(job))
        assert job.warnings == ()
        assert " ".join(sources) == (
            "customer_hk customer_id name event_date description x_record_source x_load_ts x_from_ts x_to_ts "
            "x_date some_description id_label"
        )
        assert sources["x_date"] == {"sat_customer_calc.event_date"}
        assert indirect_sources(job)["x_date"] == {"sat_customer_calc.deleted_flag"}
        assert sources["id_label"] == {"hub_customer.customer_id", "sat_customer_calc.name"}


def test_a_password_in_a_source_query_or_a_calculation_reaches_no_event(after_edit, tmp_path):
    after_edit("email_sent = 'Y'", "email_sent = dblink_exec('host=h password=OPENSESAME', 'x')")
    after_edit("'P-'", "'password=OPENSESAME'")
    assert (
        "dblink_exec"
        in exported(tmp_path / "bridges-and-maps", tmp_path / "events")["pit_consent"].query.text
    )
    assert not any("OPENSESAME" in file.read_text() for file in (tmp_path / "events").glob("*.json"))
