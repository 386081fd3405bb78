"""Turns the loads of pipelines and workflow actions into jobs, and fits them to the models' jobs."""

from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from hop_lineage_provider.core.job import JobKind, JobOrigin, Query, RunBy
from hop_lineage_provider.core.names import bare_name, job_key
from hop_lineage_provider.lineage.fragments import Draft, JobBuilder, Layouts, Output, OutputBuilder, Subject
from hop_lineage_provider.lineage.models.index import ModelIndex
from hop_lineage_provider.lineage.pipelines.call import Call, Invocation
from hop_lineage_provider.lineage.pipelines.call_graph import CallGraph, FileLoad
from hop_lineage_provider.lineage.pipelines.context import Write
from hop_lineage_provider.lineage.pipelines.file_names import meetings
from hop_lineage_provider.lineage.relation import Knowledge, Origin, Relation
from hop_lineage_provider.lineage.rows import Field
from hop_lineage_provider.lineage.sql.limits import clipped


def draft_of(index: ModelIndex, name: str, loads: Sequence[FileLoad], layouts: Layouts) -> Draft:
    """One job for loads that touch the same datasets."""
    first = loads[0]
    subject = Subject(
        first.file, "action" if first.action else "pipeline", first.action or "", index.advisory
    )
    job = JobBuilder(subject, layouts=layouts)
    outputs: dict[Hashable, OutputBuilder] = {}
    targets: dict[Relation, None] = {}
    for effects in (load.effects for load in loads):
        job.read(*effects.reads)
        job.refer_to(effects.referenced)
        job.warnings += (one._replace(advisory=index.advisory) for one in effects.warnings)
        for write in effects.writes:
            for target in _same_table(index, write.relation):
                targets[target] = None
                if target.id not in outputs:
                    outputs[target.id] = OutputBuilder(replace(target, columns={}), Knowledge.PARTIAL)
                _store(job, write, target, outputs[target.id])
    job.query = _as_one(list(dict.fromkeys(one for load in loads for one in load.effects.queries)))
    key = job_key(index.namespaces.job_namespace(index.project.key), name)
    kind = JobKind.WORKFLOW_ACTION if first.action else JobKind.PIPELINE
    path = index.pipeline_files.path(first.file)
    origin = JobOrigin(kind, index.project.portable(path), first.action or path.stem)
    draft = job.draft(key, (one.build() for one in outputs.values()), None, first.description)
    return replace(
        draft, job=replace(draft.job, origin=origin, project_key=index.project.key), targets=tuple(targets)
    )


def _as_one(queries: Sequence[Query]) -> Query | None:
    if len(queries) < 2:
        return queries[0] if queries else None
    dialects = {one.dialect for one in queries}
    # Sorted, since Hop reorders the transforms when it saves. Each may end in a comment.
    text = "\n;\n".join(sorted(one.text.removesuffix(";") for one in queries))
    return Query(text, dialects.pop() if len(dialects) == 1 else None)


def _same_table(index: ModelIndex, relation: Relation) -> list[Relation]:
    """A table that several feeds stand for is written as each of them."""
    feed = index.feeds.of(relation)
    twins = index.feeds.at(feed.catalog, relation.address) if feed and relation.address else []
    return [one.relation for one in twins] or [relation]


def _store(job: JobBuilder, write: Write, target: Relation, output: OutputBuilder) -> None:
    def by_writer(origins: Iterable[Origin]) -> list[Origin]:
        return [
            one if write.transform in one.via else Origin(*one[:4], (*one.via, write.transform))
            for one in origins
        ]

    # A table is written under the database's names, and a feed may have its own for them.
    renamed = {stored.lower(): name for name, stored in target.stored_names.items()} if target.address else {}
    for field in write.rows.fields:
        column = target.column(renamed.get(field.name.lower(), field.name))
        if column is None and target.knowledge is Knowledge.WHOLE:
            cause = f"it writes {target.key.name}.{field.name}, which that table does not have"
            job.warn("UNKNOWN_COLUMN", cause, field.name)
        else:
            name, stated = (column.name, column.type) if column else (field.name, None)
            earlier, text = output.columns.get(name.lower()), field.describe()
            if earlier and earlier.expression and text and text not in earlier.expression.split(" | "):
                output.columns[name.lower()] = earlier._replace(
                    expression=clipped(f"{earlier.expression} | {text}")
                )
            output.add(name, stated or field.type, by_writer(field.origins), text)
    output.filter_by(by_writer(write.rows.row_origins))
    if not write.rows.whole:
        output.passes_on = write.rows


