"""Ties measures, attributes and saved selections to the columns of one lineage."""

from collections import deque
from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

from hop_lineage_provider.core.errors import AmbiguousNameError
from hop_lineage_provider.core.job import ColumnRef, Flow
from hop_lineage_provider.core.lineage import Lineage
from hop_lineage_provider.core.names import NodeKey, bare_name, dataset_key, job_key
from hop_lineage_provider.core.semantic import (
    Entity,
    Relationship,
    Selection,
    SemanticKind,
    SemanticModel,
    SemanticModels,
)
from hop_lineage_provider.core.warning import LineageWarning
from hop_lineage_provider.graph.index import ColumnStep, index_of, stated_schema


class SemanticItem(NamedTuple):
    kind: SemanticKind
    model: str
    #: None for a selection.
    entity: str | None
    name: str
    file: str
    #: For a field, what it is made of, such as `SUM(amount)`.
    expression: str | None = None
    header: str | None = None

    @property
    def full_name(self) -> str:
        return ".".join(filter(None, (self.model, self.entity, self.name)))

    @property
    def ref(self) -> ColumnRef:
        """Its place on a column path. An attribute and a measure may share a name, hence the kind."""
        owner = ".".join(filter(None, (self.model, self.entity)))
        return ColumnRef(dataset_key(f"{self.kind}:{self.file}", owner), self.name)

    def __str__(self) -> str:
        return f"{self.kind} {self.full_name}"


class SemanticLayer:
    """It adds nothing to the lineage: these are no jobs or datasets, and nothing is exported for them."""

    def __init__(self, lineage: Lineage, semantic: SemanticModels | None = None) -> None:
        semantic = semantic or SemanticModels()
        self.lineage = lineage
        self.items: dict[ColumnRef, SemanticItem] = {}
        self.steps_into: dict[ColumnRef, list[ColumnStep]] = {}
        self.steps_from: dict[ColumnRef, list[ColumnStep]] = {}
        #: The items that read each table. A selection reads its fact, whatever it shows.
        self.readers: dict[NodeKey, dict[ColumnRef, None]] = {}
        #: What is wrong with an item or an entity, for a path that meets it.
        self.item_warnings: dict[ColumnRef, list[LineageWarning]] = {}
        #: The items whose entity has lost its table.
        self.unbound: set[ColumnRef] = set()
        #: By the table that they are about. None is any.
        self._doubts: dict[NodeKey | None, list[LineageWarning]] = {None: list(semantic.warnings)}
        for model in semantic.models:
            _Binder(self, model).bind()

    def find(self, name: str) -> SemanticItem | None:
        """By its full name or the end of that. Letter case decides only among several."""
        sought = f".{name}"
        found = [one for one in self.items.values() if f".{one.full_name}".lower().endswith(sought.lower())]
        found = [one for one in found if f".{one.full_name}".endswith(sought)] or found
        found = found or [
            one for one in self.items.values() if name in (str(one), f"{one.file}:{one.kind}:{one.full_name}")
        ]
        if len(found) > 1:
            alike = len(set(map(str, found))) < len(found)
            choices = (f"{one.file}:{one.kind}:{one.full_name}" if alike else str(one) for one in found)
            raise AmbiguousNameError(name, sorted(choices))
        return found[0] if found else None

    def consumers_of(self, column: ColumnRef) -> list[SemanticItem]:
        """The fields on a column, and the selections that show those or join on it."""
        found = [step.target for step in self.steps_from.get(column, ())]
        found += [step.target for field in found for step in self.steps_from.get(field, ())]
        return [self.items[item] for item in dict.fromkeys(found)]

    def column_of(self, item: ColumnRef) -> ColumnRef | None:
        """A field's column, or that of a selection's last field, which is a measure if it has any."""
        steps = [step for step in self.steps_into.get(item, ()) if step.flow.direct]
        if not steps:
            return None
        return self.column_of(steps[-1].source) if steps[-1].source in self.items else steps[0].source

    def doubts_about(self, tables: Iterable[NodeKey]) -> tuple[LineageWarning, ...]:
        return tuple(dict.fromkeys(one for table in (None, *tables) for one in self._doubts.get(table, ())))

    def add_doubt(self, warning: LineageWarning, tables: Collection[NodeKey | None]) -> None:
        for table in tables:
            self._doubts.setdefault(table, []).append(warning)


