"""Transforms that read or write Neo4j. Each label or type of relationship is a dataset."""

import re
from collections.abc import Sequence

from hop_lineage_provider.core.job import Flow
from hop_lineage_provider.hop.pipelines.options import Options
from hop_lineage_provider.lineage.pipelines.context import Rule, Transform, appended
from hop_lineage_provider.lineage.pipelines.service_shapes import (
    Service,
)
from hop_lineage_provider.lineage.pipelines.storing import (
    Columns,
    named_by_field,
    reading,
    store,
    stored_as,
)
from hop_lineage_provider.lineage.relation import Origin
from hop_lineage_provider.lineage.rows import Field, Rows

_CYPHER_WRITES = re.compile(r"\b(?:CREATE|MERGE|SET|DELETE|REMOVE)\b", re.IGNORECASE)


def _graph(transform: Transform, fields: Sequence[Field]) -> list[Field]:
    """The field in which a Neo4j transform returns a graph instead of writing it, if it does."""
    if not transform.options.flag("returning_graph"):
        return []
    origins = transform.origins_of(fields, Flow.TRANSFORMATION)
    return [Field(transform.options.text("return_graph_field") or "graph", origins, expression="a graph")]


def _neo4j_output(transform: Transform) -> Rows:
    options = transform.options
    ends = [
        (end, end.texts("labels/value"), end.texts("labels/label"), end.each("properties/property"))
        for end in (*options.each("from"), *options.each("to"))
    ]
    edge = (
        options,
        options.texts("relationship_value"),
        options.texts("relationship"),
        options.each("relprops/relprop"),
    )
    sent: list[Field] = []
    for end, labels, label_fields, properties in (*ends, edge):
        fields = [stored_as(transform, one.text("name"), one.text("value")) for one in properties]
        sent += fields
        if fields and not options.flag("returning_graph") and not _only_read(end):
            name = named_by_field(transform, "label", label_fields[0]) if label_fields else ":".join(labels)
            picking = transform.origins(label_fields, Flow.FILTER)
            store(transform, _NEO4J.named(transform, name or "graph"), Rows(tuple(fields)), picking)
    return appended(transform.rows, _graph(transform, sent))


def _only_read(end: Options) -> bool:
    return end.flag("read_only_from_node", "read_only_to_node")


def _neo4j_graph_output(transform: Transform) -> Rows:
    by_target: dict[str, list[Field]] = {}
    for one in transform.options.each("mappings/mapping"):
        field = stored_as(transform, one.text("target_property"), one.text("source_field"))
        by_target.setdefault(one.text("target_name") or "graph", []).append(field)
    graph = _graph(transform, [field for fields in by_target.values() for field in fields])
    for target, fields in () if graph else by_target.items():
        store(transform, _NEO4J.named(transform, target), Rows(tuple(fields)))
    return appended(transform.rows, graph)


def _cypher(transform: Transform) -> Rows:
    options, graph = transform.options, _NEO4J.named(transform, "graph")
    transform.warn(
        "APPROXIMATE_LINEAGE", "its Cypher is not read, so the whole graph stands for what it touches"
    )
    parameters = Columns("mappings/mapping", "parameter", "field", or_all=False).of(transform)
    if options.flag("cypher_from_field") or _CYPHER_WRITES.search(options.text("cypher")):
        store(transform, graph, parameters)
    asking: tuple[Origin, ...] = transform.origins_of(parameters.fields, Flow.CONDITIONAL)
    names = [one.name for one in _graph(transform, ())] or options.texts("returns/return/name")
    reading(transform, [graph] if names else [])
    rows = Rows(row_origins=transform.rows.row_origins) if options.flag("unwind") else transform.rows
    return appended(rows, (Field(name, (Origin(graph, name), *asking)) for name in names))


_NEO4J = Service("neo4j", "connection", "")
RULES: dict[str, Rule] = {
    "Neo4JOutput": Rule(_neo4j_output),
    "Neo4jGraphOutput": Rule(_neo4j_graph_output),
    "Neo4jCypherOutput": Rule(_cypher),
}
