"""After any edits, a kept workspace answers exactly as a new one does."""

import random
import re
from copy import deepcopy
from dataclasses import replace

import pytest
from lxml import etree

from hop_lineage_provider.api import Settings, Workspace, check_seeds
from hop_lineage_provider.core.errors import InputError
from hop_lineage_provider.hop.models import files as model_files
from hop_lineage_provider.lineage import queries
from hop_lineage_provider.workspace.cache import WorkspaceCache
from tests.support.pipelines import transform, write_pipeline
from tests.support.projects import SmallProject, edit, workspace_of, write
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


def outcome(workspace):
    try:
        lineage = workspace.lineage()
    except InputError as error:
        return str(error)
    return list(lineage.jobs.values()), lineage.warnings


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


def test_editing_a_pipeline_derives_it_and_only_the_readers_that_need_its_columns(tmp_path, mocker):
    project = SmallProject(tmp_path)
    chain = {"a": "SELECT id FROM orders", "b": "SELECT * FROM a", "c": "SELECT id FROM b"}
    for name, sql in chain.items():
        reader = transform("read", "TableInput", connection="DW", sql=sql)
        write_pipeline(
            project.home / f"{name}.hpl",
            reader,
            transform("write", "TableOutput", connection="DW", table=name),
        )
    cache, settings = WorkspaceCache(), Settings(home=str(project.home))
    cache.get(settings).lineage()
    statements = mocker.spy(queries, "parse_query")

    def parsed_after(old, new):
        statements.reset_mock()
        edit(project.home / "a.hpl", old, new)
        kept = outcome(cache.get(settings))
        parsed = [call.args[0] for call in statements.call_args_list]
        assert kept == outcome(Workspace(replace(settings, cache="none")))
        return parsed

    assert parsed_after("orders", "sales") == ["SELECT id FROM sales"]
    assert parsed_after("SELECT id", "SELECT id, x") == ["SELECT id, x FROM sales", "SELECT * FROM a"]


def test_editing_a_mart_reads_no_other_model_and_no_other_sql(bikes, mocker):
    cache, settings = WorkspaceCache(), Settings(home=str(bikes))
    cache.get(settings).lineage()
    files, statements = mocker.spy(model_files, "read_xml"), mocker.spy(queries, "parse_query")
    edit(bikes / "models/revenue.hdm", "<sourceSql>", "<sourceSql>/* edited */")
    assert any("edited" in job.query.text for job in cache.get(settings).lineage().jobs.values() if job.query)
    assert ([call.args[0].name for call in files.call_args_list], statements.call_count) == (
        ["revenue.hdm"],
        1,
    )


def test_an_edit_reaches_the_sql_that_reads_a_table_only_if_its_columns_change(bikes):
    cache, settings = WorkspaceCache(), Settings(home=str(bikes))
    before = cache.get(settings).lineage()
    edit(bikes / "models/bike-history.hbv", "<description>", "<description>Edited. ")
    after = cache.get(settings).lineage()
    derived_again = {
        job.identity.model_name for key, job in after.jobs.items() if job is not before.jobs[key]
    }
    # The second names the edited file in a ref(). The marts only read its tables.
    assert derived_again == {"bike-history", "bike-rules"}
    edit(bikes / "models/bike-history.hbv", "<targetFieldName>email<", "<targetFieldName>mail<")
    assert "UNKNOWN_COLUMN" in {warning.code for warning in cache.get(settings).lineage().all_warnings()}


def test_the_gate_for_one_view_opens_one_model_and_parses_no_sql(mocker):
    files, statements = mocker.spy(model_files.ModelFiles, "open"), mocker.spy(queries, "parse_query")
    assert check_seeds(workspace_of(CITY_BIKES), ["f_trips-upstream"]).missing == []
    assert ([call.args[1].name for call in files.call_args_list], statements.call_count) == (["trips.hdm"], 0)
