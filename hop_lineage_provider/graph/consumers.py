"""Who reads a column. `impact`, `diff` and the page all ask here, so that they agree."""

from typing import NamedTuple

from hop_lineage_provider.core.job import ColumnEdge, ColumnRef, Flow, Job
from hop_lineage_provider.core.lineage import Lineage
from hop_lineage_provider.core.names import NodeKey
from hop_lineage_provider.graph.index import index_of


class Step(NamedTuple):
    """A column edge between two named columns. One that decides rows is a step to each output column."""

    source: ColumnRef
    target: ColumnRef
    flow: Flow
    job: NodeKey
    expression: str | None = None


class Consumer(NamedTuple):
    job: Job
    #: Empty if the load only names the column, and would fail without it.
    edges: list[ColumnEdge]


def consumers_of(lineage: Lineage, column: ColumnRef) -> list[Consumer]:
    """The loads that need the column. One that does not say which columns it uses is not among them."""
    uses = index_of(lineage).uses_of(column.dataset).get(column.column, {})
    return [Consumer(lineage.jobs[key], edges) for key, edges in uses.items()]
