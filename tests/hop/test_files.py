"""Files as people save them, and files that are broken."""

import pytest

from hop_lineage_provider.core.errors import BrokenFilesError, FileError
from hop_lineage_provider.core.names import Layer
from hop_lineage_provider.core.question import DatasetSeed, Direction, JobSeed, Question, TableSeed
from hop_lineage_provider.core.text_files import read_json_object
from hop_lineage_provider.hop.accepted_changes import read_accepted
from hop_lineage_provider.hop.variables import Variables
from hop_lineage_provider.hop.view_file import read_view, view_xml
from tests.support.projects import SmallProject, edit, hub, satellite, write, xml

DECLARATION = '<?xml version="1.0" encoding="%s"?>'
SAVED_AS = {
    "a byte-order mark": lambda text: text.encode("utf-8-sig"),
    "UTF-16": lambda text: text.encode("utf-16"),
    "declared UTF-16": lambda text: (DECLARATION % "UTF-16" + text).encode("utf-16-be"),
    "declared Latin-1": lambda text: (DECLARATION % "ISO-8859-1" + text).encode("latin-1"),
    "a line before the declaration": lambda text: ("\n" + DECLARATION % "UTF-8" + text).encode(),
    "CRLF": lambda text: text.replace("\n", "\r\n").encode(),
    "comments": lambda text: ("<!-- licence -->" + text.replace("hub_person", "hub_<!-- -->person")).encode(),
    "padding": lambda text: text.replace("<name>", "<name>\n  ").encode(),
    "unknown tags": lambda text: text.replace("<table>", "<table><xloc>5</xloc>").encode(),
    "other letter case": lambda text: text.replace("tableType>", "TableType>").encode(),
    "a namespace": lambda text: text.replace(
        "<data-vault-model>", '<data-vault-model xmlns="urn:x">'
    ).encode(),
}


@pytest.fixture
def project(tmp_path):
    return SmallProject(tmp_path)


@pytest.mark.parametrize("save", SAVED_AS.values(), ids=SAVED_AS)
def test_a_model_reads_the_same_however_it_was_saved(project, save):
    file = project.model("vault.hdv", hub("hub_person"), satellite("sat_société", "hub_person", "name"))
    clean = project.workspace().lineage().jobs
    file.write_bytes(save(file.read_text(encoding="utf-8")))
    assert project.workspace().lineage().jobs == clean


@pytest.mark.parametrize(
    ("content", "code", "line"),
    [
        ("<data-vault-model>\n<tables>\n</data-vault-model>", "BAD_XML", 3),
        (
            "<data-vault-model><tables>\n<table><name>x</name></table></tables></data-vault-model>",
            "BAD_MODEL",
            2,
        ),
        ("<pipeline/>", "BAD_MODEL", 1),
        ("<a>\n<<<<<<< HEAD\n<b/>\n=======\n>>>>>>> theirs\n</a>", "MERGE_CONFLICT", 2),
        ("version https://git-lfs.github.com/spec/v1\noid sha256:0", "GIT_LFS_POINTER", None),
        (" \n", "EMPTY_FILE", None),
        (
            '<!DOCTYPE m [<!ENTITY e SYSTEM "other.txt">]><m><tables>&e;</tables></m>',
            "BAD_XML",
            None,
        ),
    ],
)
def test_a_broken_model_names_its_file_line_and_cause(project, content, code, line):
    file = write(project.home / "models" / "bad.hdv", content)
    with pytest.raises(FileError) as raised:
        project.workspace().lineage()
    assert (raised.value.code, raised.value.file, raised.value.line) == (code, str(file), line)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("models/bad.hdv", "<m>é</m>".encode("latin-1")),
        ("models/bad.hdv", "<m/>".encode("utf-16-le")),
        ("models/bad.hdv", (DECLARATION % "UTF-16" + "<m/>").encode()),
        ("project-config.json", '{"description": "é"}'.encode("latin-1")),
    ],
)
def test_an_encoding_is_never_guessed(project, name, content):
    (project.home / name).write_bytes(content)
    with pytest.raises(FileError, match=rf"BAD_ENCODING: .*{name}, line 1: .* Save it as UTF-8"):
        project.workspace().lineage()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_half_an_emoji_in_json_is_replaced(tmp_path, encoding):
    (tmp_path / "a.json").write_text(r'{"a\ud83d": ["é\ude00", "\ud83d\ude00"]}', encoding)
    assert read_json_object(tmp_path / "a.json") == {"a\ufffd": ["é\ufffd", "😀"]}


def test_deeply_nested_toml(tmp_path):
    with pytest.raises(FileError, match=r"BAD_TOML: .*nested too deeply"):
        read_accepted(write(tmp_path / "a.toml", "a = " + "[" * 5000))


def test_all_broken_files_are_reported_in_one_run(project):
    for name in ("one.hdv", "two.hdm"):
        write(project.home / "models" / name, "<")
    with pytest.raises(BrokenFilesError, match=r"(?s)one\.hdv.*two\.hdm"):
        project.workspace().lineage()


def test_windows_paths_in_a_group_are_followed(project):
    project.group("all", "vault.hdv")
    edit(project.home / "metadata/resource-definition-group/all.json", "/models/", "\\\\models\\\\")
    assert len(project.workspace().lineage().jobs) == 2


def view_from(tmp_path, **tags):
    return read_view(write(tmp_path / "v.hlv", xml("hop-lineage-view", tags)), Variables({"NS": "prod"}))


def test_absent_view_tags_mean_what_they_mean_to_hop(tmp_path):
    view = view_from(tmp_path, logicalTable="t", depth=0)
    assert view == Question(TableSeed("t", Layer.DV), include_jobs=False, include_load_times=False, name="v")


def test_the_seed_kind_wins_over_leftover_fields(tmp_path):
    view = view_from(
        tmp_path, seedKind="JOB", jobName="j", jobNamespace="${NS}", datasetName="d", logicalTable="t"
    )
    assert view.seed == JobSeed("j", "prod")


@pytest.mark.parametrize(
    "tags",
    [
        {"direction": "downstream"},
        {"depth": "deep"},
        {"layerFilters": {"layerFilter": "MART"}},
        {"seedKind": "JOB"},
    ],
)
def test_a_view_with_an_unknown_or_missing_value_is_refused(tmp_path, tags):
    with pytest.raises(FileError, match=r"v\.hlv"):
        view_from(tmp_path, logicalTable="t", **tags)


@pytest.mark.parametrize(
    "seed", [TableSeed("a <b>", Layer.DM, "m"), DatasetSeed("顧客", "a:b"), JobSeed("j/k", "n")]
)
def test_a_saved_view_reads_back_the_same(tmp_path, seed):
    question = Question(
        seed, Direction.BOTH, 9, False, True, frozenset({Layer.DV, Layer.DM}), "B", "G", "v", "R&D"
    )
    assert read_view(write(tmp_path / "v.hlv", view_xml(question)), Variables({})) == question
