"""A job has any number of outputs, and a table any number of writers."""

from dataclasses import replace
from datetime import UTC, datetime

import pytest

from hop_lineage_provider.core.dataset import Column, Dataset
from hop_lineage_provider.core.errors import SeedNotFoundError
from hop_lineage_provider.core.job import (
    ColumnEdge,
    ColumnRef,
    Flow,
    HopIdentity,
    Job,
    JobKind,
    JobOrigin,
    Query,
)
from hop_lineage_provider.core.lineage import Lineage
from hop_lineage_provider.core.names import Layer, dataset_key, job_key
from hop_lineage_provider.core.question import DatasetSeed, Direction, JobSeed, Question, TableSeed
from hop_lineage_provider.core.semantic import SemanticModels
from hop_lineage_provider.core.warning import LineageWarning
from hop_lineage_provider.events.reading import read_job
from hop_lineage_provider.events.writing import job_event
from hop_lineage_provider.graph.columns import column_of, column_path
from hop_lineage_provider.graph.drift.compare import compare
from hop_lineage_provider.graph.impact import column_impact
from hop_lineage_provider.graph.seeds import SeedSearch
from hop_lineage_provider.graph.views import view_of
from hop_lineage_provider.ops.records import table_loaded_by
from hop_lineage_provider.render.view_page import view_page
from hop_lineage_provider.render.view_text import view_text
from tests.support.exports import event

NOW = datetime(2026, 3, 1, tzinfo=UTC)


def ref(text):
    table, column = text.split(".")
    return ColumnRef(dataset_key("db", table), column)


def job(name, flows="", **fields):
    """`flows` reads `source.column>target.column ...`. A column's expression is its source."""
    edges = [tuple(map(ref, flow.split(">"))) for flow in flows.split()]
    reads, writes = {}, {}
    for source, target in edges:
        reads.setdefault(source.dataset, {})[Column(source.column)] = None
        expression = f"{source.dataset.name}.{source.column}"
        writes.setdefault(target.dataset, {})[Column(target.column, expression=expression)] = None
    return Job(
        job_key("etl", name),
        *(tuple(Dataset(key, tuple(columns)) for key, columns in side.items()) for side in (reads, writes)),
        tuple(ColumnEdge(source, *target, Flow.IDENTITY) for source, target in edges),
        **{"origin": JobOrigin(JobKind.PIPELINE, f"{name}.hpl", name), **fields},
    )


def view(jobs, seed, **asked):
    return view_of(Lineage(jobs), Question(seed, **asked), SeedSearch("here"))


def drift(old, new):
    changes = compare(Lineage(old), Lineage(new), {}, Lineage(new), SemanticModels())
    return [(one.severity, one.type, one.subject, *one.consumers) for one in changes]


SPLIT = job("split", "raw.a>good.id raw.n>good.note raw.b>bad.id raw.n>bad.note")


@pytest.mark.parametrize("written", [SPLIT, job("one", "raw.a>good.id"), job("none", traces_columns=False)])
def test_a_job_comes_back_from_its_event(written):
    assert read_job(job_event(written, NOW, "run")) == replace(written, exported_at=NOW)


def test_a_model_table_has_its_origin_from_its_identity_and_not_in_its_event():
    identity = HopIdentity(Layer.DM, "sales", "f_sale", model_filename="sales.hdm")
    table = job("dm/sales/f_sale", "raw.a>f_sale.id", identity=identity)
    assert table.origin == (JobKind.MODEL_TABLE, "sales.hdm", "f_sale")
    assert replace(table, identity=replace(identity, layer=Layer.SOURCE)).origin.kind is JobKind.FEED
    facet = job_event(table, NOW, "run")["run"]["facets"]["hop_lineage"]
    assert facet["columns"] == {"id": {"expression": "raw.a"}}
    assert not {"origin", "outputs"} & facet.keys()


def test_a_name_does_not_make_a_model_table():
    foreign = read_job(event("dm/sales/load.hpl", ["raw"], ["sale"]))
    assert (foreign.origin.kind, table_loaded_by(foreign)) == (JobKind.FOREIGN, None)
    assert Lineage([foreign]).layer_of(dataset_key("db", "sale")) is Layer.SOURCE
    with pytest.raises(SeedNotFoundError):
        view([foreign], TableSeed("load.hpl", Layer.DM, "sales"))


