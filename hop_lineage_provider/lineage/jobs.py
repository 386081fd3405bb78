"""Tables whose columns are all known, as jobs."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from hop_lineage_provider.core.dataset import Column, Dataset
from hop_lineage_provider.core.job import ColumnEdge, ColumnRef, HopIdentity, Job
from hop_lineage_provider.core.names import NodeKey, job_key, job_name
from hop_lineage_provider.core.redaction import masked_job
from hop_lineage_provider.hop.variables import first_unresolved
from hop_lineage_provider.lineage.clashes import warn_of_clashes
from hop_lineage_provider.lineage.relation import Knowledge, Origin, Relation
from hop_lineage_provider.lineage.table import Table
from hop_lineage_provider.lineage.warehouse import Warehouse


def jobs_of(warehouse: Warehouse, tables: Sequence[Table]) -> list[Job]:
    _pass_mentions_on(tables)
    edges = [_edges(table) for table in tables]
    referenced = [_referenced_columns(*pair) for pair in zip(tables, edges, strict=True)]
    warn_of_clashes(tables)
    datasets = _datasets(relation for table in tables for relation in (table.relation, *table.inputs))
    keys = _job_keys(tables, warehouse.namespaces.job_namespace(warehouse.project.key))
    return [_job(warehouse, *parts, datasets) for parts in zip(tables, keys, edges, referenced, strict=True)]


def _pass_mentions_on(tables: Sequence[Table]) -> None:
    """A column that is read from `SELECT * FROM outside` is that outside table's."""
    open_ended = {table.relation: table for table in tables if table.passes_on}
    pending = [
        origin
        for table in tables
        if open_ended
        for origins in (*table.origins.values(), table.referenced)
        for origin in origins
    ]
    while pending:
        relation, name, *_ = pending.pop()
        owner = open_ended.get(relation)
        if (
            owner
            and owner.passes_on
            and not relation.column(name)
            and len(found := owner.passes_on.candidates(name)) == 1
        ):
            owner.copy(name, found[0])
            relation.unlisted.add(name)
            pending += found[0].origins


def _edges(table: Table) -> tuple[ColumnEdge, ...]:
    """Checks each origin against its table, now that all columns are known. No table is its own input."""
    own = table.relation
    edges: dict[ColumnEdge, None] = {}
    for lower, origins in table.origins.items():
        target = None if lower is None else own.columns[lower]
        for origin in _outside_origins(table, origins):
            if source := _source_column(table, origin):
                table.read(origin.relation)
                reference = ColumnRef(origin.relation.key, source.name)
                name, expression = (target.name, target.expression) if target else (None, None)
                edges[ColumnEdge(reference, own.key, name, origin.flow, expression, origin.masking)] = None
    table.inputs = {relation: None for relation in table.inputs if relation.key != own.key}
    return tuple(edges)


def _referenced_columns(table: Table, edges: Iterable[ColumnEdge]) -> tuple[ColumnRef, ...]:
    """The columns that the load names and that no edge starts at."""
    named = (
        ColumnRef(origin.relation.key, column.name)
        for origin in table.referenced
        if origin.relation.key != table.relation.key and (column := _source_column(table, origin))
    )
    flowing = {edge.source for edge in edges}
    return tuple(dict.fromkeys(column for column in named if column not in flowing))


def _outside_origins(table: Table, origins: Iterable[Origin]) -> Iterator[Origin]:
    """A column of the table itself, as in a look-up of the parent row, stands for where that comes from."""
    pending = list(origins)
    seen = set(pending)
    for origin in pending:
        if origin.relation.key != table.relation.key:
            yield origin
            continue
        for earlier in table.origins.get(origin.column.lower(), ()):
            if (step := earlier.then(origin.flow, origin.masking)) not in seen:
                seen.add(step)
                pending.append(step)


def _source_column(table: Table, origin: Origin) -> Column | None:
    relation = origin.relation
    column = relation.column(origin.column)
    stored = relation.stored_names.get(origin.column.lower(), origin.column)
    missing = f"it reads {relation.key.name}.{origin.column}, which"
    if column is None and relation.knowledge is Knowledge.WHOLE:
        table.warn("UNKNOWN_COLUMN", f"{missing} that table does not have", stored)
        return None
    if column is None:
        column = relation.columns[origin.column.lower()] = Column(origin.column)
        relation.unlisted.add(column.name)
    if relation.knowledge is Knowledge.LISTED and column.name in relation.unlisted:
        table.warn("UNKNOWN_COLUMN", f"{missing} its definition does not list", origin.column)
    return column


def _datasets(relations: Iterable[Relation]) -> dict[Relation, Dataset]:
    """Where two relations share a name, a column still has one type wherever it appears."""
    datasets = {relation: relation.dataset() for relation in dict.fromkeys(relations)}
    namesakes: dict[NodeKey, list[Relation]] = {}
    for relation in datasets:
        namesakes.setdefault(relation.key, []).append(relation)
    for group in (group for group in namesakes.values() if len(group) > 1):
        types = {c.name: c.type for relation in reversed(group) for c in relation.columns.values() if c.type}
        for relation in group:
            columns = tuple(
                column._replace(type=types.get(column.name)) for column in datasets[relation].columns
            )
            datasets[relation] = replace(datasets[relation], columns=columns)
    return datasets


def _job_keys(tables: Sequence[Table], namespace: str) -> list[NodeKey]:
    counts: dict[str, int] = {}
    keys = []
    for table in tables:
        name = job_name(table.file.layer, table.file.name, table.name)
        counts[name] = counts.get(name, 0) + 1
        keys.append(job_key(namespace, name if counts[name] == 1 else f"{name}~{counts[name]}"))
        if counts[name] > 1:
            table.warn(
                "DUPLICATE_JOB", f"another table has the job name {name}, so this one is {keys[-1].name}"
            )
    return keys


def _job(
    warehouse: Warehouse,
    table: Table,
    key: NodeKey,
    edges: tuple[ColumnEdge, ...],
    referenced: tuple[ColumnRef, ...],
    datasets: dict[Relation, Dataset],
) -> Job:
    output = datasets[table.relation]
    inputs = {relation.key: datasets[relation] for relation in table.inputs}
    for text in (
        output.key.namespace,
        output.key.name,
        *(key.name for key in inputs),
        *(c.name for c in output.columns),
    ):
        if ("$" in text or "%" in text) and (variable := first_unresolved(text)):
            table.warn(
                "UNRESOLVED_VARIABLE", f"the name {text} needs {variable}, which is unset or is a secret"
            )
    mode = table.integration_mode
    group = warehouse.selection.groups.get(table.file) or warehouse.only_group
    identity = HopIdentity(
        layer=table.file.layer,
        model_name=table.file.name,
        logical_name=table.name,
        physical_table_name=output.location.table_name if output.location else None,
        table_type=table.table_type,
        model_filename=warehouse.project.portable(table.file.path),
        project_key=warehouse.project.key,
        resource_group=group.name if group else None,
        catalog_connection=table.catalog.name,
        target_database=table.file.config.target_database,
        integration_mode=None if mode == "HOP_MANAGED" else mode,
    )
    job = Job(
        key,
        tuple(inputs.values()),
        (output,),
        edges,
        identity,
        tuple(sorted(table.aliases)),
        table.query,
        table.definition.description,
        tuple(dict.fromkeys(table.warnings)),
        referenced_columns=referenced,
    )
    return masked_job(job)
