"""After any edits, a kept workspace answers exactly as a new one does."""

import random
from copy import deepcopy

import pytest
from lxml import etree

from hop_lineage_provider.api import Settings, Workspace, check_seeds
from hop_lineage_provider.api.workspace_cache import WorkspaceCache
from hop_lineage_provider.core.errors import InputError
from hop_lineage_provider.hop import model_files
from hop_lineage_provider.lineage import queries
from tests.support.projects import edit, workspace_of
from tests.support.samples import CITY_BIKES, TABLE_TYPES, writable_copy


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


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("sample", [CITY_BIKES, TABLE_TYPES], ids=lambda sample: sample.name)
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
        assert outcome(cache.get(settings)) == outcome(Workspace(settings))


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


def test_the_gate_for_one_view_opens_one_model_and_parses_no_sql(mocker):
    files, statements = mocker.spy(model_files.ModelFiles, "open"), mocker.spy(queries, "parse_query")
    assert check_seeds(workspace_of(CITY_BIKES), ["f_trips-upstream"]).missing == []
    assert ([call.args[1].name for call in files.call_args_list], statements.call_count) == (["trips.hdm"], 0)
