"""Every place where Hop keeps things, and every place where Airflow keeps a project."""

import json
import shutil

import pytest

from hop_lineage_provider.api import Settings, Workspace, check_seeds
from hop_lineage_provider.core.errors import InputError
from hop_lineage_provider.hooks import HopProjectHook
from tests.support.airflow import project_connection
from tests.support.command import hop_lineage, hop_lineage_json
from tests.support.projects import SmallProject, business_table, codes_of, edit, workspace_of, write
from tests.support.samples import CITY_BIKES


def listed(**values):
    return {"variables": [{"name": name, "value": value} for name, value in values.items()]}


def connection(folder, name, host):
    write(folder / "rdbms" / f"{name}.json", {"rdbms": {"POSTGRESQL": {"hostname": host}}})


@pytest.fixture
def hop(tmp_path):
    """Shared metadata and the projects root, base and edw, each the next one's parent."""
    for name, parent in (("root", "default"), ("base", "Root"), ("edw", "base")):
        variables = listed(**{"WHO": name, name.upper(): "${PROJECT_HOME}"})
        write(tmp_path / name / "project-config.json", {"parentProjectName": parent, "config": variables})
    for place, names in {"hop/config": "abcd", "root": "bcd", "base": "cd", "edw": "d"}.items():
        for name in names:
            connection(tmp_path / place / "metadata", name, place)
    write(tmp_path / "edw" / "prod.json", listed(STAGE="prod", BASE="environment"))
    registry = {
        "projectConfigurations": [
            {"projectName": name, "projectHome": f"../{name}"} for name in ("root", "base", "edw")
        ],
        "lifecycleEnvironments": [
            {"name": "prod", "projectName": "edw", "configurationFiles": ["${PROJECT_HOME}/prod.json"]}
        ],
        "defaultEnvironment": "prod",
    }
    stored = {**listed(STAGE="none", WHO="hop"), "sharedMetadataFolder": "${HOP_CONFIG_FOLDER}/metadata"}
    return write(tmp_path / "hop" / "config" / "hop-config.json", {**stored, "projectsConfig": registry})


def hosts(project):
    return [project.metadata.connection(name).hostname for name in project.metadata.names("rdbms")]


@pytest.mark.parametrize("chosen", [{}, {"home": "EDW"}, {"environment": "prod"}])
def test_shared_metadata_then_parents_then_the_project_the_later_winning(hop, chosen):
    project = Workspace(Settings(hop_config=str(hop.parent), **chosen)).project
    assert hosts(project) == ["hop/config", "root", "base", "edw"]
    text = "${WHO} ${STAGE} ${BASE} ${PARENT_PROJECT_NAME} ${HOP_ENVIRONMENT_NAME}"
    assert (project.variables.expand(text), project.warnings) == ("edw prod environment base prod", [])
    assert project.variables.get("ROOT") == str(project.home)


def test_the_default_environment_never_pulls_in_another_project(hop, tmp_path):
    project = workspace_of(tmp_path / "base", hop_config=str(hop)).project
    assert (project.key, project.variables.get("STAGE")) == ("base", "none")
    with pytest.raises(InputError, match="belongs to another project"):
        _ = workspace_of(tmp_path / "base", hop_config=str(hop), environment="prod").project


@pytest.mark.parametrize(
    ("chosen", "cause"),
    [({"environment": "PROD"}, "It has: prod"), ({"home": "dw"}, "It has: root, base, edw")],
)
def test_an_unknown_name_lists_the_known_ones(hop, chosen, cause):
    with pytest.raises(InputError, match=cause):
        _ = Workspace(Settings(hop_config=str(hop), **chosen)).project


def test_without_an_installation_a_parent_is_a_warning_until_its_folder_is_given(hop, tmp_path):
    assert codes_of(workspace_of(tmp_path / "edw").project) == ["PARENT_NOT_FOUND"]
    project = workspace_of(tmp_path / "edw", parents=("../base", "../root")).project
    assert (hosts(project), project.warnings) == (["root", "base", "edw"], [])


