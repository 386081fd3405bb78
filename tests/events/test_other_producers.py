"""What other producers say beyond inputs and outputs. A folder and Marquez must give the same answers."""

import httpx
import pytest

from hop_lineage_provider.api.columns import find_impact, trace_column
from hop_lineage_provider.core.errors import SeedNotFoundError
from hop_lineage_provider.core.question import Direction, JobSeed
from hop_lineage_provider.workspace.settings import Settings
from hop_lineage_provider.workspace.workspace import Workspace
from tests.support.exports import arrows, dataset, event, folder_of, view
from tests.support.http_server import serving
from tests.support.marquez import StandInMarquez
from tests.support.projects import codes_of

DROP = {"lifecycleStateChange": "DROP"}


@pytest.fixture(params=["folder", "marquez"])
def holding(request, tmp_path):
    """Takes events, and gives the source that holds them."""
    if request.param == "folder":
        yield lambda *events: folder_of(tmp_path, *events)
        return
    with serving(StandInMarquez()) as server, httpx.Client(trust_env=False) as client:

        def post(*events):
            for one in events:
                client.post(f"{server.url}/api/v1/lineage", json=one).raise_for_status()
            return server.url

        yield post


def at(hour):
    return f"2026-03-01T{hour:02}:00:00Z"


def run(hour, job, inputs=(), outputs=(), job_facets=None, **more):
    made = event(job, inputs, outputs, time=at(hour), **more)
    made["job"]["facets"] = dataset("", **job_facets or {})["facets"]
    return made


def job_event(*arguments, **more):
    return {key: one for key, one in run(*arguments, **more).items() if key not in ("run", "eventType")}


def dataset_event(hour, described):
    return {"eventTime": at(hour), "producer": "urn:another-tool", "dataset": described}


def schema(*names):
    return {"fields": [{"name": name} for name in names]}


def ref(name, kind="DATASET", **more):
    table, _, column = name.partition(".")
    return {"namespace": "db", "name": table, "type": kind, **({"field": column} if column else {}), **more}


def copied(name, listed=(), **sources):
    fields = {column: {"inputFields": [ref(one)] if one else []} for column, one in sources.items()}
    return dataset(name, columnLineage={"fields": fields}, **({"schema": schema(*listed)} if listed else {}))


def renamed(old, new):
    change = {"lifecycleStateChange": "RENAME", "previousIdentifier": {"namespace": "db", "name": old}}
    return dataset(new, lifecycleStateChange=change)


def declaring(*entries):
    return {"lineage": {"entries": list(entries)}}


def traced(source, column, direction="UPSTREAM"):
    path = trace_column(Workspace(Settings()), column, direction=Direction(direction), source=source).path
    return sorted(f"{one.dataset.name}.{one.column}" for one in path.columns), codes_of(path)


def tables(source, seed, direction="UPSTREAM"):
    return sorted(node.key.name for node in view(source, seed, direction).nodes if node.key.kind == "dataset")


def test_columns_that_only_lineage_names_exist(holding):
    source = holding(
        run(1, "clean", ["land"], [copied("tidy", sku="land.sku", origin=None)]),
        run(2, "serve", ["tidy"], [copied("shelf", ["price"], sku="tidy.sku")]),
    )
    assert traced(source, "shelf.sku") == (["land.sku", "shelf.sku", "tidy.sku"], [])
    assert traced(source, "land.sku", "DOWNSTREAM") == traced(source, "shelf.sku")
    assert traced(source, "tidy.origin") == (["tidy.origin"], [])


def test_a_table_that_only_column_lineage_names_is_an_input(holding):
    source = holding(run(1, "fill", ["land"], ["rates"]), run(2, "serve", [], [copied("shelf", x="rates.x")]))
    assert tables(source, "shelf") == tables(source, "land", "DOWNSTREAM") == ["land", "rates", "shelf"]


def test_a_runs_first_event_may_have_the_column_lineage(holding):
    source = holding(
        run(1, "clean", ["land"], [copied("tidy", sku="land.sku")], state="START", run="r"),
        run(2, "clean", ["land"], [dataset("tidy", schema=schema("SKU"))], run="r"),
    )
    assert traced(source, "tidy.SKU") == (["land.sku", "tidy.SKU"], [])


def test_a_columns_case_is_its_schemas_within_a_job_and_between_jobs(holding):
    source = holding(
        run(1, "clean", [dataset("land", schema=schema("Sku"))], [copied("tidy", ["Sku"], sku="land.sku")]),
        run(2, "serve", [dataset("tidy", schema=schema("SKU"))], [copied("shelf", item="tidy.SKU")]),
    )
    assert traced(source, "land.Sku", "DOWNSTREAM") == (["land.Sku", "shelf.item", "tidy.Sku"], [])


