import pytest
from hypothesis import given
from hypothesis import strategies as st

from hop_lineage_provider.core.dataset import Column, Dataset
from hop_lineage_provider.core.job import ColumnEdge, ColumnRef, Flow, Job
from hop_lineage_provider.core.lineage import Lineage
from hop_lineage_provider.core.names import dataset_key, job_key
from hop_lineage_provider.graph.columns import column_path
from hop_lineage_provider.graph.impact import column_impact, table_impact
from hop_lineage_provider.render.columns import impact_text
from tests.support.projects import codes_of, workspace_of
from tests.support.samples import CITY_BIKES, TABLE_TYPES

TABLES = [Dataset(dataset_key("dw", name), (Column("x"), Column("y"))) for name in "abcd"]
COLUMNS = [ColumnRef(table.key, column.name) for table in TABLES for column in table.columns]
A, B, C, D = (table.key for table in TABLES)


def lineage_of(edges, *more):
    def job(table):
        own = tuple(edge for edge in edges if edge.target_dataset == table.key)
        inputs = tuple(one for one in TABLES if any(edge.source.dataset == one.key for edge in own))
        return Job(job_key("dw", table.key.name), inputs, (table,), own)

    return Lineage([*map(job, TABLES), *more])


@st.composite
def column_edges(draw):
    column = draw(st.sampled_from(["x", "y", None]))
    flow = draw(st.sampled_from([flow for flow in Flow if column or not flow.direct]))
    return ColumnEdge(draw(st.sampled_from(COLUMNS)), draw(st.sampled_from([A, B, C, D])), column, flow)


def assert_inverse(lineage):
    columns = [
        ColumnRef(key, column.name) for key, dataset in lineage.datasets.items() for column in dataset.columns
    ]
    traced = {
        (source, end, *reached)
        for end in columns
        for source, reached in column_path(lineage, end).columns.items()
        if source != end
    }
    affected = {
        (source, ColumnRef(one.dataset, one.column), one.distance, one.direct)
        for source in columns
        for one in column_impact(lineage, source).affected
        if one.column
    }
    assert traced == affected


@given(st.lists(column_edges(), max_size=10))
def test_trace_and_impact_are_each_others_inverse_on_any_graph(edges):
    assert_inverse(lineage_of(edges))


@pytest.mark.parametrize("home", [CITY_BIKES, TABLE_TYPES], ids=lambda home: home.name)
def test_and_on_the_samples(home):
    assert_inverse(workspace_of(home).lineage())


def test_direct_means_some_path_is_direct_all_the_way():
    edges = [
        ColumnEdge(ColumnRef(A, "x"), B, "x", Flow.IDENTITY),
        ColumnEdge(ColumnRef(B, "x"), C, "x", Flow.AGGREGATION),
        ColumnEdge(ColumnRef(A, "x"), C, None, Flow.FILTER),
        ColumnEdge(ColumnRef(C, "y"), D, "y", Flow.IDENTITY),
    ]
    affected = column_impact(lineage_of(edges), ColumnRef(A, "x")).affected
    assert [(one.dataset.name + one.column, one.distance, one.direct) for one in affected] == [
        ("bx", 1, True),
        ("cx", 1, True),
        ("cy", 1, False),
        ("dy", 2, False),
    ]


def test_a_job_that_says_nothing_of_columns_is_not_taken_for_one_that_uses_none():
    report = Dataset(dataset_key("dw", "report"))
    silent = Job(job_key("spark", "report"), (TABLES[0],), (report,), traces_columns=False)
    impact = column_impact(lineage_of([], silent), ColumnRef(A, "x"))
    assert [(one.dataset.name, one.column) for one in impact.affected] == [("report", None)]
    assert codes_of(impact) == ["NO_COLUMN_LINEAGE"]
    assert "└─ report [SOURCE]\n" in impact_text(table_impact(impact.lineage, A))
