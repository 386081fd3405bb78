"""Links fragments into jobs: settles each dataset's columns, then checks every column that is read."""

from collections import Counter
from collections.abc import Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from hop_lineage_provider.core.dataset import Column, Dataset
from hop_lineage_provider.core.job import Alias, ColumnEdge, ColumnRef, Flow, Job, RunBy
from hop_lineage_provider.core.names import NodeKey
from hop_lineage_provider.core.redaction import masked_job
from hop_lineage_provider.core.warning import LineageWarning
from hop_lineage_provider.hop.variables import first_unresolved
from hop_lineage_provider.lineage.derived import Part
from hop_lineage_provider.lineage.fragments import Draft, Fragment, Output, OutputBuilder
from hop_lineage_provider.lineage.relation import Knowledge, Origin, Relation

_Relations = dict[Hashable, Relation]


def link(
    drafts: Sequence[Draft],
    fragments: Iterable[Fragment],
    run_by: Sequence[tuple[RunBy, ...]],
    part: Part | None = None,
) -> tuple[list[Job], _Relations]:
    """A job for each draft, and each dataset as it was settled.

    :param drafts: Those of the models first.
    :param run_by: For each draft.
    """
    relations, drafts = _settled(drafts)
    relations = {id_: (part and part.settled(one)) or one.as_read() for id_, one in relations.items()}
    datasets = _datasets(relations)
    aliases: dict[Hashable, list[Alias]] = {}
    for id_, alias in (pair for fragment in fragments for pair in fragment.aliases):
        aliases.setdefault(id_, []).append(alias)
    keys, clashes = _clashes(drafts, relations)
    jobs = []
    for draft, key, runners in zip(drafts, keys, run_by, strict=True):
        table = draft.outputs[0].relation.id if draft.job.identity else None
        known_as = tuple(sorted((*aliases.get(table, ()), *(part.aliases(table) if part else ()))))
        job = _JobLinker(draft, relations, datasets).job(key, known_as, runners, clashes.get(draft, []))
        jobs.append(masked_job(job))
    return jobs, relations


def _settled(drafts: Sequence[Draft]) -> tuple[_Relations, list[Draft]]:
    """One relation for each dataset, with all its columns, and the drafts that agree with those."""
    relations = _described(drafts)
    renamed = _feeds_over_tables(drafts, relations)
    relations |= renamed
    mentions = [
        origin
        for draft in drafts
        for origin in (
            draft.origins() if any(one.id in renamed for one in draft.relations) else draft.mentions
        )
        if not draft.job.identity or origin.relation.key != draft.outputs[0].relation.key
    ]
    passed_on = _pass_mentions_on(drafts, mentions)
    drafts = [
        replace(draft, outputs=tuple(passed_on.get(one.relation, one) for one in draft.outputs))
        if passed_on and any(one.relation in passed_on for one in draft.outputs)
        else draft
        for draft in drafts
    ]
    relations = _described(drafts) | renamed if passed_on else relations
    added: dict[Hashable, dict[str, Column]] = {}
    for origin in mentions:
        relation = relations[origin.relation.id]
        if relation.knowledge is not Knowledge.WHOLE and not relation.column(origin.column):
            added.setdefault(relation.id, {}).setdefault(origin.column.lower(), Column(origin.column))
    for id_, columns in added.items():
        unlisted = relations[id_].unlisted.union(column.name for column in columns.values())
        relations[id_] = replace(
            relations[id_], columns={**relations[id_].columns, **columns}, unlisted=unlisted
        )
    return relations, drafts


def _described(drafts: Sequence[Draft]) -> _Relations:
    """What a model says of each dataset. Else what all agree on, under the name that the first gives it."""
    of_models = [draft for draft in drafts if draft.job.identity]
    defined = _merged(draft.outputs[0].relation for draft in of_models)
    others = [draft for draft in drafts if not draft.job.identity]
    mentioned = (
        *(one for draft in of_models for one in draft.relations),
        *(one for draft in others for one in draft.targets),
        *(output.relation for draft in others for output in draft.outputs),
        *(one for draft in others for one in draft.relations),
    )
    return defined | _merged(one for one in mentioned if one.id not in defined)


