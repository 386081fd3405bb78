import errno
import json
import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from hop_lineage_provider.api.check import check_seeds
from hop_lineage_provider.backends.folder import backend as folder_module
from hop_lineage_provider.backends.folder.backend import FolderBackend
from hop_lineage_provider.backends.protocol import Delivery
from hop_lineage_provider.core.errors import InputError, ServiceError
from hop_lineage_provider.core.names import Namespaces
from hop_lineage_provider.core.question import TableSeed
from hop_lineage_provider.events.batches import batch_events
from hop_lineage_provider.workspace.settings import Settings
from hop_lineage_provider.workspace.workspace import Workspace
from tests.support.exports import arrows, event, export, exported, folder_of, summary_of, unique, view
from tests.support.http_server import serving
from tests.support.projects import codes_of, hub, satellite, write
from tests.support.s3 import BUCKET
from tests.support.samples import REFERENCE, ROOT, needs_retail

CHAIN = [event("one", ["a"], ["b"]), event("two", ["b"], ["c"])]
ARROWS = ["a > one", "b > two", "one > b", "two > c"]


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


def read(folder):
    return FolderBackend(folder, Namespaces()).fetch()


def names_in(folder):
    return sorted(path.name for path in folder.iterdir())


def tables_of(lineage):
    return sorted(key.name.rpartition("/")[2] for key in lineage.jobs)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("lines.jsonl", "\r\n".join(map(json.dumps, CHAIN)).encode()),
        ("lines.json", "\n".join(map(json.dumps, CHAIN)).encode("utf-8-sig")),
        ("indented.ndjson", "".join(json.dumps(one, indent=2) for one in CHAIN).encode()),
        ("ARRAY.JSON", json.dumps(CHAIN).encode("utf-16")),
        ("wrapper.json", json.dumps({"events": CHAIN, "totalCount": 2}).encode()),
    ],
)
def test_every_shape_of_file_gives_the_same_graph(out, name, content):
    write(out / "export-summary.json", {"eventCount": 2})
    (out / name).write_bytes(content)
    found = view(out, "c")
    assert (arrows(found), found.warnings) == (ARROWS, ())


def test_bad_files_are_named_and_skipped(out):
    folder_of(out, CHAIN[0])
    for name, content in {
        "empty.json": "",
        "other.json": "{}",
        "deep.json": "[" * 100_000,
        "._0.json": "?",
    }.items():
        write(out / name, content)
    write(out / "cut.jsonl", f"{json.dumps(CHAIN[0])[:50]}\n{json.dumps(CHAIN[1])}\n{{")
    found = view(out, "c")
    assert arrows(found) == ARROWS
    assert [warning.file for warning in found.warnings] == [
        "cut.jsonl",
        "deep.json",
        "empty.json",
        "other.json",
    ]


def test_a_folder_without_events_is_an_error_and_no_missing_seed(out):
    with pytest.raises(InputError, match="FOLDER_NOT_FOUND"):
        view(out, "c")
    write(out / "package.json", {"name": "unrelated"})
    for use in (lambda: view(out, "c"), FolderBackend(out, Namespaces()).test):
        with pytest.raises(InputError, match=r"(?s)NO_EVENTS.*package\.json"):
            use()


def test_a_good_export_leaves_only_events_and_the_summary(small, out):
    exported(small.workspace(), out)
    assert names_in(out) == ["dv_vault_hub_person.json", "dv_vault_sat_person.json", "export-summary.json"]
    assert all(Path(path).is_file() for path in summary_of(out)["writtenPaths"])


def test_a_dry_run_makes_no_folder(small, out):
    assert exported(small.workspace(), out, dry_run=True).delivered == 2
    assert not out.exists()


def test_other_peoples_files_are_neither_removed_nor_written_over(small, out):
    theirs = {"dv_vault_hub_person.json": CHAIN, "x.json": event("gone", namespace="hop-data-vault/small")}
    for name, content in theirs.items():
        write(out / name, content)
    for _ in range(2):
        exported(small.workspace(), out)
    assert {name: json.loads((out / name).read_text()) for name in theirs} == theirs
    assert len(names_in(out)) == 5


def test_jobs_whose_file_names_collide_each_get_a_file(small, out):
    small.model("a_b.hdv", hub("c"), hub("Odd:name?"), hub("odd:NAME?"), hub("long" * 70))
    small.model("a.hdv", hub("b_c"))
    exported(small.workspace(), out)
    first = names_in(out)
    exported(small.workspace(), out)
    assert names_in(out) == first
    assert len({name.lower() for name in first}) - 1 == len(read(out).jobs) == 7


def test_the_summary_tells_what_the_servers_said(small, out):
    def refusing_the_hub(request):
        return (422, {"errors": ["no"]}) if b"dv/vault/hub_person" in request.body else (200, "")

    with serving(refusing_the_hub) as server:
        result = export(small.workspace(), out, f"{server.url}/events")
    summary = summary_of(out)
    assert [summary[key] for key in ("eventCount", "filesWritten", "httpPosted", "httpFailed")] == [
        2,
        2,
        1,
        1,
    ]
    assert summary["errors"] == result.errors
    assert "dv/vault/hub_person" in summary["errors"][0]


