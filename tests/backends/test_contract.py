"""What holds for every backend that can be read. HOP_LINEAGE_TEST_MARQUEZ_URL brings in a real Marquez."""

from contextlib import ExitStack
from dataclasses import dataclass, replace

import pytest

from hop_lineage_provider.api.check import check_seeds
from hop_lineage_provider.api.columns import find_impact, trace_column
from hop_lineage_provider.core.errors import InputError, SeedNotFoundError
from hop_lineage_provider.core.names import Layer
from hop_lineage_provider.core.question import DatasetSeed, Direction, JobSeed, TableSeed
from hop_lineage_provider.workspace.settings import Settings
from hop_lineage_provider.workspace.workspace import Workspace
from tests.support import atlas, entropy_data
from tests.support.exports import add_backend, arrows, export, exported, saved_view, shape, unique, view
from tests.support.hand_written import COFFEE_ROASTER, copying
from tests.support.http_server import serving
from tests.support.marquez import marquez
from tests.support.projects import business_table, codes_of, hub, satellite
from tests.support.s3 import BUCKET
from tests.support.samples import (
    CITY_BIKES,
    RETAIL,
    RETAIL_ENVIRONMENT,
    TABLE_TYPES,
    needs_retail,
    writable_copy,
)

NAME = "Catalogue"


@dataclass(frozen=True)
class Place:
    plugin: str
    settings: dict
    connections: object = None

    def open(self, home, environment, **settings):
        """A new workspace, in which this place is the backend `Catalogue`."""
        add_backend(home, NAME, self.plugin, **self.settings)
        namespaces = {"job_namespace": environment, "dataset_namespace": environment}
        return Workspace(Settings(home=str(home), **{**namespaces, **settings}), self.connections)


@pytest.fixture(
    params=["folder", pytest.param("s3", marks=pytest.mark.live), "marquez", "entropy_data", "atlas"]
)
def place(request, tmp_path):
    with ExitStack() as stack:
        match request.param:
            case "folder":
                yield Place("FILE_FOLDER", {"folder": str(tmp_path / "out")})
            case "s3":
                connections = request.getfixturevalue("s3_server").connections()
                yield Place("FILE_FOLDER", {"folder": f"s3://{BUCKET}/{unique('out')}"}, connections)
            case "marquez":
                yield Place("MARQUEZ", {"baseUrl": stack.enter_context(marquez())})
            case "entropy_data":
                url = stack.enter_context(serving(entropy_data.StandInEntropyData())).url
                yield Place(
                    "ENTROPY_DATA", {"baseUrl": url, "apiKey": entropy_data.KEY, "dataProductId": "warehouse"}
                )
            case "atlas":
                url = stack.enter_context(serving(atlas.StandInAtlas())).url
                yield Place("ATLAS", {"baseUrl": url, "login": atlas.USER, "password": atlas.PASSWORD})


def assert_same_views(workspace, names):
    for name in names:
        for changes in (
            {},
            {"depth": 40, "direction": Direction.BOTH, "include_jobs": True, "layers": frozenset()},
        ):
            held, derived = (saved_view(workspace, name, source, **changes) for source in (NAME, "models"))
            assert shape(held) == shape(derived), name


def test_the_samples_views_traces_and_impact_are_those_of_the_models(place, tmp_path):
    workspace = place.open(writable_copy(CITY_BIKES, tmp_path), unique("bikes"))
    assert exported(workspace, NAME).delivered == len(workspace.lineage().jobs)

    assert_same_views(workspace, workspace.views())
    assert not check_seeds(workspace, source=NAME).missing
    fact = next(one for key, one in workspace.lineage().datasets.items() if key.name == "f_payments")
    for column in fact.columns[-2:]:
        held, derived = (
            trace_column(workspace, f"f_payments.{column.name}", source=one) for one in (NAME, "models")
        )
        assert len(derived.path.steps) > 1
        assert (held.path.columns, set(held.path.steps)) == (derived.path.columns, set(derived.path.steps))
    for target in ("hub_member", "workshop-bikes.model"):
        held, derived = (find_impact(workspace, target, source=one) for one in (NAME, "models"))
        assert len(derived.affected) > 1
        assert (held.affected, held.warnings) == (derived.affected, derived.warnings)


@needs_retail
def test_the_retail_samples_views_are_those_of_the_models(place, tmp_path):
    home = writable_copy(RETAIL, tmp_path)
    workspace = place.open(home, unique("retail"), environment_files=(str(RETAIL_ENVIRONMENT),))
    exported(workspace, NAME)
    assert_same_views(workspace, ["f_orders-upstream"])