def test_a_loop_among_parents_is_an_error(hop, tmp_path):
    edit(tmp_path / "root" / "project-config.json", "default", "edw")
    with pytest.raises(InputError, match="PARENT_LOOP"):
        _ = Workspace(Settings(hop_config=str(hop))).project


def single_file(home):
    objects = {}
    for file in sorted((home / "metadata").glob("*/*.json")):
        objects.setdefault(file.parent.name, []).append({**json.loads(file.read_text()), "unset": None})
    return json.dumps(objects).replace("/", "\\/")


@pytest.mark.parametrize(
    "way", ["exported", "under another name", "given as a file", "given as text", "another folder"]
)
def test_metadata_in_any_form_gives_the_same_lineage(bikes, tmp_path, way):
    expected, text, settings = workspace_of(bikes).lineage().jobs, single_file(bikes), {}
    (bikes / "metadata").rename(tmp_path / "a,b")
    config = json.loads((bikes / "project-config.json").read_text())
    match way:
        case "exported":
            write(bikes / "metadata.json", text)
        case "under another name":
            config["autoExportMetadataFilename"] = write(bikes / "all.json", text).name
        case "given as a file":
            settings["metadata"] = str(write(tmp_path / "shared.json", text))
        case "given as text":
            settings["metadata"] = text
        case "another folder":
            config["metadataBaseFolder"] = "${PROJECT_HOME}/../a,b"
    write(bikes / "project-config.json", config)
    assert workspace_of(bikes, **settings).lineage().jobs == expected


def test_the_folder_beats_a_stale_export_and_the_doctor_says_so(bikes):
    write(bikes / "metadata.json", single_file(bikes))
    assert "STALE" not in hop_lineage("doctor", "--project", bikes).stdout
    edit(bikes / "metadata/resource-definition-group/bikes.json", "models/revenue.hdm", "models/trips.hdm")
    assert not any(key.name.endswith("f_payments") for key in workspace_of(bikes).lineage().jobs)
    assert "metadata.json differs from the metadata folder in: resource-definition-group bikes" in (
        hop_lineage("doctor", "--project", bikes, status=1).stdout
    )


@pytest.mark.parametrize("name", ["current", "3f2a9c1d", "my checkout (ü)"])
def test_a_renamed_checkout_keeps_its_catalog_and_its_job_names(bikes, name):
    expected = workspace_of(bikes).lineage().jobs.keys()
    workspace = workspace_of(bikes.rename(bikes.with_name(name)))
    assert (workspace.lineage().jobs.keys(), workspace.lineage().all_warnings()) == (expected, ())


def test_without_a_catalog_a_view_shows_the_key_but_only_against_a_checkouts_name(tmp_path):
    project = SmallProject(tmp_path)
    shutil.rmtree(project.home / "catalog-data")
    project.view("v", logicalTable="hub_person", jobNamespace="hop-data-vault/edw")
    assert project.workspace().project.key == "small"
    assert workspace_of(project.home.rename(tmp_path / "current")).project.key == "edw"


def test_paths_in_another_letter_case_are_found(bikes):
    expected = workspace_of(bikes).lineage().jobs
    edit(bikes / "metadata/resource-definition-group/bikes.json", "models/trips.hdm", "Models\\\\Trips.HDM")
    edit(bikes / "models/trips.hdm", "shared-dimensions.hdm", "Shared-Dimensions.hdm")
    (bikes / "metadata/rdbms/Warehouse.json").rename(bikes / "metadata/rdbms/warehouse.JSON")
    assert workspace_of(bikes).lineage().jobs == expected


def test_a_project_in_an_object_store():
    from upath import UPath

    home = UPath("memory://bucket/deploy/current")
    for file in filter(lambda file: file.is_file(), CITY_BIKES.rglob("*")):
        (home / file.relative_to(CITY_BIKES).as_posix()).write_bytes(file.read_bytes())
    try:
        workspace = workspace_of(home)
        assert workspace.lineage().jobs.keys() == workspace_of(CITY_BIKES).lineage().jobs.keys()
        assert (len(check_seeds(workspace).checks), workspace.lineage().all_warnings()) == (5, ())
    finally:
        home.fs.rm("/bucket", recursive=True)


