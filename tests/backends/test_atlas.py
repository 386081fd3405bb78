import pytest

from hop_lineage_provider.backends.atlas.entities import JOB, TABLE
from hop_lineage_provider.backends.protocol import Delivery
from hop_lineage_provider.core.errors import SeedNotFoundError, ServiceError
from hop_lineage_provider.core.question import DatasetSeed, JobSeed
from tests.support.atlas import PASSWORD, USER, StandInAtlas
from tests.support.exports import add_backend, dataset, event, export, exported, view
from tests.support.http_server import serving
from tests.support.projects import business_table, codes_of


@pytest.fixture
def server(small):
    with serving(StandInAtlas()) as started:
        add_backend(
            small.home, "A", "ATLAS", baseUrl=f"{started.url}/api/atlas/v2/", login=USER, password=PASSWORD
        )
        yield started


@pytest.fixture
def atlas(server):
    return server.answer


@pytest.fixture
def seen(small):
    return lambda seed, direction="UPSTREAM": view(
        "A", seed, direction, depth=1000, workspace=small.workspace()
    )


def steps(found):
    """Without the guids in the names of other tools' processes."""
    return sorted(" > ".join(key.name.rpartition("/")[2] for key in edge[:2]) for edge in found.edges)


def test_tables_come_before_their_processes_across_batches_and_a_second_export_adds_nothing(
    small, server, atlas
):
    tables = [business_table(f"t{number}", f"select name from t{number + 1}") for number in range(120)]
    small.model("rules.hbv", *tables, business_table("t120", "select name from sat_person"))
    for _ in range(2):
        assert exported(small.workspace(), "A").delivered == 123
    assert (len(atlas.active(JOB)), len(atlas.active(TABLE))) == (123, 124)
    assert all(process["inputs"] and process["outputs"] for process in atlas.active("Process"))
    assert len([request for request in server.requests if request.path[-1] == "bulk"]) == 12
    assert all(
        table["attributes"]["columnNames"] == ["name"]
        for table in atlas.active(TABLE)
        if table["attributes"]["name"][0] == "t"
    )


def test_one_refused_entity_costs_only_its_own_job(small, atlas):
    atlas.refuses = {"hub_person@DW"}
    small.model("rules.hbv", business_table("report", "select name from sat_person"))
    result = export(small.workspace(), "A")
    assert [error.split()[1] for error in result.errors] == ["dv/vault/hub_person", "dv/vault/sat_person"]
    assert "ATLAS-404-00-007" in result.errors[0]
    assert [one["attributes"]["name"] for one in atlas.active(JOB)] == ["bv/rules/report"]


def test_a_loop_is_both_an_input_and_an_output_and_names_stay_apart(small, atlas):
    loop = event("merge", ["sat", dataset("a@b", "c"), dataset("a", "b@c")], ["sat"])
    small.workspace().backend("A").deliver(Delivery([loop], "test"))
    [process] = atlas.active(JOB)
    assert len(set(process["inputs"])) == 3
    assert process["outputs"] == process["inputs"][:1]


def test_spark_processes_of_one_name_stay_apart_and_deleted_ones_are_left_out(atlas, seen):
    a, b, c, old = (atlas.add("hive_table", f"db.{name}@primary", name) for name in ("a", "b", "c", "old"))
    first = atlas.add("spark_process", "app1-1", "execution-1", [a], [b])
    atlas.add("spark_process", "app2-1", "execution-1", [b], [c])
    atlas.add("spark_process", "app0-4", "execution-4", [old], [c], status="DELETED")
    for seed in ("c", DatasetSeed("db.c@primary", "hive_table")):
        found = seen(seed)
        assert [node.key.namespace for node in found.nodes] == ["hive_table"] * 3 + ["spark_process"] * 2
    assert len(seen(JobSeed(f"{first}/execution-1"), "DOWNSTREAM").nodes) == 4


def test_a_hive_tables_link_to_its_files_is_storage_and_no_transformation(atlas, seen):
    raw, files, inbox = (
        atlas.add("hdfs_path", f"hdfs://nn:8020/{name}@primary", f"/{name}")
        for name in ("raw", "orders", "inbox")
    )
    table = atlas.add("hive_table", "db.orders@primary", "orders")
    atlas.add("spark_process", "app-0", "execution-0", [raw], [files])
    atlas.add("hive_process", "db.orders@primary:1700000000000", None, [files], [table])
    atlas.add("hive_process", "LOAD:->:db.orders@primary:1700000000000", "load data", [inbox], [table])

    found = seen("orders")
    assert steps(found) == [
        "execution-0 > db.orders@primary",
        "inbox@primary > load data",
        "load data > db.orders@primary",
        "raw@primary > execution-0",
    ]
    location = next(node for node in found.nodes if node.key == found.seed).dataset.location
    assert (location.kind, location.uri) == ("STORAGE", "hdfs://nn:8020/orders")
    assert seen("/orders", "DOWNSTREAM").seed == found.seed