def test_every_type_of_table_comes_back_whole_from_a_first_question(place, tmp_path):
    home, environment = writable_copy(TABLE_TYPES, tmp_path), unique("types")
    workspace = place.open(home, environment, group="library")
    exported(workspace, NAME)
    jobs = list(workspace.lineage().jobs.values())

    held = workspace.backend(NAME).fetch().jobs
    for job in jobs:
        back = held[job.key]
        assert set(back.column_edges) == set(job.column_edges)
        assert back.referenced_columns == job.referenced_columns
        assert (back.aliases, back.warnings, back.query) == (job.aliases, job.warnings, job.query)
        assert (back.outputs, replace(back.identity, export_run_id=None)) == (job.outputs, job.identity)
    linked = [
        job for job in jobs if any(link in workspace.lineage() for one in job.inputs for link in one.symlinks)
    ]
    aliases = [
        TableSeed(alias.logical_name, alias.layer, alias.model_name) for job in jobs for alias in job.aliases
    ]
    for seed in (*(JobSeed(job.key.name) for job in (*jobs[::15], *linked)), *aliases[:2]):
        fresh = place.open(home, environment, group="library")
        assert shape(view(NAME, seed, "BOTH", workspace=fresh)) == shape(
            view("models", seed, "BOTH", workspace=workspace)
        )


def test_environments_and_groups_neither_erase_nor_satisfy_each_other(place, small):
    small.model("other.hdv", hub("hub_shop"), satellite("sat_shop", "hub_shop", "city"))
    small.group("people", "vault.hdv")
    small.group("shops", "other.hdv")
    for table, model in (("sat_person", "vault"), ("sat_shop", "other")):
        small.view(table, modelLayer="DV", modelName=model, logicalTable=table)
        small.view(f"{table}-dataset", seedKind="DATASET", datasetName=table)
    dev, prod, datasets = unique("dev"), unique("prod"), unique("shared")

    def opened(environment, group):
        return place.open(small.home, environment, group=group, dataset_namespace=datasets)

    def missing(environment):
        return {check.view for check in check_seeds(opened(environment, None), source=NAME).missing}

    exported(opened(dev, "people"), NAME, prune=True)
    assert missing(prod) == {"sat_person", "sat_person-dataset", "sat_shop", "sat_shop-dataset"}
    exported(opened(dev, "shops"), NAME, prune=True)
    exported(opened(prod, "people"), NAME, prune=True)
    assert (missing(dev), missing(prod)) == (set(), {"sat_shop", "sat_shop-dataset"})

    small.model("vault.hdv", hub("hub_person"))
    assert exported(opened(dev, "people"), NAME, prune=True).removed == ("dv/vault/sat_person",)
    assert (missing(dev), missing(prod)) == (
        {"sat_person", "sat_person-dataset"},
        {"sat_shop", "sat_shop-dataset"},
    )
    in_prod = view(NAME, TableSeed("sat_person"), workspace=opened(prod, "people"))
    assert {node.key.namespace for node in in_prod.nodes if node.key.kind == "job"} == {f"{prod}/small"}


def test_a_seed_in_another_namespace_is_shown_and_said_to_be(place, small):
    table = unique("hub").replace("-", "_")
    small.model("vault.hdv", hub(table))
    exported(place.open(small.home, unique("old")), NAME)
    found = view(NAME, TableSeed(table, Layer.DV, "vault"), workspace=place.open(small.home, unique("new")))
    assert found.seed.name == table
    assert codes_of(found) == ["SEED_IN_OTHER_NAMESPACE"]


def test_a_changed_job_leaves_no_stale_edge_and_a_deleted_one_no_leftover(place, small):
    environment = unique("stale")

    def chain(*tables):
        small.model("rules.hbv", *(business_table(name, f"select id from {reads}") for name, reads in tables))
        return place.open(small.home, environment)

    exported(chain(("middle", "a join b using (id)"), ("last", "middle")), NAME)
    workspace = chain(("middle", "a join c using (id)"), ("last", "middle"))
    exported(workspace, NAME)
    assert {"a > bv/rules/middle", "c > bv/rules/middle"} == {
        arrow
        for arrow in arrows(view(NAME, "last", workspace=workspace))
        if arrow.endswith("> bv/rules/middle")
    }

    workspace = chain(("last", "a"))
    assert export(workspace, NAME, prune=True, dry_run=True).receipts[0].removed == ("bv/rules/middle",)
    assert "a > bv/rules/middle" in arrows(view(NAME, "last", workspace=workspace))
    assert exported(workspace, NAME, prune=True).removed == ("bv/rules/middle",)
    assert arrows(view(NAME, DatasetSeed("a", environment), "BOTH", workspace=workspace)) == [
        "a > bv/rules/last",
        "bv/rules/last > last",
    ]
    for gone in ("b", "middle"):
        small.view(gone, seedKind="DATASET", datasetName=gone)
    assert len(check_seeds(place.open(small.home, environment), source=NAME).missing) == 2


