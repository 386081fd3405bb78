"""`diff` as a pull request's gate: what corrupts a warehouse, what changes meaning, and the report."""

import re
import shutil

import pytest

from hop_lineage_provider.api import export_lineage, find_drift
from hop_lineage_provider.graph.drift.sql_diff import sql_diff
from hop_lineage_provider.render.drift import drift_markdown, drift_text
from tests.support.command import hop_lineage
from tests.support.hand_written import chain
from tests.support.pipelines import run, transform, workflow, write_pipeline
from tests.support.projects import SmallProject, dimension, edit, hub, satellite, workspace_of, write
from tests.support.samples import CITY_BIKES, RETAIL, ROOT, needs_retail, writable_copy

HASHING = {
    "hashAlgorithm": "MD5",
    "hashContentCasing": "UPPER",
    "businessKeyDelimiter": "||",
    "trimBusinessKeys": True,
    "nullPlaceholder": "^^",
}


def configure(project, **changed):
    project.metadata("data-vault-configuration", "raw", {"targetDatabase": "DW", **HASHING, **changed})


def vault(project, keys=("id", "name"), hubs=("hub_person", "hub_city"), field="city", **city):
    rows = [{"name": key, "recordSourceName": "crm"} for key in keys]
    attribute = {"name": "city", "length": 40, **city}
    project.model(
        "vault.hdv",
        hub("hub_person", businessKeys=rows, hashKeyFieldName="person_hk"),
        hub("hub_city", businessKeys={"name": "city", "sourceFieldName": field}),
        {
            "name": "lives",
            "tableType": "LINK",
            "hubNames": list(hubs),
            "linkHubSources": {"linkHubSource": {"source": "crm"}},
        },
        {**satellite("sat_person", "hub_person"), "attributes": attribute},
        configurationName="raw",
    )


def mart(project, sql="SELECT person_hk, city FROM sat_person", **tags):
    project.model("mart.hdm", dimension("d_person", sql, "person_hk", "city", **tags))


@pytest.fixture
def project(tmp_path):
    project = SmallProject(tmp_path / "new")
    configure(project)
    vault(project)
    mart(project)
    return project


@pytest.fixture
def old(project, tmp_path):
    return shutil.copytree(project.home, tmp_path / "old" / "small")


def causes(drift):
    return [f"{one.severity} {one.id}" for one in drift.changes if not one.cause]


def since(old, project, **how):
    return find_drift(project.workspace(), str(old), **how)


EDITS = [
    *(
        (configure, {key: value}, f"BLOCKING HASHING_CHANGED raw.{key}")
        for key, value in zip(HASHING, ("SHA256", "LOWER", "", False, "?"), strict=True)
    ),
    (vault, {"keys": ("name", "id")}, "BLOCKING KEY_CHANGED hub_person"),
    (vault, {"keys": ("id",)}, "BLOCKING KEY_CHANGED hub_person"),
    (vault, {"hubs": ("hub_city", "hub_person")}, "BLOCKING KEY_CHANGED lives"),
    (vault, {"field": "name"}, "BLOCKING KEY_CHANGED hub_city"),
    (mart, {"sql": "SELECT person_hk, Town city FROM sat_person"}, "BLOCKING FIELD_MISSING d_person.Town"),
    (vault, {"includeInChangeDataCapture": "N"}, "WARNING CHANGE_DETECTION_CHANGED sat_person.city"),
    (vault, {"length": 4}, "WARNING TYPE_CHANGED sat_person.city"),
    (mart, {"scdType": "TYPE2"}, "WARNING HISTORY_CHANGED d_person.city"),
]


@pytest.mark.parametrize(("rewrite", "how", "expected"), EDITS)
def test_one_edit_is_one_cause_against_a_project_and_an_export(
    project, old, tmp_path, rewrite, how, expected
):
    export_lineage(project.workspace(), [str(tmp_path / "export")])
    rewrite(project, **how)
    for baseline in (old, tmp_path / "export"):
        drift = since(baseline, project)
        assert (causes(drift), drift.not_compared) == ([expected], ())
        assert drift_text(drift).count("[[accept]]") == expected.startswith("BLOCKING")
        assert max(map(len, drift_text(drift).splitlines())) <= 100


