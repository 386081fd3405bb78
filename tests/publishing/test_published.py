import json
import shutil
import zipfile
from dataclasses import replace

import pytest

from hop_lineage_provider.api.export import export_lineage
from hop_lineage_provider.core.errors import HopLineageError, InputError
from hop_lineage_provider.core.names import dataset_key
from hop_lineage_provider.publishing.folder import read_published
from hop_lineage_provider.web.listing_routes import wave_of_project
from hop_lineage_provider.web.projects import page_project
from hop_lineage_provider.workspace.settings import Settings
from hop_lineage_provider.workspace.workspace import Workspace
from tests.support.page_projects import bikes, commit_of, edit
from tests.support.samples import ROOT, TABLE_TYPES

SECRET = "s3cr3t-value"


@pytest.fixture
def home(tmp_path):
    return bikes(tmp_path)


@pytest.fixture
def settings(home, tmp_path):
    return Settings(home=str(home), published=str(tmp_path / "published"))


def export(settings, **changes):
    export_lineage(Workspace(replace(settings, **changes)))


def tables(settings, **changes):
    return {key.name for key in read_published(Workspace(replace(settings, **changes))).lineage.datasets}


def all_that_is_shown(project):
    shown = {"wave": wave_of_project(project, None).to_json()}
    for name, question in project.views.items():
        view = project.timed(project.evaluate(question, None, ()), None)
        definitions = project.definitions
        shown[name] = view.edges, view.critical_path, view.question
        for node in view.nodes:
            found = [definitions.find(node, kind) for kind in definitions.kinds_for(node)]
            shown[name, node.key] = (
                node.layer,
                node.dataset,
                node.load,
                node.job and set(node.job.column_edges),
                found,
            )
    return shown


@pytest.mark.parametrize("store", ["folder", "memory"])
def test_without_the_project_the_page_shows_all_that_it_would_with_it(home, settings, tmp_path, store):
    if store == "memory":
        settings = replace(settings, published=f"memory:///{tmp_path.name}")
    export(settings)
    expected, commit = (
        all_that_is_shown(page_project(Workspace(replace(settings, published=None)))),
        commit_of(home),
    )
    shutil.rmtree(home)
    published = page_project(Workspace(settings))
    assert all_that_is_shown(published) == expected
    assert published.revision == (commit, "city-bikes/")


def test_a_new_export_is_seen_at_once(home, settings):
    export(settings)
    assert "f_trips" in tables(settings)
    edit(home / "models/trips.hdm", "<tableName>f_trips<", "<tableName>f_rides<")
    export(settings)
    assert tables(settings) & {"f_trips", "f_rides"} == {"f_rides"}


def test_an_export_of_one_model_removes_nothing(settings):
    export(settings)
    before = all_that_is_shown(page_project(Workspace(settings)))
    export(settings, models=("models/trips.hdm",))
    after = all_that_is_shown(page_project(Workspace(settings)))
    assert after.keys() == before.keys()


def test_groups_add_up(tmp_path):
    settings = Settings(home=str(TABLE_TYPES), published=str(tmp_path))
    for group in ("library", "reports"):
        export(settings, group=group)
    jobs = read_published(Workspace(settings)).lineage.jobs.values()
    assert {job.identity.resource_group for job in jobs} == {"library", "reports"}


def test_a_group_that_was_renamed_leaves_nothing_behind(home, settings):
    export(settings)
    groups = home / "metadata/resource-definition-group"
    (groups / "bikes.json").rename(groups / "cycles.json")
    edit(home / "models/trips.hdm", "f_trips", "f_rides")
    export(settings)
    assert "f_trips" not in tables(settings)


def test_environments_that_share_a_folder_see_only_their_own(settings):
    environments = [{"job_namespace": "dev"}, {"environment_files": ("environments/prod.json",)}, {}]
    for number, environment in enumerate(environments):
        export(settings, **environment, dataset_namespace=f"n{number}")
    for number, environment in enumerate(environments):
        lineage = read_published(Workspace(replace(settings, **environment))).lineage
        assert {key.namespace for key in lineage.datasets} == {f"n{number}"}
    with pytest.raises(InputError, match="NOT_PUBLISHED"):
        tables(settings, job_namespace="test")
    with pytest.raises(InputError, match="AMBIGUOUS_PUBLICATION"):
        tables(settings, home=None)


def test_a_checkout_with_another_name_on_each_machine_finds_its_publication(home, settings, tmp_path):
    export(settings, home=str(home.rename(tmp_path / "3f2a9c")))
    assert "f_trips" in tables(settings, home="/bundles/current")


def test_a_project_that_has_published_nothing_does_not_get_anothers(settings):
    export(settings)
    with pytest.raises(InputError, match=r"NOT_PUBLISHED.*holds only: city-bikes"):
        tables(settings, home="/projects/ferries")