def test_an_export_of_one_model_removes_nothing(place, small):
    environment = unique("part")
    small.model("other.hdv", hub("hub_shop"))
    small.group("all", "vault.hdv", "other.hdv")
    exported(place.open(small.home, environment), NAME)
    assert exported(place.open(small.home, environment, models=("models/other.hdv",)), NAME).removed == ()
    assert view(NAME, TableSeed("sat_person"), workspace=place.open(small.home, environment)).warnings == ()


def test_two_groups_may_have_a_model_in_common(place, small):
    environment = unique("common")
    small.model("other.hdv", hub("hub_shop"))
    small.group("all", "vault.hdv", "other.hdv")
    small.group("people", "vault.hdv")
    for group in ("all", "people"):
        workspace = place.open(small.home, environment, group=group)
        assert exported(workspace, NAME, prune=True).removed == ()
    assert view(NAME, TableSeed("sat_person"), workspace=workspace).warnings == ()


def test_a_misspelt_seed_gets_near_matches(place, small):
    workspace = place.open(small.home, unique("near"))
    exported(workspace, NAME)
    with pytest.raises(SeedNotFoundError) as raised:
        view(NAME, TableSeed("sat_persn"), workspace=workspace)
    assert raised.value.near_matches[0].name == "sat_person"


def test_impact_says_that_an_unreadable_query_may_be_downstream_too(place, small):
    small.model("rules.hbv", business_table("broken", "select from from ((("))
    workspace = place.open(small.home, unique("doubt"))
    exported(workspace, NAME)
    assert "SQL_NOT_PARSED" in codes_of(find_impact(workspace, "hub_person", source=NAME))


@pytest.mark.parametrize(
    ("namespace", "table"),
    [
        ("jdbc:h2:mem:dw", "a:b"),
        ("postgres://db:5432", "2024 Order Lines"),
        ("Sales DB", "50% #1?"),
        ("本番", "顧客"),
    ],
)
def test_awkward_names_come_back_as_they_were(place, small, namespace, table):
    small.model("vault.hdv", hub(table), satellite("sat_person", table, "name"))
    namespace = f"{unique('odd')}.{namespace}"
    workspace = place.open(small.home, namespace)
    exported(workspace, NAME)
    for seed, direction in ((DatasetSeed(table, namespace), "BOTH"), (TableSeed("sat_person"), "UPSTREAM")):
        held = view(NAME, seed, direction, workspace=place.open(small.home, namespace))
        assert shape(held) == shape(view("models", seed, direction, workspace=workspace))


@pytest.mark.parametrize("naming", ["hop", "openlineage"])
def test_seeds_resolve_under_both_namings(place, small, naming):
    host, environment = unique("db"), unique("named")
    for connection in ("DW", "CRM"):
        small.connection(connection, hostname=host)
    seeds = {"sat_person": environment, "crm": environment, "dw.public.sat_person": f"postgres://{host}:5432"}
    for name, namespace in seeds.items():
        small.view(name, seedKind="DATASET", datasetName=name, datasetNamespace=namespace)
    small.view("table", modelLayer="DV", modelName="vault", logicalTable="sat_person")
    workspace = place.open(small.home, environment, naming=naming)
    exported(workspace, NAME)

    checks = check_seeds(place.open(small.home, environment), source=NAME).checks
    expected = {"hop": {"sat_person", "crm"}, "openlineage": {"dw.public.sat_person", "crm.public.person"}}
    assert {check.seed and check.seed.name for check in checks} == expected[naming]
    assert_same_views(workspace, workspace.views())