def test_only_a_real_reason_accepts_a_key_and_with_it_those_that_follow(project, old):
    vault(project, keys=("name", "id"))
    report = drift_text(since(old, project))
    entry = report[report.index("[[accept]]") :]
    for refused in (entry, entry.partition("reason")[0], entry.replace("why it is safe", " ")):
        write(project.home / "lineage-accepted.toml", refused)
        assert len(since(old, project).blocking) == 3
    write(project.home / "lineage-accepted.toml", entry.replace("why it is safe", "Reloaded on Sunday"))
    assert since(old, project, fail_on="info").error() is None


def test_a_narrower_type_says_so_and_a_wider_one_does_not(project, old):
    for length, narrower in ((4, True), (400, False)):
        vault(project, length=length)
        assert ("narrower" in since(old, project).changes[0].message) is narrower


def test_a_salt_is_compared_but_never_shown(project, old, tmp_path):
    configure(project, hashContentPrefix="pepper")
    export_lineage(project.workspace(), [str(tmp_path / "export")])
    drift = since(old, project)
    assert causes(drift) == ["BLOCKING HASHING_CHANGED raw.hashContentPrefix"]
    assert "pepper" not in str(drift) + "".join(file.read_text() for file in (tmp_path / "export").iterdir())


def test_a_released_export_shows_the_algorithm_and_says_what_it_cannot(tmp_path):
    project = SmallProject(tmp_path)
    project.model("vault.hdv", hub("hub_person"), configuration={"hashAlgorithm": "SHA1"})
    drift = since(ROOT / "tests/stored/export-1", project)
    assert "BLOCKING HASHING_CHANGED vault.hashAlgorithm" in causes(drift)
    assert "does not record them" in drift_markdown(drift)


def test_the_policy_file_and_the_option_decide_what_fails(project, old):
    vault(project, length=4)
    hop_lineage("diff", old, project.home)
    hop_lineage("diff", old, project.home, "--fail-on", "warning", status=1)
    write(project.home / "lineage-policy.toml", '[severity]\nTYPE_CHANGED = "blocking"')
    assert "BLOCKING  TYPE_CHANGED" in hop_lineage("diff", old, project.home, status=1).stdout
    write(project.home / "lineage-policy.toml", 'fail_on = "warning"\n[severity]\nKEY_CHANGED = "info"')
    hop_lineage("diff", old, project.home, status=1)
    hop_lineage("diff", old, project.home, "--fail-on", "never")
    vault(project, hubs=("hub_city", "hub_person"))
    assert causes(since(old, project)) == ["INFO KEY_CHANGED lives"]


def test_a_group_that_loads_a_reader_first_is_reported_once(project, tmp_path):
    project.model("top.hdm", dimension("d_top", "SELECT city FROM d_person", "city"))
    project.group("nightly", "vault.hdv", "mart.hdm", "top.hdm")
    old = shutil.copytree(project.home, tmp_path / "old")
    project.group("nightly", "top.hdm", "mart.hdm", "vault.hdv")
    assert causes(since(old, project)) == ["WARNING LOADED_TOO_EARLY d_top"]
    assert since(project.home, project).changes == ()
    report = hop_lineage("doctor", "--project", project.home, "--no-ops", "--from", "models").stdout
    assert "d_top is loaded by the group nightly before d_person" in report


def test_a_workflow_that_runs_a_reader_first_is_reported(tmp_path):
    home = chain(tmp_path)
    stage, report = (run(f"{name}.hpl", name) for name in ("stage", "report"))
    workflow(home / "all.hwf", stage, report)
    old = shutil.copytree(home, tmp_path / "old" / home.name)
    workflow(home / "all.hwf", report, stage)
    drift = find_drift(workspace_of(home), str(old))
    assert (causes(drift), drift.not_compared) == (["WARNING LOADED_TOO_EARLY pipeline/report"], ())
    workflow(home / "all.hwf", report, stage, hops=["Start report", "Start stage"])
    assert causes(find_drift(workspace_of(home), str(old))) == []


def test_a_field_that_a_later_transform_still_needs_blocks(tmp_path):
    home = chain(tmp_path)
    query = transform("in", "TableInput", connection="DW", sql="SELECT id, name FROM raw")
    write_pipeline(
        home / "cut.hpl",
        query,
        transform("pick", "SelectValues", fields={"field": [{"name": "id"}, {"name": "name"}]}),
        transform("out", "TableOutput", connection="DW", table="cut"),
    )
    old = shutil.copytree(home, tmp_path / "old" / home.name)
    edit(home / "cut.hpl", "id, name FROM", "id FROM")
    assert "BLOCKING FIELD_MISSING pipeline/cut.name" in causes(find_drift(workspace_of(home), str(old)))


