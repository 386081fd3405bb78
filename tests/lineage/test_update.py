"""After any edits, a lineage that was brought up to date is exactly that of a fresh derivation."""

import os
import random
import re
from copy import deepcopy
from dataclasses import replace
from pathlib import Path

import pytest
from lxml import etree

from hop_lineage_provider.api import Settings, Workspace, check_seeds
from hop_lineage_provider.hop.models import files as model_files
from hop_lineage_provider.lineage import derive, queries, update
from hop_lineage_provider.workspace import halves
from hop_lineage_provider.workspace.cache import WorkspaceCache
from tests.support.pipelines import run, transform, workflow, write_pipeline
from tests.support.projects import (
    SmallProject,
    business_table,
    dimension,
    edit,
    hub,
    outcome,
    workspace_of,
    write,
)
from tests.support.random_project import RandomProject
from tests.support.samples import CITY_BIKES, TABLE_TYPES, writable_copy

ROASTER = CITY_BIKES.with_name("coffee-roaster")


def mutate(file, files, chance):
    """Removes, renames or copies something, or makes one name into another that the project uses."""
    tree = etree.parse(file)
    leaves = [element for element in tree.iterfind("*/*//*") if not len(element) and element.text]
    leaf, table = chance.choice(leaves), chance.choice(tree.findall("tables/table"))
    other = etree.parse(chance.choice([one for one in files if one.suffix == file.suffix]))
    names = [element.text for element in etree.parse(chance.choice(files)).iterfind("tables/table/name")]
    match chance.randrange(6):
        case 0:
            leaf.getparent().remove(leaf)
        case 1:
            leaf.text += "_2"
        case 2:
            leaf.text = chance.choice(names)
        case 3 if len(tree.findall("tables/table")) > 1:
            table.getparent().remove(table)
        case 4:
            table.addnext(deepcopy(chance.choice(other.findall("tables/table"))))
        case _:
            for name in table.xpath(chance.choice(["name", "tableName", "name|tableName"])):
                name.text = chance.choice([*names, "renamed"])
    tree.write(file)


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize(
    "sample",
    [CITY_BIKES, TABLE_TYPES, CITY_BIKES.with_name("bridges-and-maps")],
    ids=lambda sample: sample.name,
)
def test_random_edits_and_their_undoing(sample, seed, tmp_path):
    home, chance = writable_copy(sample, tmp_path), random.Random(seed)
    files = sorted(file for file in home.rglob("*.h??") if file.suffix not in (".hlv", ".hsl"))
    originals = {file: file.read_bytes() for file in files}
    cache, settings = WorkspaceCache(), Settings(home=str(home), dataset_namespace=[None, "all"][seed % 2])
    cache.get(settings).lineage()
    edited = []
    for _ in range(10):
        if edited and chance.random() < 0.45:
            file = edited.pop()
            file.write_bytes(originals[file])
        else:
            edited.append(chance.choice(files))
            mutate(edited[-1], files, chance)
        assert outcome(cache.get(settings)) == outcome(Workspace(replace(settings, cache="none")))


def mutate_flowchart(file, files, chance):
    """Drops an element, or gives it the text of a namesake in any file. SQL may come to select all."""
    if file.suffix == ".sql":
        words = file.read_text().split(" ")
        words[chance.randrange(len(words))] = chance.choice([*words, "*"])
        file.write_text(" ".join(words))
        return
    tree = etree.parse(file)
    tag = chance.choice(["sql", "table", "filename", "name", "connection", "enabled", "column_name", "type"])
    leaf = chance.choice(tree.findall(f".//{tag}") or tree.findall(".//name"))
    others = (etree.parse(one) for one in files if one.suffix != ".sql")
    if leaf.tag == "sql" and chance.random() < 0.7:
        leaf.text = re.sub(r"(?is)select.*?\sfrom", "SELECT * FROM", leaf.text or "", count=1)
    elif chance.random() < 0.25:
        leaf.getparent().remove(leaf)
    else:
        leaf.text = chance.choice([one.text for other in others for one in other.iter(leaf.tag)])
    tree.write(file)