_DYING_EXPORT = """
import os, shutil, sys
from hop_lineage_provider.api.export import export_lineage
from hop_lineage_provider.workspace.settings import Settings
from hop_lineage_provider.workspace.workspace import Workspace
home, out = sys.argv[1:]
workspace = Workspace(Settings(home=home))
workspace.lineage()
for fatal in range(1000):
    shutil.copytree(out, f"{out}-{fatal}")
    if os.fork() == 0:
        steps = iter(range(1000))
        def die_in_time(what, arguments):
            if what in ("open", "os.link", "os.rename", "os.remove", "os.rmdir") and next(steps) == fatal:
                os._exit(9)
        sys.addaudithook(die_in_time)
        export_lineage(workspace, [f"{out}-{fatal}"], load_times=False)
        os._exit(0)
    if os.wait()[1] == 0:
        break
"""


def test_an_export_killed_at_any_step_reads_as_whole_or_says_that_it_is_not(small, out):
    exported(small.workspace(), out)
    small.model("vault.hdv", hub("hub_person"), hub("hub_new"), satellite("sat_new", "hub_new", "name"))
    subprocess.run([sys.executable, "-c", _DYING_EXPORT, small.home, out], check=True)

    outcomes = set()
    for folder in out.parent.glob("out-*"):
        lineage = read(folder)
        one_export = len({job.identity.export_run_id for job in lineage.jobs.values()}) == 1
        outcomes.add(codes_of(lineage)[0] if lineage.warnings else (one_export, *tables_of(lineage)))
        exported(small.workspace(), folder)
        assert (len(names_in(folder)), read(folder).warnings) == (4, ())
    assert outcomes == {
        (True, "hub_person", "sat_person"),
        "EXPORT_INCOMPLETE",
        "OLDER_EXPORT",
        (True, "hub_new", "hub_person", "sat_new"),
    }


def test_a_full_disk_leaves_the_earlier_export_as_it_was(small, out, mocker):
    exported(small.workspace(), out)
    before = {path.name: path.read_bytes() for path in out.iterdir()}
    write_bytes = Path.write_bytes

    def filling_up(path, content):
        write_bytes(path, content[: 10 if "sat_" in path.name else None])
        if "sat_" in path.name:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    mocker.patch.object(Path, "write_bytes", filling_up)
    assert "No space left" in export(small.workspace(), out).errors[0]
    assert {path.name: path.read_bytes() for path in out.iterdir()} == before


def test_exports_at_once_leave_one_whole_export_of_each_environment(small, out):
    workspaces = []
    for number in range(6):
        small.model("vault.hdv", *(hub(f"hub_{one}") for one in range(number, number + 12)))
        workspaces.append(small.workspace(job_namespace=f"env{number % 2}"))
        workspaces[-1].lineage()
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda workspace: exported(workspace, out), workspaces))
    lineage = read(out)
    assert (len(lineage.jobs), len(names_in(out)), lineage.warnings) == (24, 25, ())


@pytest.mark.parametrize("store", ["disk", pytest.param("s3", marks=pytest.mark.live)])
def test_without_a_lock_two_environments_first_exports_do_not_take_each_others_files(
    small, out, request, mocker, store
):
    mocker.patch("fcntl.flock", side_effect=OSError(errno.ENOLCK, "No locks available"))
    folder = (
        request.getfixturevalue("s3_server").connections().path(f"s3://{BUCKET}/{unique('race')}")
        if store == "s3"
        else out
    )

    def deliver(environment, meanwhile=lambda: None):
        def events():
            meanwhile()
            yield from batch_events(
                small.workspace(job_namespace=environment).lineage().jobs.values(), environment, whole=True
            )

        FolderBackend(folder, Namespaces()).deliver(Delivery(events(), environment))

    deliver("dev", meanwhile=lambda: deliver("prod"))
    assert (len(read(folder).jobs), read(folder).warnings) == (4, ())


def test_a_ruined_file_is_written_again_under_its_name(small, out):
    write(out / "dv_vault_hub_person.json", "")
    exported(small.workspace(), out)
    assert (len(names_in(out)), read(out).warnings) == (3, ())


def test_a_file_that_went_missing_is_noticed(small, out):
    exported(small.workspace(), out)
    (out / "dv_vault_hub_person.json").unlink()
    assert "Only 1 of the 2 events" in view(out, TableSeed("sat_person")).warnings[0].message


@needs_retail
def test_what_hops_own_export_left_behind_is_flagged(out):
    for file in (REFERENCE / "export").glob("d[vm]_*.json"):
        held = json.loads(file.read_text())
        if file.stem.endswith("_hub_order"):
            held["eventTime"], held["run"]["facets"]["hop_export"]["exportRunId"] = (
                "2020-01-01T00:00:00Z",
                "old",
            )
        write(out / file.name, held)
    flagged = [node.key.name for node in view(out, "sat_order").nodes if "OLDER_EXPORT" in codes_of(node)]
    assert [name.rpartition("/")[2] for name in flagged] == ["hub_order"]