def test_tables_that_share_their_files_stay_two_tables(atlas, seen):
    files = atlas.add("hdfs_path", "hdfs://nn/x@primary", "/x")
    for name in ("a", "b"):
        atlas.add(
            "hive_process",
            f"db.{name}@primary:1",
            None,
            [files],
            [atlas.add("hive_table", f"db.{name}@primary")],
        )
    assert steps(seen("/x", "DOWNSTREAM")) == [
        "storage > db.a@primary",
        "storage > db.b@primary",
        *["x@primary > storage"] * 2,
    ]


def test_other_tools_processes_join_our_tables(small, atlas, seen):
    exported(small.workspace(), "A")
    [satellite] = (one["guid"] for one in atlas.active(TABLE) if one["attributes"]["name"] == "sat_person")
    atlas.add(
        "spark_process",
        "app-2",
        "execution-2",
        [satellite],
        [atlas.add("hive_table", "db.out@primary", "out")],
    )
    assert {"crm > hub_person", "sat_person > execution-2"} < set(steps(seen("out")))
    assert "execution-2 > db.out@primary" in steps(seen("crm", "DOWNSTREAM"))


def test_an_entity_without_lineage_is_found_and_an_unknown_one_is_not(atlas, seen):
    atlas.add("hive_table", "db.alone@primary", "alone")
    assert codes_of(seen("alone")) == ["SEED_ISOLATED"]
    with pytest.raises(SeedNotFoundError):
        seen("nowhere")


def test_a_reply_that_atlas_cut_is_completed_or_said_to_be_cut(atlas, seen, monkeypatch):
    atlas.max_relations = 10
    monkeypatch.setattr("hop_lineage_provider.backends.atlas.backend.MAY_BE_CUT", 9)
    tables = [atlas.add("hive_table", f"t{number}") for number in range(21)]
    for number in range(20):
        atlas.add("spark_process", f"p{number}", "execution-0", [tables[number]], [tables[number + 1]])
    found = seen("t20")
    assert (len(found.nodes), found.warnings) == (41, ())
    for number in range(8):
        atlas.add("spark_process", f"wide{number}", "execution-0", [tables[0]], [tables[20]])
    assert "BACKEND_INCOMPLETE" in codes_of(seen("t20"))


def test_runs_are_refused_and_a_wrong_login_is_told(small, server):
    with pytest.raises(ServiceError, match="no place for runs"):
        small.workspace().backend("A").deliver(Delivery([], "test", runs=True))
    add_backend(small.home, "A", "ATLAS", baseUrl=server.url, login=USER, password="wrong")
    assert export(small.workspace(), "A").errors[0].startswith("BACKEND_DENIED")


def test_a_removed_description_and_query_go_from_atlas_too(small, atlas):
    facets = {"documentation": {"description": "Old"}, "sql": {"query": "select 1"}}
    for said in (facets, {}):
        sent = event("load", ["a"], ["b"])
        sent["job"]["facets"] = said
        small.workspace().backend("A").deliver(Delivery([sent], "test"))
        [process] = atlas.active(JOB)
        assert len(process["attributes"].keys() & {"description", "queryText"}) == len(said)


@pytest.mark.parametrize("hidden", [0, 3])
def test_every_readable_job_is_read_whatever_the_servers_page_size(small, atlas, hidden):
    small.model("rules.hbv", *(business_table(f"t{n}", "select name from sat_person") for n in range(5)))
    exported(small.workspace(), "A")
    atlas.max_limit = atlas.default_limit = 1
    atlas.hides = {one["attributes"]["qualifiedName"] for one in atlas.active(JOB)[:hidden]}
    found = small.workspace().backend("A").fetch()
    assert len(found.jobs) == 7 - hidden
    assert ("BACKEND_INCOMPLETE" in codes_of(found)) == bool(hidden)
    assert codes_of(exported(small.workspace(), "A", prune=True)) == ["BACKEND_INCOMPLETE"] * bool(hidden)


@pytest.mark.parametrize("hidden", ["other.b@primary", "db.a@primary"])
def test_another_tools_entity_that_may_not_be_read_is_a_warning(atlas, seen, hidden):
    a, b, _ = (atlas.add("hive_table", f"{name}@primary", name[-1]) for name in ("db.a", "db.b", "other.b"))
    atlas.add("spark_process", "app-1", "execution-1", [a], [b])
    atlas.hides = {hidden}
    found = seen("b" if hidden.startswith("other") else "db.b@primary")
    assert (len(found.nodes), codes_of(found)) == (3, ["BACKEND_INCOMPLETE"])