def with_known_writers(drafts: Sequence[Draft], pipelines: Sequence[Draft]) -> Iterator[Draft]:
    """The models' jobs, without the doubts that the pipelines answer."""
    written = {output.relation.id for draft in pipelines for output in draft.outputs}
    for draft in drafts:
        job = draft.job
        if job.warnings and written:
            known = {bare_name(one.key.name) for one in draft.inputs if one.id in written}
            known -= {bare_name(one.key.name) for one in draft.inputs if one.id not in written}
            doubts = [
                w
                for w in job.warnings
                if w.code != "UNKNOWN_TABLE" or bare_name(w.missing or "") not in known
            ]
            custom = job.identity and job.identity.integration_mode == "CUSTOM_PIPELINES"
            if custom and (output := draft.outputs[0]).relation.id in written:
                # Only the pipelines load it. Its hub or link must still load first.
                doubts = [one for one in doubts if one.code != "OPAQUE_PIPELINE"]
                columns = {
                    name: one._replace(expression=None) for name, one in output.relation.columns.items()
                }
                outputs = (Output(replace(output.relation, columns=columns), {}),)
                parents = tuple(one for one in draft.inputs if not one.is_feed)
                draft = replace(draft, inputs=parents, outputs=outputs, referenced=())
            if len(doubts) < len(job.warnings):
                draft = replace(draft, job=replace(job, warnings=tuple(doubts)))
        yield draft


def with_files_joined(drafts: Sequence[Draft], home: str) -> list[Draft]:
    """Leads each reader of a file to its writers, also if it has a mask or is a catalog's feed."""
    writers: dict[Hashable, list[Output]] = {}
    for output in (output for draft in drafts if draft.targets for output in draft.outputs):
        if output.relation.location and output.relation.location.folder and not output.relation.is_feed:
            writers.setdefault(output.relation.id, []).append(output)
    if not writers:
        return list(drafts)
    read = {one.id: one for draft in drafts for one in draft.inputs if one.location and one.location.folder}
    places = {id_: place for id_, outputs in writers.items() if (place := outputs[0].relation.location)}
    pairs = meetings(places, {id_: one.location for id_, one in read.items() if one.location}, home)
    sources: dict[Hashable, list[Output]] = {}
    feeds: dict[Hashable, list[Relation]] = {}
    for writer, reader in dict.fromkeys([*((id_, id_) for id_ in read if id_ in writers), *pairs]):
        if read[reader].is_feed:
            feeds.setdefault(writer, []).append(read[reader])
        else:
            sources.setdefault(reader, []).extend(writers[writer])
    still_read = {output.relation.id for outputs in sources.values() for output in outputs}
    return [_writing_feeds(_reading(draft, sources), feeds, still_read) for draft in drafts]


def _reading(draft: Draft, sources: Mapping[Hashable, Sequence[Output]]) -> Draft:
    """The job with its origins on the files as they were written. Most files are read by position."""

    def written(origin: Origin) -> Iterator[Origin]:
        outputs = sources.get(origin.relation.id, ())
        if all(one.relation.id != origin.relation.id for one in outputs):
            yield origin
        position = draft.layouts.get(origin.relation.id, {}).get(origin.column.lower())
        for output in outputs:
            names = [column.name for column in output.relation.columns.values()]
            placed = position is not None and position < len(names) and not output.passes_on
            yield origin._replace(
                relation=output.relation, column=names[position or 0] if placed else origin.column
            )

    def all_written(origins: Iterable[Origin]) -> tuple[Origin, ...]:
        return tuple(dict.fromkeys(one for origin in origins for one in written(origin)))

    files = [output.relation for one in draft.inputs for output in sources.get(one.id, ())]
    if not files:
        return draft

    def moved(output: Output) -> Output:
        origins = {name: all_written(found) for name, found in output.origins.items()}
        # A plain copy is described by its source, which the reader may have called something else.
        columns = {
            name: column._replace(expression=Field(name, origins.get(name, ())).describe())
            if column.expression == Field(name, output.origins.get(name, ())).describe()
            else column
            for name, column in output.relation.columns.items()
        }
        return output._replace(relation=replace(output.relation, columns=columns), origins=origins)

    return replace(
        draft,
        inputs=(*draft.inputs, *files),
        outputs=tuple(map(moved, draft.outputs)),
        referenced=all_written(draft.referenced),
    )