@pytest.mark.parametrize("seed", range(3))
def test_random_edits_of_pipelines_and_their_undoing(seed, tmp_path):
    home, chance = writable_copy(ROASTER, tmp_path), random.Random(seed)
    write(home / "extra.sql", "SELECT * FROM dw.fact_sales")
    reader = transform(
        "read", "TableInput", connection="Warehouse", sql_from_file="${PROJECT_HOME}/extra.sql"
    )
    write_pipeline(
        home / "extra.hpl", reader, transform("write", "TableOutput", connection="Warehouse", table="t")
    )
    files = sorted(file for file in home.rglob("*") if file.suffix in (".hpl", ".hwf", ".sql"))
    originals = {file: file.read_bytes() for file in files}
    cache, settings = WorkspaceCache(), Settings(home=str(home))
    cache.get(settings).lineage()
    edited = []
    for step in range(7):
        if edited and chance.random() < 0.35:
            file = edited.pop()
            file.write_bytes(originals[file])
        else:
            edited.append(chance.choice(files) if step else home / "extra.sql")
            mutate_flowchart(edited[-1], files, chance)
        assert outcome(cache.get(settings)) == outcome(Workspace(replace(settings, cache="none")))


@pytest.mark.parametrize("seed", range(int(os.environ.get("FUZZ_EXAMPLES", "8"))))
def test_random_projects_from_the_disk_cache(seed, tmp_path):
    project = RandomProject(tmp_path, seed)
    has_groups = (project.home / "metadata/resource-definition-group").exists()
    settings = Settings(
        home=str(project.home),
        dataset_namespace=[None, "all", None][seed % 3],
        naming=None if seed % 7 else "openlineage",
        group="all" if has_groups and seed % 2 else None,
    )
    outcome(Workspace(settings))
    for step in range(8):
        edited = [project.rewrite() for _ in range(1 + (step % 4 == 3))]
        assert outcome(Workspace(settings)) == outcome(Workspace(replace(settings, cache="none"))), edited


