"""Views built by hand, for tests of how they are drawn."""

from dataclasses import replace

from hop_lineage_provider.core.dataset import Dataset
from hop_lineage_provider.core.job import HopIdentity, Job
from hop_lineage_provider.core.names import Layer, dataset_key, job_key
from hop_lineage_provider.core.question import DatasetSeed, Question
from hop_lineage_provider.core.view import View, ViewEdge, ViewNode

_KIND_BY_PREFIX = {
    "hub": (Layer.DV, "HUB"),
    "lnk": (Layer.DV, "LINK"),
    "sat": (Layer.DV, "SATELLITE"),
    "bv": (Layer.BV, "SCD2"),
    "d": (Layer.DM, "DIMENSION"),
    "f": (Layer.DM, "FACT"),
}


def table(name):
    return dataset_key("dw", name)


def view_of(inputs_by_table, seed=None, *, jobs=True, **fields):
    """A table's prefix gives its layer and type. Tables that are only read are sources."""
    nodes, edges = {}, []
    for name, inputs in inputs_by_table.items():
        layer, table_type = _KIND_BY_PREFIX.get(name.partition("_")[0], (Layer.BV, "BUSINESS_TABLE"))
        job = Job(
            job_key("hop", f"{layer.lower()}/model/{name}"),
            outputs=(Dataset(table(name)),),
            identity=HopIdentity(layer, "model", name, table_type=table_type),
        )
        nodes[table(name)] = ViewNode(table(name), layer, job, job.outputs[0])
        if jobs:
            nodes[job.key] = ViewNode(job.key, layer, job)
            edges.append(ViewEdge(job.key, table(name)))
        for read in map(table, inputs):
            nodes.setdefault(read, ViewNode(read, Layer.SOURCE, dataset=Dataset(read)))
            edges.append(ViewEdge(read, job.key if jobs else table(name)))
    seed = seed or next(reversed(inputs_by_table))
    return View(Question(DatasetSeed(seed)), table(seed), tuple(nodes.values()), tuple(edges), **fields)


def with_node(view, name, **fields):
    nodes = (replace(node, **fields) if node.key == table(name) else node for node in view.nodes)
    return replace(view, nodes=tuple(nodes))
