"""What is peculiar to Marquez. Tests that take `url` also run against a real one, if one is named."""

import httpx
import pytest

from hop_lineage_provider.api.check import check_seeds
from hop_lineage_provider.api.columns import trace_column
from hop_lineage_provider.backends.protocol import Delivery
from hop_lineage_provider.core.question import DatasetSeed, JobSeed, TableSeed
from hop_lineage_provider.events.batches import batch_events
from hop_lineage_provider.workspace.settings import Settings
from hop_lineage_provider.workspace.workspace import Workspace
from tests.support.exports import add_backend, arrows, dataset, event, export, exported, shape, unique, view
from tests.support.http_server import serving
from tests.support.marquez import StandInMarquez, marquez
from tests.support.projects import business_table, codes_of, hub, satellite


@pytest.fixture
def url():
    with marquez() as base:
        yield base


@pytest.fixture
def server():
    with serving(StandInMarquez()) as started:
        yield started


@pytest.fixture
def space():
    return unique("test")


@pytest.fixture
def opened(small, space):
    return lambda: small.workspace(job_namespace=space, dataset_namespace=space)


def post(url, *events):
    receipt = Workspace(Settings()).backend(url).deliver(Delivery(events, "test", runs=True))
    assert receipt.errors == ()


@pytest.mark.parametrize("ending", ["", "/", "/api/v1", "/api/v1/lineage", "/api/v1-beta/lineage/"])
def test_the_base_url_may_end_in_the_apis_path(small, server, ending):
    for target in (server.url + ending, add_backend(small.home, "M", "MARQUEZ", baseUrl=server.url + ending)):
        exported(small.workspace(), target, resend=True)
        assert len(view(target, "sat_person", workspace=small.workspace()).nodes) == 5
    assert [request.target for request in server.sent("POST")] == ["/api/v1/lineage"] * 4


def test_only_what_changed_is_sent_unless_all_is_asked_for(small, url, opened, space):
    def sent(**options):
        receipt = exported(opened(), url, **options)
        return receipt.delivered, receipt.unchanged

    assert [sent(dry_run=True), sent(), sent(), sent(resend=True), sent()] == [
        (2, 0),
        (2, 0),
        (0, 2),
        (2, 0),
        (0, 2),
    ]
    small.model("vault.hdv", hub("hub_person"), satellite("sat_person", "hub_person", "name"))
    assert [sent(), sent()] == [(1, 1), (0, 2)]
    for path in (f"{space}%2Fsmall/jobs/dv%2Fvault%2Fhub_person", f"{space}/datasets/sat_person"):
        httpx.delete(f"{url}/api/v1/namespaces/{path}", trust_env=False).raise_for_status()
        assert [sent(), sent()] == [(1, 1), (0, 2)]


@pytest.mark.parametrize("retries", [0, 2])
def test_a_job_that_was_half_written_is_sent_again(small, server, retries):
    add_backend(small.home, "M", "MARQUEZ", baseUrl=server.url, retries=retries)
    server.answer.crash_on = {"dv/vault/sat_person"}
    assert len(export(small.workspace(), "M").errors) == 1
    server.answer.crash_on = set()
    assert exported(small.workspace(), "M").delivered == 1
    assert len(view("M", "sat_person", workspace=small.workspace()).nodes) == 5


@pytest.mark.parametrize("resend", [False, True])
def test_a_key_that_may_only_write_still_exports(small, resend):
    with serving(lambda request: (201, "") if request.body else (403, "")) as server:
        receipt = exported(
            small.workspace(), add_backend(small.home, "M", "MARQUEZ", baseUrl=server.url), resend=resend
        )
    assert (receipt.delivered, codes_of(receipt)) == (2, ["NOT_COMPARED"])


