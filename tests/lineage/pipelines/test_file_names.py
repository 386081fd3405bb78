"""How files are named, and which reader meets which writer."""

import random
import re

import pytest

from hop_lineage_provider.core.dataset import Location
from hop_lineage_provider.lineage.pipelines import file_names
from hop_lineage_provider.lineage.pipelines.file_names import file_dataset, meetings
from tests.support.pipelines import source, transform, walk


def place(path, mask="", exclude="", subfolders=False):
    return file_dataset("/p", path, "CSV", mask, exclude, subfolders=subfolders)[1]


@pytest.mark.parametrize(
    ("path", "namespace", "name"),
    [
        ("/p/in/a.csv", "file", "in/a.csv"),
        (" in\\x\\..\\a.csv", "file", "in/a.csv"),
        ("file:///p//in/a.csv", "file", "in/a.csv"),
        ("zip:/p/in/a.zip!/a.csv", "file", "in/a.zip"),
        ("/past/a.csv", "file", "/past/a.csv"),
        ("file:///C:/in/a.csv", "file", "C:/in/a.csv"),
        ("C:\\in\\a.csv", "file", "C:/in/a.csv"),
        ("${DROP}/a.csv", "file", "${DROP}/a.csv"),
        ("s3://bucket/in/a.csv", "s3://bucket", "in/a.csv"),
        ("sftp://bob:p@ss@host:22/in/a.csv", "sftp://host:22", "in/a.csv"),
        ("https://host/a.csv?sig=abc", "https://host", "a.csv"),
    ],
)
def test_a_path_has_one_name(path, namespace, name):
    assert file_dataset("/p", path, "CSV")[0][1:] == (namespace, name)


DATED = {"name": "out/sales", "extention": "csv", "add_date": True, "add_time": True}
PLAIN = {"name": "out/sales", "extention": "csv"}


@pytest.mark.parametrize(
    ("writer", "path", "how", "meets"),
    [
        (PLAIN, "out/sales.csv", {}, True),
        ({"name": "out/sales.csv"}, "out/sales.csv", {}, True),
        (PLAIN, "out/sales.txt", {}, False),
        (PLAIN, "in/sales.csv", {}, False),
        (PLAIN, "out", {"mask": r"^s?sal.*\.csv$"}, True),
        (PLAIN, "out", {"mask": r"(?i)SALES\.CSV"}, True),
        (PLAIN, "out", {"mask": ".*", "exclude": "sales.*"}, False),
        (PLAIN, "out", {"mask": "*.csv"}, False),
        (PLAIN, ".", {"mask": ".*"}, False),
        (PLAIN, ".", {"mask": ".*", "subfolders": True}, True),
        (DATED, "out", {"mask": r"sales_\d{8}_\d+\.csv"}, True),
        (DATED, "out", {"mask": r"sales_20.*"}, True),
        (DATED, "out/sales_20240229_235959.csv", {}, True),
        (DATED, "out/sales.csv", {}, False),
        (DATED, "out", {"mask": r"sales_eu_.*"}, False),
        ({**PLAIN, "SpecifyFormat": True, "date_time_format": "-yyyy-MM"}, "out/sales-2024-02.csv", {}, True),
        ({**PLAIN, "split": True}, "out/sales_0.csv", {}, True),
    ],
)
def test_a_reader_meets_the_writer_of_its_files(tmp_path, writer, path, how, meets):
    walked = walk(tmp_path, source("src", "a"), transform("out", "TextFileOutput", file=writer))
    written = {"w": walked.effects.writes[0].relation.location}
    read = {"r": file_dataset(str(tmp_path), path, "CSV", **how)[1]}

    assert meetings(written, read, str(tmp_path)) == [("w", "r")] * meets


def test_a_feed_meets_writers_by_its_folder_and_mask():
    feeds = {
        "mask": Location("CSV", folder="out/", include_file_mask=r"a.*\.csv"),
        "folder": Location("CSV", folder="file:///p/out"),
        "file": Location("CSV", folder="/p/out/b.csv"),
        "table": Location("DATABASE", table_name="out"),
    }
    written = {"a": place("out/a.csv"), "b": place("out/b.csv")}

    assert meetings(written, feeds, "/p") == [("a", "mask"), ("a", "folder"), ("b", "folder"), ("b", "file")]


def test_the_index_loses_no_match():
    rng = random.Random(7)
    names = {"".join(rng.choices("ab1.", k=rng.randint(1, 4))) + "x" for _ in range(150)}
    parts = (
        "a",
        "b",
        "1",
        r"\.",
        ".",
        ".*",
        "a?",
        "b+",
        "[ab]",
        r"\d",
        "a{0,2}",
        "(a|b)",
        "x",
        r"\w+",
        r"\w*",
    )
    masks = {"".join(rng.choices(parts, k=rng.randint(1, 4))) + rng.choice(("", "x")) for _ in range(300)}

    found = meetings({n: place(f"d/{n}") for n in names}, {m: place("d", m) for m in masks}, "/p")

    assert set(found) == {(name, mask) for name in names for mask in masks if re.fullmatch(mask, name)}


def test_thousands_of_files_in_one_folder_take_few_matches_each(monkeypatch):
    tried, matches = [], file_names._matches
    monkeypatch.setattr(file_names, "_matches", lambda *pair: tried.append(pair) or matches(*pair))
    written = {n: place(f"d/t{n}_eu_{n}.csv") for n in range(1500)}
    read = {n: place("d", rf"t{n}_.*" if n % 2 else rf".*_{n}\.csv") for n in written}

    assert meetings(written, read, "/p") == [(n, n) for n in written]
    assert len(tried) <= 3 * len(written)