class _Binder:
    def __init__(self, layer: SemanticLayer, model: SemanticModel) -> None:
        self._layer = layer
        self._model = model
        self._entities = {entity.name.lower(): entity for entity in reversed(model.entities)}
        self._tables = {entity: _tables_of(layer.lineage, entity) for entity in model.entities}
        self._fields: dict[tuple[str, str], list[SemanticItem]] = {}

    def bind(self) -> None:
        model = self._model
        for entity in model.entities:
            for field in entity.fields:
                kind: SemanticKind = "measure" if field.aggregation else "attribute"
                rule = f"{field.aggregation}({field.column})" if field.aggregation else field.column
                item = SemanticItem(kind, model.name, entity.name, field.name, model.file, rule, field.header)
                self._layer.items[item.ref] = item
                self._fields.setdefault((entity.name.lower(), field.name.lower()), []).append(item)
                self._read(
                    item, entity, field.column, Flow.AGGREGATION if field.aggregation else Flow.IDENTITY
                )
        for selection in model.selections:
            self._selection(selection)

    def _selection(self, selection: Selection) -> None:
        item = SemanticItem("selection", self._model.name, None, selection.name, self._model.file)
        self._layer.items[item.ref] = item
        for entity, name in selection.fields:
            fields = self._fields.get((entity.lower(), name.lower()), [])
            for field in fields:
                self._step(field.ref, item, Flow.IDENTITY)
            if not fields:
                cause = f"its selection {selection.name} shows {entity}.{name}, which it does not define"
                self._stale(item, self._entities.get(entity.lower()), cause)
        names = (selection.entity, *(entity for entity, _ in selection.fields))
        used = list(dict.fromkeys(name.lower() for name in names if name))
        for known in filter(None, map(self._entities.get, used)):
            self._read_table(item, known)
        for link in _crossed(self._model.relationships, used):
            for end, column in ((link.from_entity, link.from_column), (link.to_entity, link.to_column)):
                if end.lower() in self._entities:
                    self._read(item, self._entities[end.lower()], column, Flow.JOIN)
                else:
                    self._stale(
                        item, None, f"a relationship names the entity {end}, which it does not define"
                    )

    def _read(self, item: SemanticItem, entity: Entity, column: str, flow: Flow) -> None:
        self._read_table(item, entity)
        lineage = self._layer.lineage
        for table in self._tables[entity]:
            known = [one.name for one in lineage.datasets[table].columns]
            alike = [name for name in known if name.lower() == column.lower()]
            self._step(ColumnRef(table, column if column in alike or not alike else alike[0]), item, flow)
            location = lineage.datasets[table].location
            # Of any other table, only the columns that a load happens to read are known.
            if known and not alike and (table in lineage.producers or (location and location.catalog_key)):
                self._stale(item, entity, f"{table.name} has no column {column}")

    def _read_table(self, item: SemanticItem, entity: Entity) -> None:
        layer, tables = self._layer, self._tables[entity]
        for table in tables:
            layer.readers.setdefault(table, {})[item.ref] = None
        if entity.problem or not tables:
            layer.unbound.add(item.ref)
        if entity.problem:
            self._stale(item, entity, f"the entity {entity.name} is out of date: {entity.problem}")
        elif not tables:
            file, table_name = self._model.file, entity.tables[0]
            message = f"{file}: the entity {entity.name} reads {table_name}, which is not in this lineage."
            warning = LineageWarning("UNKNOWN_TABLE", message, file, entity.name, table_name)
            layer.item_warnings.setdefault(item.ref, []).append(warning)
            # It may be the same one, by another connection.
            layer.add_doubt(warning, index_of(layer.lineage).stored_tables.get(bare_name(table_name), ()))

    def _step(self, source: ColumnRef, item: SemanticItem, flow: Flow) -> None:
        step = ColumnStep(source, item.ref, flow, job_key("semantic", item.file), item.expression)
        self._layer.steps_into.setdefault(item.ref, []).append(step)
        self._layer.steps_from.setdefault(source, []).append(step)

    def _stale(self, item: SemanticItem, entity: Entity | None, cause: str) -> None:
        file = self._model.file
        warning = LineageWarning("STALE_SEMANTIC_MODEL", f"{file}: {cause}.", file)
        self._layer.item_warnings.setdefault(item.ref, []).append(warning)
        self._layer.add_doubt(warning, (entity and self._tables[entity]) or [None])


def _tables_of(lineage: Lineage, entity: Entity) -> list[NodeKey]:
    """Several, where feeds share one table."""
    index = index_of(lineage)

    def is_there(key: NodeKey) -> bool:
        location = lineage.datasets[key].location
        if entity.places is None or location is None or not location.connection_name:
            return True
        return (location.connection_name, stated_schema(lineage.datasets[key])) in entity.places

    feeds = index.datasets_by_record.get(entity.catalog_key, []) if entity.catalog_key else []
    named = ([*filter(is_there, index.stored_tables.get(bare_name(name), ()))] for name in entity.tables)
    found = [] if feeds and entity.places is None else next(filter(None, named), [])
    if entity.problem and not found:
        # An earlier lineage still has the table that the model has lost, under its logical name.
        jobs = index.jobs_by_table.get(entity.tables[0], ())
        found = [one.key for job in jobs if job.identity for one in job.outputs]
    return list(dict.fromkeys((*feeds, *found)))


def _crossed(relationships: Collection[Relationship], entities: list[str]) -> Iterator[Relationship]:
    """Those on a shortest way from the first entity, the fact, to each of the others."""
    links: dict[str, dict[str, list[Relationship]]] = {}
    for link in relationships:
        one, other = link.from_entity.lower(), link.to_entity.lower()
        links.setdefault(one, {}).setdefault(other, []).append(link)
        links.setdefault(other, {}).setdefault(one, []).append(link)
    before: dict[str, str | None] = dict.fromkeys(entities[:1])
    pending = deque(before)
    while pending:
        near = pending.popleft()
        further = [far for far in links.get(near, ()) if far not in before]
        before.update(dict.fromkeys(further, near))
        pending += further
    for far in entities:
        while nearer := before.pop(far, None):
            yield from links[nearer][far]
            far = nearer