@pytest.fixture
def in_halves(mocker):
    """Checks that two processes give what one does. Says whether they did the work."""
    mocker.patch.object(halves, "_may_fork", return_value=True)
    spy, split, chance = mocker.spy(halves, "derive_in_halves"), halves._split, random.Random(0)

    def anywhere(models, selection):
        """The halves must fit however badly the models are shared out."""
        theirs, ours = split(models, selection)
        names = [models.project.relative(file.path) for file in selection.files]
        moved = set(chance.sample(names, len(names) // 2))
        return theirs.difference(names) | moved, ours.union(names) - moved

    mocker.patch.object(halves, "_MOST_WORK", 1)
    mocker.patch.object(halves, "_split", anywhere)

    def check(home):
        mocker.patch.object(halves, "MIN_TABLES", 1)
        together, shared = outcome(workspace_of(home)), spy.spy_return
        mocker.patch.object(halves, "MIN_TABLES", 1_000_000)
        assert together == outcome(workspace_of(home, cache="none"))
        return shared is not None

    return check


# The tests' own process has threads, none of which holds a lock that the child needs.
forks = pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning")


@forks
@pytest.mark.parametrize("seed", range(100, 100 + int(os.environ.get("FUZZ_EXAMPLES", "8"))))
def test_random_projects_in_two_processes_and_an_edit_afterwards(seed, tmp_path, in_halves):
    project = RandomProject(tmp_path, seed)
    for _ in range(2):
        in_halves(project.home)
        project.rewrite()


@forks
@pytest.mark.parametrize("sample", ["city-bikes", "table-types", "bridges-and-maps"])
def test_the_samples_in_two_processes_watch_what_either_read(sample, tmp_path, in_halves):
    home = writable_copy(CITY_BIKES.with_name(sample), tmp_path)
    assert in_halves(home)
    for record in sorted(home.glob("catalog-data/hop/*/sources/*.json"))[:3]:
        record.write_text(record.read_text().replace('"name": "', '"name": "x'))
        in_halves(home)


@forks
@pytest.mark.parametrize("fault", ["no process", "it dies"])
def test_one_process_does_it_all_if_a_second_cannot(fault, mocker, in_halves):
    if fault == "no process":
        mocker.patch("os.fork", side_effect=PermissionError)
    else:
        mocker.patch.object(halves, "_packed_half", side_effect=lambda *_: os._exit(9))
    assert not in_halves(CITY_BIKES)


def test_models_that_belong_together_go_to_one_process_and_a_chain_is_not_split(tmp_path):
    def split():
        workspace = project.workspace()
        found = halves._split(workspace.models, workspace.selection())
        return found and sorted(sorted(Path(unit).stem for unit in half) for half in found)

    project = SmallProject(tmp_path)
    columns = ", ".join(["name"] * 100)
    for area in "ab":
        project.model(f"{area}1.hbv", business_table(f"{area}_rules", f"SELECT {columns} FROM sat_person"))
        project.model(f"{area}2.hdm", dimension(f"d_{area}", f"SELECT {columns} FROM {area}_rules", "name"))
    assert [[unit for unit in half if unit != "vault"] for half in split()] == [["a1", "a2"], ["b1", "b2"]]
    edit(project.home / "models/b2.hdm", "b_rules", "b_rules, d_a")
    assert split() is None


@pytest.fixture
def reached(mocker):
    """Makes an edit, and gives the units that were derived again. None if that was everything."""
    parts = mocker.spy(update, "derive")
    whole = mocker.spy(derive, "derive")

    def units(home, file, old, new):
        settings = Settings(home=str(home))
        outcome(Workspace(settings))
        edit(home / file, old, new)
        parts.reset_mock()
        whole.reset_mock()
        kept = outcome(Workspace(settings))
        found = None if whole.called else set(parts.call_args.args[3].units)
        assert kept == outcome(Workspace(replace(settings, cache="none")))
        return found

    return units


def test_an_edit_to_a_pipeline_reaches_its_readers_only_if_its_columns_change(tmp_path, reached):
    home = SmallProject(tmp_path).home
    chain = {"a": "SELECT id FROM orders", "b": "SELECT id FROM a", "c": "SELECT id FROM b"}
    for name, sql in chain.items():
        reader = transform("read", "TableInput", connection="DW", sql=sql)
        write_pipeline(
            home / f"{name}.hpl", reader, transform("write", "TableOutput", connection="DW", table=name)
        )
    workflow(home / "night.hwf", *(run(f"{name}.hpl", name) for name in chain))
    assert reached(home, "a.hpl", "SELECT id", "SELECT id + 1 AS id") == {"a.hpl", "night.hwf"}
    assert reached(home, "a.hpl", " AS id", " AS id, x") == {"a.hpl", "b.hpl", "night.hwf"}


def test_an_edit_to_a_model_reaches_its_readers_only_if_its_columns_change(tmp_path, reached):
    project = SmallProject(tmp_path)
    project.model("rules.hbv", business_table("rules", "SELECT name FROM sat_person", description="Ours"))
    project.model("by-name.hbv", business_table("by_name", "SELECT name FROM rules"))
    project.model("by-ref.hbv", business_table("by_ref", "SELECT name FROM {{ ref('rules') }}"))
    project.model("last.hdm", dimension("d_last", "SELECT name FROM by_name", "name"))
    home, file = project.home, "models/rules.hbv"
    assert reached(home, file, "Ours", "Theirs") == {file}
    assert reached(home, file, "SELECT name", "SELECT upper(name) AS name, city") == {
        file,
        "models/by-name.hbv",
        "models/by-ref.hbv",
    }
    assert reached(home, file, "upper(", "lower(") == {file}


def test_a_record_and_a_connection_reach_only_their_users(tmp_path, reached):
    project = SmallProject(tmp_path)
    project.connection("Shop")
    record = project.feed("shop", "id", "sign", connection="Shop")
    project.model("shops.hdv", hub("hub_shop", feed="shop"))
    assert reached(project.home, record, "sign", "board") == {"models/shops.hdv"}
    assert reached(project.home, "metadata/rdbms/Shop.json", '"db"', '"other"') == {"models/shops.hdv"}


def test_a_cycle_of_tables_is_derived_whole(tmp_path, reached):
    project = SmallProject(tmp_path)
    project.model("a.hbv", business_table("a", "SELECT name FROM sat_person"))
    project.model("b.hbv", business_table("b", "SELECT * FROM a"))
    assert reached(project.home, "models/a.hbv", "sat_person", "b") is None


def test_editing_a_mart_parses_no_other_sql(bikes, mocker):
    cache, settings = WorkspaceCache(), Settings(home=str(bikes))
    cache.get(settings).lineage()
    statements = mocker.spy(queries, "parse_query")
    edit(bikes / "models/revenue.hdm", "<sourceSql>", "<sourceSql>/* edited */")
    assert any("edited" in job.query.text for job in cache.get(settings).lineage().jobs.values() if job.query)
    assert statements.call_count == 1


def test_the_gate_for_one_view_opens_one_model_and_parses_no_sql(mocker):
    files, statements = mocker.spy(model_files.ModelFiles, "open"), mocker.spy(queries, "parse_query")
    assert check_seeds(workspace_of(CITY_BIKES), ["f_trips-upstream"]).missing == []
    assert ([call.args[1].name for call in files.call_args_list], statements.call_count) == (["trips.hdm"], 0)