def test_unchanged_files_are_read_once_and_a_change_is_never_missed(small, out, mocker):
    for table in ("hub_person", "sat_person"):
        small.view(table, modelLayer="DV", modelName="vault", logicalTable=table)
    exported(small.workspace(), out)
    file = write(out / "theirs.json", event("job0", ["sat_person"], ["x"]))
    time.sleep(0.05)
    parsing, workspace = mocker.spy(folder_module, "parse_events"), small.workspace()
    check_seeds(workspace, source=str(out))
    backend = workspace.backend(str(out))
    assert backend.fetch() is backend.fetch()
    assert parsing.call_count == 3

    stat = file.stat()
    for number in range(1, 10):
        write(file, event(f"job{number}", ["sat_person"], ["x"]))
        os.utime(file, ns=(stat.st_atime_ns, stat.st_mtime_ns))
        assert f"job{number}" in tables_of(backend.fetch())
    assert parsing.call_count == 3 + 9
    file.unlink()
    assert tables_of(backend.fetch()) == ["hub_person", "sat_person"]


def test_a_hundred_thousand_events_give_a_whole_answer(out):
    line = '{"job":{"namespace":"n","name":"j%d"},"inputs":[{"namespace":"n","name":"t%d"}],"outputs":[{"namespace":"n","name":"t%d"}]}'  # noqa: E501
    for first in range(0, 100_000, 10):
        write(
            out / f"{first}.jsonl", "\n".join(line % (one, one, one + 1) for one in range(first, first + 10))
        )
    lineage = read(out)
    assert (len(lineage.jobs), len(lineage.datasets), lineage.warnings) == (100_000, 100_001, ())


def test_real_runs_are_kept_apart_from_the_lineage(small, out):
    exported(small.workspace(), out)
    before = summary_of(out)
    runs = [event("dv/vault/hub_person", state=state) for state in ("START", "COMPLETE")]
    for _ in range(2):
        FolderBackend(out, Namespaces()).deliver(Delivery(runs, "runs", runs=True))
    assert (len(names_in(out / "runs")), summary_of(out), len(read(out).jobs)) == (2, before, 2)


@pytest.mark.live
def test_on_s3_another_workers_export_is_seen_at_once(s3_server, small):
    uri = f"s3://{BUCKET}/{unique('shared')}"
    small.model("odd.hdv", hub("hub[1]"))
    reader = Workspace(Settings(), s3_server.connections()).backend(uri)
    with pytest.raises(InputError, match="FOLDER_NOT_FOUND"):
        reader.fetch()
    exported(Workspace(Settings(home=str(small.home)), s3_server.connections()), uri)
    assert reader.fetch() is reader.fetch()
    small.model("odd.hdv", hub("hub[2]"))
    exported(Workspace(Settings(home=str(small.home)), s3_server.connections()), uri)
    assert tables_of(reader.fetch()) == ["hub[2]", "hub_person", "sat_person"]


@pytest.mark.live
def test_an_airflow_connection_gives_the_credentials_for_target_project_and_publication(
    s3_server, small, monkeypatch
):
    from hop_lineage_provider.hooks import HopProjectHook
    from hop_lineage_provider.publishing.folder import read_published
    from tests.support.airflow import project_connection

    prefix = f"{BUCKET}/{unique('airflow')}"
    s3_server.connections().path(f"s3://{prefix}").fs.put(str(small.home), f"{prefix}/small", recursive=True)
    monkeypatch.setenv("AIRFLOW_CONN_STORE", s3_server.connection())
    monkeypatch.setenv("AIRFLOW_CONN_WRONG", s3_server.connection("wrong-secret"))
    project = project_connection(home=f"s3://store@{prefix}/small", published=f"s3://store@{prefix}/page")
    monkeypatch.setenv("AIRFLOW_CONN_HOP_DEFAULT", project)

    workspace = HopProjectHook().workspace()
    assert exported(workspace, f"s3://store@{prefix}/out").target == f"s3://{prefix}/out"
    assert len(view(f"s3://store@{prefix}/out", "sat_person", workspace=workspace).nodes) == 5
    assert len(read_published(workspace).lineage.jobs) == 2
    with pytest.raises(ServiceError, match="READ_FAILED") as raised:
        view(f"s3://wrong@{prefix}/out", "sat_person", workspace=workspace)
    assert "wrong-secret" not in str(raised.value)


def test_a_folder_in_the_first_format_still_opens():
    lineage = read(ROOT / "tests" / "stored" / "export-1")
    assert (tables_of(lineage), lineage.warnings) == (["hub_person", "report", "sat_person"], ())
    [report] = (job for job in lineage.jobs.values() if job.identity.layer == "BV")
    assert (report.identity.resource_group, report.query.dialect) == ("people", "postgres")
    assert {(edge.source.column, edge.target_column, edge.flow) for edge in report.column_edges} == {
        ("name", "shout", "TRANSFORMATION"),
        ("city", None, "FILTER"),
    }