def _merged(relations: Iterable[Relation]) -> _Relations:
    merged: _Relations = {}
    for one in dict.fromkeys(relations):
        first = merged.setdefault(one.id, one)
        if first is not one and (
            one.knowledge < first.knowledge or one.columns.keys() - first.columns.keys()
        ):
            columns = {**first.columns, **{k: v for k, v in one.columns.items() if k not in first.columns}}
            merged[one.id] = replace(first, columns=columns, knowledge=min(first.knowledge, one.knowledge))
    return merged


def _feeds_over_tables(drafts: Sequence[Draft], relations: _Relations) -> _Relations:
    """A feed over one of the warehouse's own tables is another name for it, and so are its fields."""
    written = (draft.outputs[0].relation for draft in reversed(drafts) if draft.job.identity)
    tables = {one.address: one for one in written if one.address and not one.is_feed}
    feeds = {}
    for id_, feed in relations.items():
        if feed.address and feed.is_feed and (table := tables.get(feed.address)) and table.key != feed.key:
            stored = {name: table.column(feed.stored_names.get(name, name)) for name in feed.columns}
            columns = {name: Column(column.name, column.type) for name, column in stored.items() if column}
            feeds[id_] = replace(feed, columns=columns, symlinks=(table.key,), knowledge=table.knowledge)
    return feeds


def _pass_mentions_on(drafts: Sequence[Draft], mentions: list[Origin]) -> dict[Relation, Output]:
    """A column that is read from `SELECT * FROM outside` is that outside table's, and a mention there too.

    Likewise, a column that anyone reads from the outside table is in each copy that a pipeline makes of it.
    """
    open_ended: dict[Hashable, list[Output]] = {}
    copies: dict[Hashable, list[Output]] = {}
    for draft, output in ((job, one) for job in drafts for one in job.outputs if one.passes_on):
        open_ended.setdefault(output.relation.id, []).append(output)
        if any(one.id == output.relation.id and one.knowledge is Knowledge.PARTIAL for one in draft.targets):
            for source in draft.inputs:
                copies.setdefault(source.id, []).append(output)
    copied: set[tuple[Relation, str]] = set()
    grown: dict[Relation, tuple[Output, OutputBuilder]] = {}
    for relation, name, flow, *_ in mentions if open_ended else ():
        # A conditional source may be only a candidate for an ambiguous name.
        for copy in copies.get(relation.id, ()) if flow is not Flow.CONDITIONAL else ():
            if (copy.relation, name.lower()) not in copied and _copies(copy, relation, name):
                copied.add((copy.relation, name.lower()))
                mentions.append(Origin(copy.relation, name))
        for output in open_ended.get(relation.id, ()):
            own = output.relation
            if own not in grown:
                grown[own] = output, OutputBuilder(own, own.knowledge)
            found = output.passes_on.candidates(name) if output.passes_on else []
            if len(found) == 1 and name.lower() not in grown[own][1].columns:
                grown[own][1].copy(name, found[0])
                mentions += found[0].origins_as(flow)
    result = {}
    for own, (output, builder) in grown.items():
        relation, origins, _ = builder.build()
        unlisted = frozenset(relation.columns[lower].name for lower in origins if lower)
        result[own] = Output(replace(relation, unlisted=unlisted), {**output.origins, **origins})
    return result


def _copies(output: Output, source: Relation, column: str) -> bool:
    found = output.passes_on.candidates(column) if output.passes_on else []
    return len(found) == 1 and any(
        one.relation.id == source.id and one.flow is Flow.IDENTITY and one.column.lower() == column.lower()
        for one in found[0].origins
    )


def _datasets(relations: _Relations) -> dict[Hashable, Dataset]:
    """Where two relations share a name, a column still has one type wherever it appears."""
    datasets = {id_: relation.dataset for id_, relation in relations.items()}
    namesakes: dict[NodeKey, list[Relation]] = {}
    for relation in relations.values():
        namesakes.setdefault(relation.key, []).append(relation)
    for group in (group for group in namesakes.values() if len(group) > 1):
        types = {c.name: c.type for relation in reversed(group) for c in relation.columns.values() if c.type}
        for relation in group:
            columns = tuple(one._replace(type=types.get(one.name)) for one in relation.dataset.columns)
            datasets[relation.id] = replace(relation.dataset, columns=columns)
    return datasets