@pytest.mark.parametrize(
    ("flows", "expected"),
    [
        ("raw.b>bad.id raw.n>bad.note raw.a>good.id raw.n>good.note", []),
        ("raw.a>good.id raw.n>good.note raw.b>bad.id", [("WARNING", "FIELD_REMOVED", "bad.note")]),
        (
            "raw.b>good.id raw.n>good.note raw.a>bad.id raw.n>bad.note",
            [("WARNING", "MAPPING_CHANGED", "good.id"), ("WARNING", "MAPPING_CHANGED", "bad.id")],
        ),
        ("raw.a>good.id raw.n>good.note", [("WARNING", "TABLE_REMOVED", "bad")]),
        (
            "raw.a>good.id raw.n>good.note raw.b>odd.id raw.n>odd.note",
            [("WARNING", "TABLE_REMOVED", "bad"), ("INFO", "TABLE_ADDED", "odd")],
        ),
    ],
)
def test_drift_pairs_outputs_by_dataset(flows, expected):
    assert drift([SPLIT], [job("split", flows)]) == expected


def test_an_added_output_is_only_news():
    assert drift([job("split", "raw.a>good.id raw.n>good.note")], [SPLIT]) == [("INFO", "TABLE_ADDED", "bad")]


def test_losing_what_is_still_read_blocks():
    reader = job("mail", "bad.note>letter.text")
    without_column = job("split", "raw.a>good.id raw.n>good.note raw.b>bad.id")
    without_table = job("split", "raw.a>good.id raw.n>good.note")
    before = [SPLIT, reader]
    assert drift(before, [without_column, reader]) == [("BLOCKING", "FIELD_REMOVED", "bad.note", "mail")]
    assert drift(before, [without_table, reader]) == [("BLOCKING", "TABLE_REMOVED", "bad", "mail")]
    other_writer = job("mend", "raw.n>bad.note")
    assert drift([*before, other_writer], [without_column, reader, other_writer]) == [
        ("WARNING", "FIELD_REMOVED", "bad.note")
    ]


def test_two_jobs_that_write_nothing_are_not_one_job_renamed():
    assert drift([job("ping")], [job("audit")]) == [
        ("WARNING", "TABLE_REMOVED", "ping"),
        ("INFO", "TABLE_ADDED", "audit"),
    ]


@pytest.mark.parametrize("jobs", [True, False])
def test_a_table_shows_what_all_its_writers_say(jobs):
    doubt = LineageWarning("UNKNOWN_TYPE", "A transform is not known.")
    writers = [
        job("shop", "till.sum>sale.amount", query=Query("select sum from till")),
        job("web", "cart.total>sale.amount", query=Query("select total from cart"), warnings=(doubt,)),
    ]
    page = view_page(view(writers, DatasetSeed("sale"), include_jobs=jobs))
    sale = page["nodes"][page["seed"]]
    assert sorted(flow[1] for flow in page["flows"]) == ["sum", "total"]
    assert page["untraced"] == []
    assert page["warnings"] == [doubt.to_json()]
    assert sale["warnings"] == [doubt.to_json()]
    assert sale["sql"] == "select sum from till\n\nselect total from cart"
    assert [sale["sections"][f"Written by {name}"]["File"] for name in ("shop", "web")] == [
        "shop.hpl",
        "web.hpl",
    ]
    assert column_of(Lineage(writers), ref("sale.amount")).expression == "till.sum; cart.total"


@pytest.mark.parametrize("direction", list(Direction))
def test_a_job_that_no_one_table_can_stand_for_stays_when_jobs_are_hidden(direction):
    before, after = job("fetch", "api.a>raw.a"), job("mail", "bad.note>letter.text")
    found = view([before, SPLIT, after], JobSeed("split"), direction=direction, include_jobs=False)
    assert [node.key for node in found.nodes if node.key.kind == "job"] == [SPLIT.key] == [found.seed]
    text = view_text(found)
    assert ("api" in text) == (direction is not Direction.DOWNSTREAM)
    assert ("good" in text and "letter" in text) == (direction is not Direction.UPSTREAM)


def test_an_output_of_which_another_producer_gives_no_columns_is_affected_as_a_whole():
    partly = replace(SPLIT, column_edges=SPLIT.column_edges[:2], origin=JobOrigin())
    lineage = Lineage([partly])
    impact = column_impact(lineage, ref("raw.a"))
    assert [(one.dataset.name, one.column) for one in impact.affected] == [("bad", None), ("good", "id")]
    assert [one.code for one in column_path(lineage, ref("bad.id")).warnings] == ["NO_COLUMN_LINEAGE"]
    assert column_path(lineage, ref("good.id")).warnings == ()


def test_the_critical_path_marks_only_the_writer_and_the_output_that_are_on_it():
    found = view([SPLIT, job("mend", "fix.id>bad.id")], DatasetSeed("raw"), direction=Direction.DOWNSTREAM)
    page = view_page(replace(found, critical_path=(SPLIT.key, dataset_key("db", "bad"))))
    assert [page["nodes"][at]["name"] for at in page["criticalPath"]] == ["split", "bad"]