def test_a_renamed_groups_tables_are_removed_and_nobody_elses(place, small):
    here, there = f"{unique('lost')}/shared", unique("there")
    small.model("other.hdv", hub("hub_shop"))
    small.model("third.hdv", hub("hub_van"))
    small.model("theirs.hdv", hub("hub_theirs"))
    small.group("before", "vault.hdv", "other.hdv")
    small.group("vans", "third.hdv")
    small.group("theirs", "theirs.hdv")
    for environment, group in ((here, "before"), (here, "vans"), (there, "before")):
        exported(place.open(small.home, environment, group=group), NAME)
    exported(place.open(small.home, here, group="theirs", project_key="neighbour"), NAME)
    for group in ("before", "theirs"):
        (small.home / "metadata" / "resource-definition-group" / f"{group}.json").unlink()
    small.group("after", "vault.hdv")

    assert "OLDER_EXPORT" in codes_of(
        view(NAME, TableSeed("hub_shop"), workspace=place.open(small.home, here))
    )
    assert exported(place.open(small.home, here, models=("models/vault.hdv",)), NAME).removed == ()
    workspace = place.open(small.home, here, group="after")
    assert exported(workspace, NAME, prune=True).removed == ("dv/other/hub_shop",)
    held = {(key.namespace, key.name.rpartition("/")[2]) for key in workspace.backend(NAME).fetch().jobs}
    assert {name for space, name in held if space == here} == {
        "hub_person",
        "sat_person",
        "hub_van",
        "hub_theirs",
    }
    assert (f"{there}/small", "hub_shop") in held
    assert view(NAME, TableSeed("sat_person"), workspace=place.open(small.home, here)).warnings == ()


def test_a_renamed_table_fails_a_strict_check_after_an_export_of_its_model(place, small):
    environment = unique("renamed")
    small.view("people", modelLayer="DV", modelName="vault", logicalTable="sat_person")

    def export_with(name, **settings):
        small.model("vault.hdv", hub("hub_person"), satellite(name, "hub_person", "name"))
        assert exported(place.open(small.home, environment, **settings), NAME).removed == ()
        return check_seeds(place.open(small.home, environment), source=NAME, strict=True)

    assert not export_with("sat_person").missing
    with pytest.raises(InputError, match=r"OLDER_EXPORT.*sat_person"):
        export_with("sat_human", models=("models/vault.hdv",))
    small.model("vault.hdv", hub("hub_person"), satellite("sat_person", "hub_person", "name"))
    exported(place.open(small.home, environment), NAME, prune=True)
    assert not check_seeds(place.open(small.home, environment), source=NAME, strict=True).missing


def test_the_sample_of_pipelines_comes_back_whole(place, tmp_path):
    home = writable_copy(COFFEE_ROASTER, tmp_path)
    workspace = place.open(
        home, unique("coffee"), dataset_namespace=None, environment_files=("environments/dev.json",)
    )
    jobs = workspace.lineage().jobs
    assert exported(workspace, NAME).delivered == len(jobs)

    assert_same_views(workspace, workspace.views())
    assert not check_seeds(workspace, source=NAME).missing
    held, derived = (find_impact(workspace, "shop.orders.status", source=one) for one in (NAME, "models"))
    assert (held.affected, held.warnings) == (derived.affected, derived.warnings)
    stored = workspace.backend(NAME).fetch().jobs
    for key, job in jobs.items():
        assert set(stored[key].column_edges) == set(job.column_edges)
        for name in ("origin", "project_key", "run_by", "outputs", "warnings", "query"):
            assert getattr(stored[key], name) == getattr(job, name)


def test_groups_share_the_pipelines_and_either_prunes_a_deleted_one(place, small):
    small.feed("till", "id")
    small.model("other.hdv", hub("hub_shop", feed="till"))
    small.group("people", "vault.hdv")
    small.group("shops", "other.hdv")
    copying(small.home, "fill", "SELECT id, name FROM raw", "person", "CRM")
    copying(small.home, "far", "SELECT name FROM sat_person", "copy", "${CONNECTION}")
    deleted = copying(small.home, "mail", "SELECT city FROM sat_person", "mailing")
    environment = unique("dev")

    def sent_by(group):
        workspace = place.open(small.home, environment, group=group, dataset_namespace=None)
        removed = exported(workspace, NAME, prune=True).removed
        held = workspace.backend(NAME).fetch()
        assert not {"OLDER_EXPORT", "EXPORT_INCOMPLETE"} & {one.code for one in held.all_warnings()}
        own = (
            job for key, job in held.jobs.items() if job.is_pipeline and key.namespace.startswith(environment)
        )
        return removed, {job.key.name: (job.inputs, job.outputs) for job in own}

    first = sent_by("people")
    assert sent_by("shops") == first
    assert sorted(first[1]) == ["pipeline/far", "pipeline/fill", "pipeline/mail"]
    deleted.unlink()
    removed, left = sent_by("people")
    assert (removed, sorted(left)) == (("pipeline/mail",), ["pipeline/far", "pipeline/fill"])