def _clashes(
    drafts: Sequence[Draft], relations: _Relations
) -> tuple[list[NodeKey], dict[Draft, list[LineageWarning]]]:
    """A unique key for each job, and warnings where one name stands for two things."""
    warnings: dict[Draft, list[LineageWarning]] = {}

    def warn(draft: Draft, code: str, cause: str) -> None:
        warnings.setdefault(draft, []).append(draft.subject.warning(code, cause))

    owners: dict[NodeKey, Relation] = {}
    writers: dict[NodeKey, Draft] = {}
    for draft, own in ((one, one.outputs[0].relation) for one in drafts if one.job.identity):
        owner, first = owners.setdefault(own.key, own), writers.setdefault(own.key, draft)
        if owner.id != own.id and owner.address == own.address:
            one, other = first.subject, draft.subject
            warn(draft, "DUPLICATE_TABLE", f"{one.name} in {one.file} loads the same table, {own.key.name}")
            warn(first, "DUPLICATE_TABLE", f"{other.name} in {other.file} loads the same table")
    keys, counts = [], Counter[NodeKey]()
    for draft in drafts:
        written = {output.relation.key: output.relation for output in draft.outputs}
        for seen in (*written.values(), *(one for one in draft.relations if one.key not in written)):
            relation = relations[seen.id]
            owner = owners.setdefault(relation.key, relation)
            if owner.id != relation.id and _place(owner) != _place(relation):
                cause = f"the name {relation.key.name} stands for both {_place(owner)} and {_place(relation)}"
                warn(draft, "NAME_CLASH", f"{cause}, which are shown as one")
        counts[key := draft.job.key] += 1
        keys.append(key if counts[key] == 1 else key._replace(name=f"{key.name}~{counts[key]}"))
        if counts[key] > 1:
            cause = (
                f"another {draft.subject.kind} has the job name {key.name}, so this one is {keys[-1].name}"
            )
            warn(draft, "DUPLICATE_JOB", cause)
    return keys, warnings


def _place(relation: Relation) -> str:
    location = relation.location
    if location is None or location.kind != "DATABASE":
        return f"the {'feed' if relation.is_feed else 'dataset'} {relation.key.name}"
    table = ".".join(filter(None, (location.schema_name, location.table_name)))
    return f"{table} on {location.connection_name}"


def _one_for_each_way(edges: Collection[ColumnEdge]) -> tuple[ColumnEdge, ...]:
    """Edges that differ only in their transforms become one that has them all."""
    if not any(edge.transforms for edge in edges):
        return tuple(edges)
    ways: dict[tuple[object, ...], ColumnEdge] = {}
    for edge in edges:
        first = ways.setdefault(edge[:-1], edge)
        if first is not edge:
            ways[edge[:-1]] = first._replace(
                transforms=tuple(dict.fromkeys(first.transforms + edge.transforms))
            )
    return tuple(ways.values())