def test_old_jobs_are_named_and_only_ours_are_pruned(small, url, opened, space):
    exported(opened(), url)
    post(url, event("dv/vault/theirs", ["x"], ["y"], namespace=f"{space}/small"))
    small.model("vault.hdv", hub("hub_person"))
    [warning] = exported(opened(), url).warnings
    assert (warning.code, "holds dv/vault/sat_person, which" in warning.message) == ("STALE_JOBS", True)
    assert exported(opened(), url, prune=True).removed == ("dv/vault/sat_person",)
    assert exported(opened(), url).warnings == ()


def test_nothing_is_pruned_after_a_failure(small, server):
    exported(small.workspace(), server.url)
    small.model("vault.hdv", hub("hub_renamed"))
    server.answer.crash_on = {"dv/vault/hub_renamed"}
    assert codes_of(export(small.workspace(), server.url, prune=True)) == ["NOT_PRUNED"]
    assert server.sent("DELETE") == []


def test_slashes_and_spaces_are_percent_encoded(small, server):
    exported(small.workspace(job_namespace="team/edw"), server.url)
    small.model("vault.hdv", hub("Order Lines"))
    exported(small.workspace(job_namespace="team/edw"), server.url, prune=True)
    view(server.url, "Order Lines")
    targets = [request.target for request in server.requests]
    assert "/api/v1/namespaces/team%2Fedw/jobs/dv%2Fvault%2Fhub_person" in targets
    assert any("Order%20Lines" in target for target in targets)
    assert not any("+" in target for target in targets)


@pytest.mark.parametrize(
    "bad",
    [
        dataset("t", "sales\n"),
        dataset("t", "${DB_HOST}"),
        dataset(" "),
        dataset("t" * 256),
        dataset("t", schema={"fields": [{"name": "c" * 256}]}),
        dataset("t", symlinks={"identifiers": [{"namespace": "a\tb", "name": "t", "type": "TABLE"}]}),
        dataset("t", documentation={"description": "a\0b"}),
    ],
)
def test_a_name_that_marquez_cannot_store_is_never_sent(server, bad):
    events = [event(f"job{number}", [], [bad if number == 2 else "t"]) for number in range(1, 6)]
    receipt = Workspace(Settings()).backend(server.url).deliver(Delivery(events, "test"))
    assert (receipt.delivered, len(server.sent("POST"))) == (4, 4)
    assert receipt.errors[0].startswith("BAD_NAME: job2 was not delivered")


def test_names_are_checked_even_if_marquez_was_not_up_at_first(small):
    stand_in = StandInMarquez()
    with serving(lambda request: stand_in(request) if request.body else (503, "")) as server:
        exported(small.workspace(dataset_namespace="Sales DB"), f"{server.url}/api/v1/lineage")
    assert "Sales_DB" in stand_in.namespaces


def test_a_space_in_a_namespace_or_uri_is_encoded_and_the_server_stays_well(small, url, space):
    post(
        url,
        event(
            "load",
            [],
            [dataset("t", space, dataSource={"name": "dw", "uri": "db://${HOST}/a b"})],
            namespace=space,
        ),
    )
    small.view("people", modelLayer="DV", modelName="vault", logicalTable="sat_person")
    workspace = small.workspace(
        job_namespace=space, dataset_namespace=f"{space} DB", project_key="my project"
    )
    assert codes_of(exported(workspace, url)) == ["NAMESPACE_CHANGED"]
    assert exported(workspace, url).unchanged == 2
    assert not check_seeds(workspace, source=url).missing
    assert "namespaces" in workspace.backend(url).test()


def test_a_job_that_marquez_renamed_after_its_parent_is_still_a_seed(url, opened, space):
    workspace = opened()
    events = list(batch_events(workspace.lineage().jobs.values(), "export", whole=True))
    for one in events:
        parent = {
            "run": {"runId": event(space)["run"]["runId"]},
            "job": {"namespace": one["job"]["namespace"], "name": "dag.task"},
        }
        one["run"]["facets"] |= event("", parent=parent)["run"]["facets"]
    post(url, *events)
    for seed in (JobSeed("dv/vault/sat_person"), TableSeed("sat_person")):
        assert shape(view(url, seed, workspace=opened())) == shape(view("models", seed, workspace=workspace))


