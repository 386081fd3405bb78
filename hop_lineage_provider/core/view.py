"""The answer to a question: the part of the lineage to show."""

from dataclasses import dataclass
from typing import NamedTuple

from hop_lineage_provider.core.dataset import Dataset
from hop_lineage_provider.core.job import Job
from hop_lineage_provider.core.load_time import LoadTime
from hop_lineage_provider.core.names import Layer, NodeKey
from hop_lineage_provider.core.question import Question
from hop_lineage_provider.core.warning import LineageWarning


@dataclass(frozen=True, slots=True)
class ViewNode:
    key: NodeKey
    layer: Layer
    #: The job itself, or the job that writes this dataset, also when that job is hidden or cut off.
    job: Job | None = None
    dataset: Dataset | None = None
    #: How many direct neighbours the depth cut off.
    cut_upstream: int = 0
    cut_downstream: int = 0
    load: LoadTime | None = None
    warnings: tuple[LineageWarning, ...] = ()


class ViewEdge(NamedTuple):
    source: NodeKey
    target: NodeKey
    #: The hidden job that this edge stands for.
    via: NodeKey | None = None
    #: It passes through nodes that a layer filter dropped.
    bridged: bool = False


@dataclass(frozen=True, slots=True)
class View:
    question: Question
    seed: NodeKey
    nodes: tuple[ViewNode, ...]
    edges: tuple[ViewEdge, ...]
    #: Those of the nodes are repeated here.
    warnings: tuple[LineageWarning, ...] = ()
    #: Where the lineage came from, in words.
    source: str = ""
    #: The chain of loads that decides when the seed can be ready, first load first.
    critical_path: tuple[NodeKey, ...] = ()