class _JobLinker:
    def __init__(self, draft: Draft, relations: _Relations, datasets: Mapping[Hashable, Dataset]) -> None:
        self._draft = draft
        self._datasets = datasets
        self._settled = {one: relations[one.id] for one in draft.relations}
        self._own = {datasets[output.relation.id].key: output for output in draft.outputs}
        # A model's table is never its own input. A pipeline may well read what it writes.
        self._unread = self._own if draft.job.identity else {}
        self._inputs = {
            self._settled[one]: None for one in draft.inputs if self._key(one) not in self._unread
        }
        self._warnings = list(draft.job.warnings)
        self._relations = relations

    def job(
        self,
        key: NodeKey,
        aliases: tuple[Alias, ...],
        run_by: tuple[RunBy, ...],
        clashes: list[LineageWarning],
    ) -> Job:
        draft = self._draft
        edges = dict.fromkeys(edge for own, output in self._own.items() for edge in self._edges(own, output))
        named = (self._source(one) for one in draft.referenced if self._key(one.relation) not in self._unread)
        flowing = {edge.source for edge in edges}
        referenced = tuple(dict.fromkeys(column for column in named if column and column not in flowing))
        inputs = {one.key: self._datasets[one.id] for one in self._inputs}
        outputs = tuple(map(self._output, self._own.values()))
        self._warnings += clashes
        # A pipeline's rules have said which names only a run knows.
        if draft.job.identity:
            self._warn_of_variables(inputs, outputs)
        return replace(
            draft.job,
            key=key,
            inputs=tuple(inputs.values()),
            outputs=outputs,
            column_edges=_one_for_each_way(edges),
            aliases=aliases,
            warnings=tuple(dict.fromkeys(self._warnings)),
            referenced_columns=referenced,
            run_by=run_by,
        )

    def _key(self, relation: Relation) -> NodeKey:
        return self._settled[relation].key

    def _output(self, output: Output) -> Dataset:
        """Each job has its own expressions, and a pipeline may write only some of a dataset's columns."""
        dataset, settled = self._datasets[output.relation.id], self._relations[output.relation.id]
        own = output.relation.columns
        if self._draft.job.identity:
            columns = [
                Column(*one[:2], own.get(one.name.lower(), one).expression, *one[3:])
                for one in dataset.columns
            ]
        else:
            columns = [Column(settled.columns.get(lower, one).name, *one[1:]) for lower, one in own.items()]
        return replace(dataset, columns=tuple(columns))

    def _edges(self, own: NodeKey, output: Output) -> Iterator[ColumnEdge]:
        settled, of_model = self._relations[output.relation.id], self._draft.job.identity
        for lower, origins in output.origins.items():
            target = None if lower is None else output.relation.columns[lower]
            name = (settled.column(target.name) or target).name if target else None
            expression = target.expression if target else None
            # A pipeline that updates one column of a table from another does read that table.
            for origin in self._from_other_tables(own, output, origins) if of_model else origins:
                if (source := self._source(origin)) and source != (own, name):
                    self._inputs[self._settled[origin.relation]] = None
                    yield ColumnEdge(source, own, name, origin.flow, expression, origin.masking, origin.via)

    def _from_other_tables(self, own: NodeKey, output: Output, origins: Sequence[Origin]) -> Iterator[Origin]:
        """No table is its own input: its own column, as in a look-up of the parent row, is followed on."""
        pending, seen = list(origins), set(origins)
        for origin in pending:
            if self._settled[origin.relation].key != own:
                yield origin
                continue
            for earlier in output.origins.get(origin.column.lower(), ()):
                if (step := earlier.then(origin.flow, origin.masking)) not in seen:
                    seen.add(step)
                    pending.append(step)

    def _source(self, origin: Origin) -> ColumnRef | None:
        relation = self._settled[origin.relation]
        column = relation.column(origin.column)
        if column is None or (relation.knowledge is Knowledge.LISTED and column.name in relation.unlisted):
            stored = (
                origin.column if column else relation.stored_names.get(origin.column.lower(), origin.column)
            )
            lack = "its definition does not list" if column else "that table does not have"
            self._warn(
                "UNKNOWN_COLUMN", f"it reads {relation.key.name}.{origin.column}, which {lack}", stored
            )
        return ColumnRef(relation.key, column.name) if column else None

    def _warn_of_variables(self, inputs: Iterable[NodeKey], outputs: Sequence[Dataset]) -> None:
        for text in (
            *(part for output in outputs for part in (output.key.namespace, output.key.name)),
            *(key.name for key in inputs),
            *(column.name for output in outputs for column in output.columns),
        ):
            if ("$" in text or "%" in text) and (variable := first_unresolved(text)):
                cause = f"the name {text} needs {variable}, which is unset or is a secret"
                self._warn("UNRESOLVED_VARIABLE", cause)

    def _warn(self, code: str, cause: str, missing: str | None = None) -> None:
        self._warnings.append(self._draft.subject.warning(code, cause, missing))