def test_other_producers_jobs_join_in_both_directions(url, opened, space):
    exported(opened(), url)
    post(
        url,
        event("extract", ["raw"], state="START", run="r", namespace=space),
        event("extract", ["raw"], ["crm"], run="r", time="2026-01-01T11:00:00Z", namespace=space),
        event("second_writer", ["manual"], ["sat_person"], namespace=space),
        event("report", ["sat_person"], ["pdf"], namespace=space),
        event("sibling", ["hub_person"], ["unrelated"], namespace=space),
    )
    found = arrows(view(url, DatasetSeed("sat_person", space), "BOTH", workspace=opened()))
    assert {"raw > extract", "extract > crm", "manual > second_writer", "report > pdf"} < set(found)
    assert not any("sibling" in arrow for arrow in found)


def test_a_table_that_marquez_files_under_another_name_keeps_its_lineage(url, opened, space):
    link = {"identifiers": [{"namespace": space, "name": "hub_person", "type": "TABLE"}]}
    post(url, event("spark", ["raw"], [dataset("/files/hub", space, symlinks=link)], namespace=space))
    exported(opened(), url)
    found = arrows(view(url, TableSeed("hub_person"), "BOTH", workspace=opened()))
    assert {"raw > spark", "crm > dv/vault/hub_person", "dv/vault/sat_person > sat_person"} < set(found)


def test_loops_keep_both_edges(url, space):
    post(
        url,
        event("merge", ["a"], ["a"], namespace=space),
        event("out", ["a"], ["b"], namespace=space),
        event("back", ["b"], ["a"], namespace=space),
    )
    assert len(view(url, DatasetSeed("a", space), "BOTH").edges) == 6


def test_when_events_were_purged_the_facets_still_give_layers_and_columns(small, server):
    exported(small.workspace(), server.url)
    server.answer.events.clear()
    workspace = small.workspace()
    assert shape(view(server.url, "sat_person")) == shape(view("models", "sat_person", workspace=workspace))
    assert len(trace_column(workspace, "sat_person.city", source=server.url).path.steps) == 1
    assert exported(workspace, server.url).delivered == 2


def test_a_backend_that_lives_on_asks_once_and_is_never_stale(small, server):
    exported(small.workspace(), server.url)
    reader = Workspace(Settings())
    seed = JobSeed("dv/vault/hub_person")
    view(server.url, seed, "BOTH", workspace=reader)
    server.requests.clear()
    view(server.url, seed, "BOTH", workspace=reader)
    assert len(server.requests) == 1
    post(server.url, event("report", [dataset("sat_person", "DW")], ["pdf"]))
    assert "report > pdf" in arrows(view(server.url, seed, "BOTH", workspace=reader))


def test_the_gate_asks_for_no_graph(small, server):
    small.view("people", modelLayer="DV", modelName="vault", logicalTable="sat_person")
    exported(small.workspace(), server.url)
    server.requests.clear()
    assert not check_seeds(small.workspace(), source=server.url).missing
    assert [request.path[2] for request in server.requests] == ["search", "events"]


@pytest.mark.parametrize("form", ["wide", "deep"])
def test_a_large_graph_is_whole_and_costs_no_request_for_each_table(small, server, form):
    reads = [f"t{number}" if form == "deep" and number else "sat_person" for number in range(250)]
    small.model(
        "rules.hbv",
        *(business_table(f"t{number + 1}", f"select name from {one}") for number, one in enumerate(reads)),
    )
    workspace = small.workspace()
    exported(workspace, server.url)
    post(server.url, event("report", [dataset("t250", "DW")], ["pdf"]), event("unrelated", ["x"], ["y"]))
    for seed, direction, nodes in (
        ("sat_person", "DOWNSTREAM", 503),
        ("pdf", "UPSTREAM", 507 if form == "deep" else 9),
    ):
        server.requests.clear()
        assert len(view(server.url, seed, direction, depth=1000).nodes) == nodes
        assert len(server.requests) < 50