def test_columns_that_one_schema_tells_apart_by_case_stay_apart(holding):
    both = dataset("land", schema=schema("Sku", "SKU"))
    source = holding(run(1, "clean", [both], [copied("tidy", a="land.Sku", b="land.SKU", c="land.sku")]))
    assert traced(source, "land.SKU", "DOWNSTREAM") == (["land.SKU", "tidy.b"], ["NAMES_DIFFER_IN_CASE"])


def test_renames_are_followed_and_a_dropped_table_is_left_out(holding):
    source = holding(
        run(1, "build", ["land"], [copied("draft", sku="land.sku")]),
        run(1, "trial", ["land"], [copied("scrap", sku="land.sku")], run="other"),
        run(2, "move", [], [renamed("draft", "almost")]),
        run(3, "move_again", ["almost"], [renamed("almost", "shelf")]),
        run(4, "tidy_up", [], [dataset("scrap", lifecycleStateChange=DROP)]),
    )
    assert traced(source, "land.sku", "DOWNSTREAM") == (["land.sku", "shelf.sku"], [])
    assert traced(source, "shelf.sku") == (["land.sku", "shelf.sku"], [])
    assert len(find_impact(Workspace(Settings()), "land", source=source).affected) == 1
    for gone in ("draft", "scrap"):
        with pytest.raises(SeedNotFoundError):
            view(source, gone)


@pytest.mark.parametrize("next_build", [False, True])
def test_a_table_that_is_swapped_keeps_its_readers_and_sources(holding, next_build):
    source = holding(
        run(1, "report", ["shelf"], [copied("sheet", sku="shelf.sku")]),
        run(2, "build", ["land"], [copied("draft", sku="land.sku")]),
        run(3, "swap", [], [renamed("shelf", "backup"), renamed("draft", "shelf")]),
        run(4, "tidy_up", [], [dataset("backup", lifecycleStateChange=DROP)]),
        *([run(5, "build", ["land"], [copied("draft", sku="land.sku")])] if next_build else []),
    )
    expected = ["draft.sku"] * next_build + ["land.sku", "sheet.sku", "shelf.sku"]
    assert traced(source, "land.sku", "DOWNSTREAM") == traced(source, "sheet.sku") == (expected, [])


def test_a_dropped_table_that_rows_went_through_stays_and_is_marked(holding):
    source = holding(
        run(1, "stage", ["land"], ["scratch"]),
        run(2, "serve", ["scratch"], ["shelf"]),
        run(3, "tidy_up", [], [dataset("scratch", lifecycleStateChange=DROP)]),
    )
    assert tables(source, "shelf") == ["land", "scratch", "shelf"]
    assert codes_of(view(source, "shelf")) == ["DATASET_DROPPED"]


@pytest.mark.parametrize(("hour", "state"), [(1, "COMPLETE"), (3, "FAIL")])
def test_a_drop_that_failed_or_came_before_the_load_changes_nothing(holding, hour, state):
    drop = run(hour, "tidy_up", [], [dataset("shelf", lifecycleStateChange=DROP)], state=state)
    source = holding(drop, run(2, "serve", ["land"], ["shelf"]))
    assert tables(source, "land", "DOWNSTREAM") == ["land", "shelf"]


def test_every_run_of_a_job_counts_for_its_drops(tmp_path):
    drops = (run(hour, "tidy_up", [], [dataset(f"t{hour}", lifecycleStateChange=DROP)]) for hour in (2, 3))
    source = folder_of(tmp_path, run(1, "fill", ["land"], ["t2", "t3", "t4"]), *drops)
    assert tables(source, "land", "DOWNSTREAM") == ["land", "t4"]


@pytest.mark.parametrize(("kind", "ended"), [("STREAMING", 2), ("SERVICE", 4)])
def test_a_streams_latest_run_counts_while_it_runs(holding, kind, ended):
    facets = {"jobType": {"processingType": kind, "integration": "FLINK"}}
    events = [
        run(1, "flow", ["clicks_v1"], ["counts"], facets, state="START", run="old"),
        run(ended, "flow", [], [], facets, run="old"),
        run(3, "flow", ["clicks_v2"], [copied("counts", n="clicks_v2.id")], facets, state="START", run="new"),
        run(9, "flow", ["clicks_v2"], ["counts"], facets, state="RUNNING", run="new"),
    ]
    source = holding(*events)
    assert tables(source, "counts") == ["clicks_v2", "counts"]
    assert traced(source, "counts.n") == (["clicks_v2.id", "counts.n"], [])