def test_nothing_is_ever_written_into_the_project(bikes, tmp_path):
    before = {file: file.stat().st_mtime_ns for file in (bikes, *bikes.rglob("*"))}
    for command in (
        ("export", "--to", tmp_path / "out"),
        ("view", "f_trips-upstream"),
        ("check",),
        ("doctor",),
    ):
        hop_lineage(*command, "--project", bikes)
    assert {file: file.stat().st_mtime_ns for file in (bikes, *bikes.rglob("*"))} == before


def test_a_home_on_one_of_hops_named_file_systems_says_what_to_use():
    assert "s3://" in hop_lineage("check", "--project", "myminio://bucket/edw", status=2).stderr


def test_a_resolvers_value_comes_from_airflow_and_is_never_shown(tmp_path, monkeypatch):
    project = SmallProject(tmp_path)
    project.connection("DW", password="#{vault:dw:password}")
    project.model("rules.hbv", business_table("t", "SELECT '#{vault:dw:password} ${SALT}' AS x"))
    with pytest.raises(InputError, match=r"needs #\{vault:dw:password\}"):
        project.workspace().project.metadata.connection("DW").plain_password(project.workspace().variables)
    secrets = {"#{vault:dw:password}": "connection:dw", "SALT": "variable:salt"}
    monkeypatch.setenv("AIRFLOW_CONN_HOP_DEFAULT", project_connection(home=project.home, secrets=secrets))
    monkeypatch.setenv("AIRFLOW_CONN_DW", "postgres://me:sesame@db/dw")
    monkeypatch.setenv("AIRFLOW_VAR_SALT", "sesame too")
    workspace = HopProjectHook().workspace()
    assert workspace.project.metadata.connection("DW").plain_password(workspace.variables) == "sesame"
    assert "sesame" not in repr((workspace.settings, workspace.lineage().jobs))


def test_the_processs_environment_is_used_only_when_asked(bikes, monkeypatch):
    monkeypatch.setenv("STAGE", "live")
    command = (
        "view",
        "--table",
        "dm/trips/f_trips",
        "--project",
        bikes,
        "--dataset-namespace",
        "${STAGE}",
        "--no-ops",
    )
    hop_lineage(*command, status=2)
    assert hop_lineage_json(*command, "--os-var", "STAGE")["seed"] == "dataset:live:f_trips"


@pytest.mark.parametrize(
    "setting", ["${PROJECT_HOME}/one, ${PROJECT_HOME}/two,", "one,absent,two", "${BOTH}"]
)
@pytest.mark.parametrize("name", ["edw", "edw,copy"])
def test_of_several_metadata_folders_the_last_wins(tmp_path, setting, name):
    home = write(tmp_path / name / "project-config.json", {"metadataBaseFolder": setting}).parent
    for folder, names in {"one": "ab", "two": "b"}.items():
        for one in names:
            connection(home / folder, one, folder)
    project = workspace_of(home, variables={"BOTH": "one,two"}).project
    assert (hosts(project), project.warnings) == (["one", "two"], [])


def test_a_metadata_folder_that_is_not_there_is_a_warning(tmp_path):
    write(tmp_path / "project-config.json", {"metadataBaseFolder": "${PROJECT_HOME}/metdata"})
    assert codes_of(workspace_of(tmp_path).project) == ["METADATA_NOT_FOUND"]


def test_an_environment_files_path_may_use_the_projects_variables(tmp_path):
    write(tmp_path / "project-config.json", {"config": listed(STAGES="${PROJECT_HOME}/stages")})
    write(tmp_path / "stages" / "test.json", listed(STAGE="test"))
    project = workspace_of(tmp_path, environment_files=("${STAGES}/test.json",)).project
    assert project.variables.get("STAGE") == "test"


def test_a_configuration_folder_needs_no_file_when_the_project_is_given(bikes, tmp_path, monkeypatch):
    monkeypatch.setenv("HOP_CONFIG_FOLDER", str(tmp_path))
    assert "sat_member" in hop_lineage("impact", "hub_member", "--project", bikes).stdout
    with pytest.raises(InputError, match="FILE_NOT_FOUND"):
        _ = workspace_of(bikes, hop_config=str(tmp_path / "mistyped")).project
