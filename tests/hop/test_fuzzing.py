"""Whatever is in a file, the answer is lineage or one of our own errors."""

import json
import os
import tempfile
from contextlib import suppress
from pathlib import Path

from hypothesis import given, settings
from hypothesis import strategies as st

from hop_lineage_provider.api import HopLineageError
from hop_lineage_provider.core.redaction import safe_url
from hop_lineage_provider.events.reading import read_job
from hop_lineage_provider.events.writing import export_events
from hop_lineage_provider.lineage.sql.parsing import UnreadableSqlError
from tests.support.projects import workspace_of
from tests.support.samples import CITY_BIKES, TABLE_TYPES, writable_copy
from tests.support.sql import read

fuzzing = settings(max_examples=int(os.environ.get("FUZZ_EXAMPLES", "40")))

FILES = [file for file in sorted(TABLE_TYPES.rglob("*.*")) if file.is_file() and file.name != "expected.json"]
FILES += sorted((CITY_BIKES / "views").iterdir())
ODD_TEXT = st.sampled_from(
    [
        "",
        " ",
        "..",
        "/",
        "${X}",
        "${PROJECT_HOME}",
        "s3://",
        "x://y",
        "\0",
        "\ud800",
        "a" * 300,
        "-1",
        "{{",
        "%%",
    ]
)
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | ODD_TEXT,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["name", "x"]), inner),
    max_leaves=3,
)
SQL_WORDS = st.sampled_from(
    """SELECT FROM WHERE JOIN ON USING ( ) , * . AS WITH RECURSIVE UNION EXCEPT LATERAL VALUES GROUP_BY
    ORDER_BY OVER CASE WHEN THEN END IN EXISTS unnest( trip fare t t.* km id 1 9 'a' + =
    DISTINCT PIVOT WINDOW NATURAL TABLE count(""".split()  # noqa: SIM905
)


def replace_one_value(value, data):
    if isinstance(value, dict | list) and value and data.draw(st.integers(0, 4)):
        key = data.draw(st.sampled_from(list(value) if isinstance(value, dict) else range(len(value))))
        value[key] = replace_one_value(value[key], data)
        return value
    return data.draw(JSON)


def damaged(content, suffix, data):
    start = data.draw(st.integers(0, len(content)))
    if data.draw(st.integers(0, 3)) == 0:
        return (
            content[:start]
            + data.draw(st.binary(max_size=4))
            + content[start + data.draw(st.integers(0, 40)) :]
        )
    if suffix == ".json":
        return json.dumps(replace_one_value(json.loads(content), data)).encode()
    # The text of one element, so that the file still parses.
    end = max(content.find(b"</", start), 0)
    return (
        content[: content.rfind(b">", 0, end) + 1]
        + data.draw(ODD_TEXT).encode(errors="replace")
        + content[end:]
    )


@fuzzing
@given(st.sampled_from(FILES), st.data())
def test_a_damaged_project(file, data):
    sample = TABLE_TYPES if TABLE_TYPES in file.parents else CITY_BIKES
    with tempfile.TemporaryDirectory() as folder, suppress(HopLineageError):
        home = writable_copy(sample, Path(folder))
        (home / file.relative_to(sample)).write_bytes(damaged(file.read_bytes(), file.suffix, data))
        workspace = workspace_of(home)
        assert all(workspace.question(name).seed for name in workspace.views())
        events = list(export_events(workspace.lineage().jobs.values(), "run"))
        assert all(map(read_job, json.loads(json.dumps(events, ensure_ascii=False).encode())))


@fuzzing
@given(st.lists(SQL_WORDS, max_size=14), st.sampled_from(["postgres", "tsql", "snowflake", "bigquery", None]))
def test_any_sql(words, dialect):
    with suppress(UnreadableSqlError):
        reading = read(" ".join(["SELECT", *words]).replace("_BY", " BY"), dialect)
        assert {column.rpartition(".")[0] for column in reading.columns} <= reading.tables


@fuzzing
@given(st.data())
def test_a_damaged_event(data):
    event = next(export_events([data.draw(st.sampled_from(JOBS))], "run"))
    job = read_job(replace_one_value(event, data))
    assert job is None or all(isinstance(dataset.key.name, str) for dataset in (*job.inputs, *job.outputs))


@fuzzing
@given(
    st.text("a1@:/?#;,&", max_size=6),
    st.sampled_from(
        ["postgresql://me:{}@db:5432/dw", "jdbc:x://db:1;password={}", "jdbc:oracle:thin:me/{}@db:1:dw"]
    ),
)
def test_a_password_with_any_marks_in_it(marks, url):
    assert "SECRET" not in safe_url(url.format(f"SECRET{marks}SECRET"))


JOBS = list(workspace_of(CITY_BIKES).lineage().jobs.values())