@pytest.mark.parametrize("make", [run, job_event])
@pytest.mark.parametrize("listed", [True, False])
def test_the_lineage_facet_says_which_input_feeds_which_output(holding, make, listed):
    facets = declaring(
        ref("north", inputs=[ref("oslo")]),
        ref("south", fields={"total": {"inputs": [ref("rome.amount")]}}),
        ref("calendar", inputs=[]),
    )
    ends = (["oslo", "rome"], ["north", "south", "calendar"]) if listed else ([], [])
    source = holding(make(1, "bulk", *ends, facets))
    assert tables(source, "north") == tables(source, "oslo", "DOWNSTREAM") == ["north", "oslo"]
    assert tables(source, "calendar") == ["calendar"]
    assert traced(source, "south.total") == (["rome.amount", "south.total"], [])
    assert tables(source, JobSeed("bulk"), "BOTH") == ["calendar", "north", "oslo", "rome", "south"]


def test_an_output_that_the_lineage_facet_omits_has_every_input(holding):
    source = holding(
        run(1, "bulk", ["oslo", "rome"], ["north", "log"], declaring(ref("north", inputs=[ref("oslo")])))
    )
    assert tables(source, "log") == ["log", "oslo", "rome"]


def test_data_may_pass_from_job_to_job(holding):
    own = {"type": "JOB"}
    facets = declaring({**own, "inputs": [ref("pull", "JOB")]}, ref("shelf", inputs=[own]))
    source = holding(run(1, "pull", ["land"]), run(2, "push", [], ["shelf"], facets))
    assert arrows(view(source, "shelf")) == [
        "land > pull",
        "pull (result) > push",
        "pull > pull (result)",
        "push > shelf",
    ]


def test_a_job_event_replaces_an_earlier_one_and_has_column_lineage(holding):
    source = holding(
        job_event(1, "serve", ["old"], ["shelf"]),
        job_event(2, "serve", ["land"], [copied("shelf", sku="land.sku")]),
    )
    assert (tables(source, "shelf"), traced(source, "shelf.sku")[0]) == (
        ["land", "shelf"],
        ["land.sku", "shelf.sku"],
    )


def test_a_dataset_event_alone_is_a_table_with_its_latest_columns(holding):
    source = holding(*(dataset_event(hour, dataset("shelf", schema=schema(f"c{hour}"))) for hour in (1, 2)))
    [node] = view(source, "shelf").nodes
    assert [column.name for column in node.dataset.columns] == ["c2"]


def test_a_dataset_event_may_declare_a_views_sources(holding):
    lineage = {"inputs": [ref("shelf")], "fields": {"item": {"inputs": [ref("shelf.sku")]}}}
    source = holding(
        run(1, "serve", ["land"], [copied("shelf", sku="land.sku")]),
        dataset_event(2, dataset("window", lineage=lineage)),
    )
    expected = ["land.sku", "shelf.sku", "window.item"], []
    assert traced(source, "window.item") == traced(source, "land.sku", "DOWNSTREAM") == expected


def test_a_struct_and_its_fields_overlap_and_two_fields_do_not(holding):
    packed = copied("person", ["home"], **{"home.zip": "form.zip", "home.town": "form.town"})
    source = holding(
        run(1, "pack", ["form"], [packed]),
        run(2, "pick", ["person"], [copied("route", code="person.home.zip")]),
        run(3, "copy", ["person"], [copied("card", place="person.home")]),
    )
    assert traced(source, "person.home", "DOWNSTREAM") == (["card.place", "person.home", "route.code"], [])
    assert traced(source, "form.town", "DOWNSTREAM")[0] == ["card.place", "form.town", "person.home.town"]
    assert traced(source, "person.home")[0] == ["form.town", "form.zip", "person.home"]
    assert "form.town" not in traced(source, "route.code")[0]


@pytest.mark.parametrize("end", ["FAIL", "ABORT"])
@pytest.mark.parametrize(("old_state", "current"), [("RUNNING", "taps_v1"), ("COMPLETE", "taps_v2")])
def test_a_streams_failed_run_gives_way_only_to_one_that_still_runs(tmp_path, end, old_state, current):
    facets = {"jobType": {"processingType": "STREAMING", "integration": "FLINK"}}
    source = folder_of(
        tmp_path,
        run(1, "flow", ["taps_v1"], ["counts"], facets, state="START", run="old"),
        run(2, "flow", ["taps_v2"], ["counts"], facets, state="START", run="new"),
        run(3, "flow", ["taps_v2"], ["counts"], facets, state=end, run="new"),
        run(4, "flow", ["taps_v1"], ["counts"], facets, state=old_state, run="old"),
    )
    assert tables(source, "counts") == ["counts", current]


def test_a_run_from_the_future_hides_no_later_one(tmp_path):
    ahead = event("fill", ["land_v1"], ["shelf"], time="2999-01-01T00:00:00Z")
    found = view(folder_of(tmp_path, ahead, run(1, "fill", ["land_v2"], ["shelf"])), "shelf")
    assert (arrows(found), codes_of(found)) == (["fill > shelf", "land_v2 > fill"], ["CLOCK_AHEAD"])