def _writing_feeds(
    draft: Draft, feeds: Mapping[Hashable, Sequence[Relation]], still_read: set[Hashable]
) -> Draft:
    """A file that a feed stands for is shown as that feed, and also as itself if a pipeline reads it."""
    if not any(output.relation.id in feeds for output in draft.outputs):
        return draft
    outputs: dict[Hashable, Output] = {}
    targets = list(draft.targets)
    for output in draft.outputs:
        if output.relation.id not in feeds or output.relation.id in still_read:
            outputs[output.relation.id] = output
        for feed in feeds.get(output.relation.id, ()):
            earlier = outputs.get(feed.id)
            outputs[feed.id] = _as_feed(output, feed, earlier)
            targets.append(feed)
    return replace(
        draft, outputs=tuple(outputs.values()), targets=tuple(one for one in targets if one.id in outputs)
    )


def _as_feed(file: Output, feed: Relation, earlier: Output | None) -> Output:
    """By name. Where the file's fields have other names than the feed's, by position."""
    output = OutputBuilder(earlier.relation if earlier else replace(feed, columns={}), Knowledge.PARTIAL)
    output.origins = {
        name: dict.fromkeys(found) for name, found in (earlier.origins if earlier else {}).items()
    }
    columns, listed = file.relation.columns, list(feed.columns.values())
    by_position = len(columns) == len(listed) and columns.keys() != feed.columns.keys()
    for position, (lower, column) in enumerate(columns.items()):
        own = listed[position] if by_position else feed.column(lower) or column
        output.add(own.name, own.type, file.origins.get(lower, ()), column.expression)
    output.filter_by(file.origins.get(None, ()))
    output.passes_on = file.passes_on
    return output.build()


class Runners:
    """Tells which workflows run a job, directly or through other files."""

    def __init__(self, calls: CallGraph) -> None:
        self._calls: dict[FileLoad, list[Call]] = {}
        self._callers: dict[Call, list[tuple[Call, Invocation]]] = {}
        self._models: dict[str, list[tuple[Call, Invocation]]] = {}
        self._above: dict[Call, tuple[RunBy, ...]] = {}
        for call, result in calls.results.items():
            for load in result.loads:
                self._calls.setdefault(load, []).append(call)
            by_file: dict[str, list[Call]] = {}
            for one in result.calls:
                by_file.setdefault(one.file, []).append(one)
            for run in result.runs:
                if run.kind in ("model", "group"):
                    self._models.setdefault(run.target, []).append((call, run))
                for called in [run.call] if run.call else by_file.get(run.target, ()):
                    self._callers.setdefault(called, []).append((call, run))

    def of_loads(self, loads: Iterable[FileLoad]) -> tuple[RunBy, ...]:
        found = [RunBy(load.file, load.action) for load in loads if load.action]
        found += (one for load in loads for call in self._calls[load] for one in self._of_call(call))
        return tuple(dict.fromkeys(found))

    def of_table(self, draft: Draft) -> tuple[RunBy, ...]:
        identity, file = draft.job.identity, draft.subject.file
        if (
            not self._models
            or identity is None
            or identity.integration_mode in ("EXTERNAL_READ", "DESIGN_ONLY")
        ):
            return ()
        runs = [
            (call, run)
            for call, run in (
                *self._models.get(file, ()),
                *self._models.get(identity.resource_group or "", ()),
            )
            if (run.kind == "model" or file.lower().endswith(run.suffixes))
            and (not run.tables or identity.logical_name in run.tables)
        ]
        return tuple(
            dict.fromkeys(
                one for call, run in runs for one in (RunBy(run.file, run.action), *self._of_call(call))
            )
        )

    def _of_call(self, call: Call) -> tuple[RunBy, ...]:
        """Nearest first."""
        if call not in self._above:
            found: dict[RunBy, None] = {}
            pending, seen = [call], {call}
            for one in pending:
                for caller, run in self._callers.get(one, ()):
                    found[RunBy(run.file, run.action)] = None
                    if caller not in seen:
                        seen.add(caller)
                        pending.append(caller)
            self._above[call] = tuple(found)
        return self._above[call]