def test_changed_files_that_were_not_compared_are_listed_but_reformatted_ones_are_not(project, tmp_path):
    project.group("nightly", "vault.hdv")
    old = shutil.copytree(project.home, tmp_path / "old")
    edit(project.home / "models/vault.hdv", "<tableType>", "\n  <xloc>3</xloc><tableType>")
    edit(project.home / "metadata/rdbms/DW.json", ", ", ",\n")
    assert drift_text(since(old, project)) == "The lineage has not changed.\n"
    mart(project, scdType="TYPE2")
    project.connection("DW", hostname="other")
    listed = [note.split()[0] for note in since(old, project).not_compared]
    assert listed == ["metadata/rdbms/DW.json", "models/mart.hdm"]


def test_doctor_says_a_shared_cause_once(project):
    project.model("mart.hdm", *(dimension(f"d{n}", "SELECT id FROM gone", "id") for n in range(9)))
    report = hop_lineage("doctor", "--project", project.home, "--no-ops", "--from", "models").stdout
    assert "UNKNOWN_TABLE: 9 times.\n    d0, d1, d2 and 6 more: it reads gone" in report


@pytest.mark.parametrize(
    ("new", "expected"),
    [
        ("select A,\n f(b,'x')  -- why\nfrom t join u on t.k=u.k;", ()),
        ("SELECT a, f(b, 'X') FROM t JOIN u ON t.k = u.k", ("- f(b, 'x')", "+ f(b, 'X')")),
        (
            "SELECT a, f(b, 'x') FROM t LEFT JOIN u ON t.k = u.k",
            ("- JOIN u ON t.k = u.k", "+ LEFT JOIN u ON t.k = u.k"),
        ),
        ("SELECT a, f(b, 'x') FROM t JOIN u ON t.k = u.k WHERE Ok", ("+ WHERE Ok",)),
    ],
)
def test_changed_sql_shows_only_the_parts_that_changed(new, expected):
    assert sql_diff("SELECT a, f(b, 'x') FROM t JOIN u ON t.k = u.k", new) == expected


def test_the_manual_shows_a_real_report(tmp_path):
    home = writable_copy(CITY_BIKES, tmp_path)
    edit(home / "metadata/data-vault-configuration/vault.json", '"MD5"', '"SHA256"')
    edit(home / "models/bike-rules.hbv", "AS overtime_charge", "* 2 AS overtime_charge")
    report = hop_lineage("diff", CITY_BIKES, home, status=1).stdout
    assert report in (ROOT / "docs/drift.md").read_text(encoding="utf-8")


@needs_retail
def test_the_retail_samples_hashing_and_source_columns(tmp_path):
    home = writable_copy(RETAIL, tmp_path)
    edit(home / "metadata/data-vault-configuration/data-vault.json", '"MD5"', '"SHA256"')
    model = home / "models/source-tables-crm.hsm"
    write(model, re.sub("<name>(email|payload)<", r"<name>\1_2<", model.read_text(), count=2))
    drift = find_drift(workspace_of(home), str(RETAIL))
    assert "BLOCKING HASHING_CHANGED data-vault.hashAlgorithm" in causes(drift)
    assert "BLOCKING FIELD_REMOVED customer_contact.email" in causes(drift)
    assert len(drift_text(drift).partition("\n\n")[0].splitlines()) < 15 < len(drift.changes)


def test_a_published_file_records_the_hashing_unless_it_is_a_released_one(tmp_path):
    home, published = writable_copy(CITY_BIKES, tmp_path), str(tmp_path / "published")
    export_lineage(workspace_of(home, published=published), [str(tmp_path / "export")])
    edit(home / "metadata/data-vault-configuration/vault.json", '"MD5",', '"MD5", "nullPlaceholder": "?",')
    drift = find_drift(workspace_of(home, published=published), "published")
    assert (causes(drift), drift.not_compared) == (["BLOCKING HASHING_CHANGED vault.nullPlaceholder"], ())
    released = find_drift(workspace_of(home, published=str(ROOT / "tests/stored/published-1")), "published")
    assert "BLOCKING HASHING_CHANGED vault.nullPlaceholder" not in causes(released)
    assert "does not record them" in drift_text(released)