@pytest.mark.parametrize(
    ("exported", "asking", "is_own"),
    [
        ("srv/rentals", "srv/ferries", False),
        ("srv/rentals", "/projects/current", False),
        ("srv/rentals/hop", "srv/ferries/hop", False),
        ("srv/rentals/current", "srv/ferries/current", False),
        ("srv/rentals/3f2a9c1", "srv/ferries/current", False),
        ("srv/rentals", "srv/rentals", True),
        ("srv/rentals/3f2a9c1", "srv/rentals/current", True),
        ("bundles/git/versions/3f2a9c1/hop", "dags/hop", True),
    ],
)
def test_a_project_whose_key_is_not_its_folders_name_is_known_by_its_path(
    home, settings, tmp_path, exported, asking, is_own
):
    export(settings, home=str(shutil.move(home, tmp_path / exported)))
    shutil.rmtree(tmp_path / exported)
    if is_own:
        assert "f_trips" in tables(settings, home=str(tmp_path / asking))
    else:
        with pytest.raises(InputError, match="NOT_PUBLISHED"):
            tables(settings, home=str(tmp_path / asking))


def test_a_project_does_not_get_the_publication_of_a_folder_of_the_same_name(settings, tmp_path):
    export(settings)
    other = str(tmp_path / "finance" / "city-bikes")
    with pytest.raises(InputError, match=r"NOT_PUBLISHED.*folder of the same name"):
        tables(settings, home=other)
    assert "f_trips" in tables(settings, home=other, project_key="city-bikes")
    assert "f_trips" in tables(settings, home="/another-machine/city-bikes")


def test_only_a_projects_own_damaged_file_stops_it(settings, tmp_path):
    export(settings)
    (own,) = (tmp_path / "published").iterdir()
    for name in ("ferries-0123456789", "city-bikes-0123456789"):
        own.with_name(f"{name}.lineage.zip").write_text("torn")
    assert "f_trips" in tables(settings)
    with pytest.raises(InputError, match="NOT_PUBLISHED"):
        tables(settings, home="/projects/trams")
    with pytest.raises(InputError, match=r"BAD_PUBLICATION.*ferries"):
        tables(settings, home="/projects/ferries")
    own.write_text("torn")
    with pytest.raises(InputError, match="BAD_PUBLICATION"):
        tables(settings)


def test_no_secret_is_published(home, settings, tmp_path):
    edit(home / "metadata/rdbms/Warehouse.json", "Encrypted ", SECRET)
    edit(
        home / "models/trips.hdm",
        "<tables>",
        f"<configuration><password>{SECRET}</password></configuration><tables>",
    )
    record = home / "catalog-data/hop/city-bikes/sources/rentals-trips.json"
    extra = {
        "physicalIcebergTable": {
            "s3SecretKey": SECRET,
            "catalogUri": f"https://hop:{SECRET}@lake/a?sig={SECRET}",
        },
        "variables": [{"name": "API_TOKEN", "value": SECRET}],
        "note": f"Encrypted {SECRET}",
    }
    record.write_text(json.dumps(json.loads(record.read_text()) | extra))
    export(settings, variables={"DB_PASSWORD": SECRET}, git_url=f"https://me:{SECRET}@git.example.com/a/b")
    (file,) = (tmp_path / "published").iterdir()
    with zipfile.ZipFile(file) as archive:
        assert b"https://lake/a" in archive.read("definitions.json")
        assert not [name for name in archive.namelist() if SECRET.encode() in archive.read(name)]


def test_with_ops_down_the_lineage_is_published_and_the_page_says_what_is_missing(home, settings):
    (home / "ops/ops.sqlite").unlink()
    export(settings)
    project = page_project(Workspace(settings))
    view = project.timed(project.evaluate(project.views["f_trips-upstream"], None, ()), None)
    assert [warning.code for warning in view.warnings] == ["OPS_UNAVAILABLE"]


def test_a_broken_view_is_published_as_its_error(home, settings):
    (home / "views/torn.hlv").write_text("<hop-lineage-view>")
    export(settings)
    assert read_published(Workspace(settings)).views["torn"].code == "BAD_XML"


@pytest.mark.parametrize(
    ("manifest", "code"), [("{}", "BAD_PUBLICATION"), ('{"version": 2}', "PUBLICATION_TOO_NEW")]
)
def test_a_file_that_cannot_be_read_is_named(tmp_path, manifest, code):
    with zipfile.ZipFile(tmp_path / "a.lineage.zip", "w") as archive:
        archive.writestr("manifest.json", manifest)
    with pytest.raises(HopLineageError, match=f"{code}.*a.lineage.zip"):
        read_published(Workspace(Settings(published=str(tmp_path))))


def test_the_first_format_stays_readable():
    project = page_project(Workspace(Settings(published=str(ROOT / "tests/stored/published-1"))))
    shown = all_that_is_shown(project)
    _, dataset, load, column_edges, definitions = shown[
        "f_trips-upstream", dataset_key("Warehouse", "sat_trip_route")
    ]
    assert (load.last_ms, load.slow) == (412_000, True)
    assert "distance_m" in {column.name for column in dataset.columns} & {
        edge.target_column for edge in column_edges
    }
    assert [definition.file for definition in definitions] == ["models/bike-vault.hdv"] * 2
    assert (len(project.views), shown["wave"]["success"]) == (5, True)
