"""Derives the fragment of a model or of a built feed, and each table after those that it reads."""

from collections.abc import Hashable, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import NamedTuple, Protocol, cast

from hop_lineage_provider.core.job import Alias
from hop_lineage_provider.core.names import Layer
from hop_lineage_provider.hop.models.dimensional import DimensionAlias
from hop_lineage_provider.hop.models.files import AnyModelFile, SourceFile
from hop_lineage_provider.hop.models.vault import LinkedTable, VaultTable
from hop_lineage_provider.hop.project.installation import CONFIG_FILE
from hop_lineage_provider.lineage.derived import fact
from hop_lineage_provider.lineage.fragments import Fragment, Output
from hop_lineage_provider.lineage.models.business_vault import BusinessVaultRules
from hop_lineage_provider.lineage.models.dimensional import DimensionalRules, find_dimension
from hop_lineage_provider.lineage.models.feeds import Feed
from hop_lineage_provider.lineage.models.index import ModelIndex, Table
from hop_lineage_provider.lineage.models.lookups import VaultLookup
from hop_lineage_provider.lineage.models.resolver import Reader, Resolver, TableJob
from hop_lineage_provider.lineage.models.source_objects import ModelServices, fill_feed
from hop_lineage_provider.lineage.models.vault import VaultRules
from hop_lineage_provider.lineage.pipelines.resolver import staging_rows
from hop_lineage_provider.lineage.relation import Knowledge, Relation
from hop_lineage_provider.lineage.rows import Rows, rows_of

_FOLLOWED_KINDS = ("COMPOSITE", "JSON", "MASKING")


class BuiltFeed(NamedTuple):
    """A feed that a source model builds."""

    feed: Feed
    file: SourceFile
    #: Among the model's built sources.
    position: int

    @property
    def unit(self) -> str:
        return fact("feed", self.feed.relation.id)


class PipelineUse(NamedTuple):
    """A pipeline that a model or a feed names."""

    #: Its path in the project.
    file: str
    #: The feed that it makes, and the transform whose rows those are.
    feed: Feed | None = None
    transform: str = ""
    #: It gives a table its staging rows.
    inline: bool = False


class UnitResult(NamedTuple):
    fragment: Fragment
    #: The built feeds that its jobs read, which are units of their own.
    feeds: tuple[BuiltFeed, ...]
    pipelines: tuple[PipelineUse, ...]


class Rules(Protocol):
    """The rules of one layer."""

    def needs(self, job: TableJob) -> Iterable[Table]:
        """Tables worth deriving first. Only a hint: it keeps long chains off the call stack."""

    def fill(self, job: TableJob) -> None: ...


_RULES = {Layer.DV: VaultRules, Layer.BV: BusinessVaultRules, Layer.DM: DimensionalRules}


class Scheduler:
    """Two models may read each other's tables, so work is ordered by table and not by file."""

    def __init__(self, index: ModelIndex) -> None:
        self.index = index
        self._units: dict[AnyModelFile, tuple[Resolver, Rules]] = {}
        self._jobs: dict[Hashable, TableJob] = {}
        self._done: dict[Hashable, tuple[Table, Output]] = {}
        self._rows: dict[tuple[Relation, ...], Rows] = {}

    def consulted_by(self, file: AnyModelFile) -> Mapping[Hashable, object]:
        return self._units[file][0].consulted if file in self._units else {}

    def derived(self, table: Table) -> Table | None:
        pending = [] if table.relation.id in self._jobs else [table]
        while pending:
            top = pending[-1]
            id_ = top.relation.id
            if id_ in self._done:
                pending.pop()
            elif id_ not in self._jobs and (known := self.index.known_columns(top)):
                self._done[id_] = replace(top, relation=known), Output(known, {})
            elif id_ not in self._jobs:
                job = self._jobs[id_] = TableJob(top)
                job.warnings += top.file.warnings
                needs = self._unit(top.file)[1].needs(job)
                pending += [one for one in needs if one.relation.id not in self._jobs]
            else:
                self._fill(self._jobs[id_])
        done = self._done.get(table.relation.id)
        return done[0] if done else None

    def settle(self, job: TableJob) -> Output:
        output = job.output.build()
        self._done[output.relation.id] = replace(job.table, relation=output.relation), output
        return output

    def rows(self, *relations: Relation) -> Rows:
        if relations not in self._rows:
            self._rows[relations] = rows_of(relations, stored_names=True)
        return self._rows[relations]

    def _fill(self, job: TableJob) -> None:
        table = job.table
        self._unit(table.file)[1].fill(job)
        # A later release of Data Hopper EDW wrote these. The table may then have any column that is read.
        if table.definition.unknown_type:
            cause = f"we do not know its type, {table.table_type}, so its columns and inputs may be missing"
            job.warn("UNKNOWN_TYPE", cause)
        else:
            job.warn_of_unread(table.definition)
        if table.definition.unknown_type or table.definition.unread:
            job.output.knowledge = Knowledge.PARTIAL
        self.settle(job)

    def resolver(self) -> Resolver:
        """A new one, for one unit."""
        resolver = Resolver(self)
        resolver.served_rows = ModelServices(resolver).rows
        resolver.pipeline_rows = partial(staging_rows, resolver)
        return resolver

    def _unit(self, file: AnyModelFile) -> tuple[Resolver, Rules]:
        if file not in self._units:
            resolver = self.resolver()
            self._units[file] = resolver, cast(Rules, _RULES[file.layer](resolver))
        return self._units[file]

    def model_result(self, file: AnyModelFile) -> UnitResult:
        resolver, tables = self._unit(file)[0], self.index.tables_in(file)
        for table in tables:
            self.derived(table)
        jobs = [self._jobs[table.relation.id] for table in tables]
        feeds = tuple(dict.fromkeys(feed for job in jobs for feed in built_feeds(resolver, job)))
        pipelines = tuple(use for job in jobs for use in _pipelines(resolver, job))
        drafts = tuple(job.finish(self.index, self._done[job.table.relation.id][1]) for job in jobs)
        aliases = tuple(_aliases(resolver, file))
        return UnitResult(Fragment(drafts, resolver.consulted, aliases), feeds, pipelines)

    def feed_result(self, unit: BuiltFeed) -> UnitResult:
        (feed, file, position), resolver = unit, self.resolver()
        source, file_name = file.model.built_sources[position], self.index.project.relative(file.path)
        kind, name = source.feed_kind, feed.name
        job = TableJob(
            Table(file_name, position, name, name, None, kind, file, source, feed.catalog, feed.relation)
        )
        fill_feed(resolver, job)
        feeds, pipelines = tuple(built_feeds(resolver, job)), tuple(_pipelines(resolver, job))
        draft = job.finish(self.index, job.output.build())
        return UnitResult(Fragment((draft,), resolver.consulted), feeds, pipelines)


def _aliases(resolver: Resolver, file: AnyModelFile) -> Iterator[tuple[Hashable, Alias]]:
    """A pointer that leads nowhere matters only to its users, and they say so."""
    for definition in file.model.tables:
        target = None
        if isinstance(definition, LinkedTable):
            found = VaultLookup(resolver).find(None, file, definition.name, VaultTable)
            target = found.table if found else None
        elif isinstance(definition, DimensionAlias):
            target = find_dimension(resolver, None, file, definition.name)
        if target:
            yield target.relation.id, Alias(file.layer, file.name, definition.name)


def _pipelines(resolver: Resolver, job: TableJob) -> Iterator[PipelineUse]:
    """Those that load the table, give it its staging rows, or make one of its feeds."""
    definition = job.table.definition
    custom = definition.custom_pipelines if job.table.integration_mode == "CUSTOM_PIPELINES" else ()
    staging = (
        [definition.source_pipeline_file or ""]
        if getattr(definition, "source_type", "") == "PIPELINE"
        else []
    )
    for text in (*custom, *staging):
        if file := resolver.ask(ModelIndex.pipeline_file, text, job.path):
            yield PipelineUse(file, inline=bool(staging))
    for feed in filter(None, map(resolver.index.feeds.of, job.inputs)):
        if feed.record and feed.record.dv_source and feed.record.kind == "PIPELINE":
            text, transform = (
                feed.record.dv_source.pipeline_filename,
                feed.record.dv_source.pipeline_transform_name,
            )
            referrer = feed.definition[0].path if feed.definition else resolver.project.home / CONFIG_FILE
            if file := resolver.ask(ModelIndex.pipeline_file, text or "", referrer):
                yield PipelineUse(file, feed, transform or "")
            else:
                shown = resolver.project.relative(
                    resolver.project.public_variables.expand(text or "a pipeline")
                )
                cause = f"its feed {feed.name} is made by {shown}, which is not there"
                warning = job.subject.warning("CALL_NOT_FOLLOWED", cause, shown)
                job.warnings.append(warning._replace(advisory=resolver.index.advisory))


def built_feeds(resolver: Resolver, job: Reader) -> Iterator[BuiltFeed]:
    """The job's inputs that a source model builds. On the way, it is warned of doubts about its feeds."""
    for feed in filter(None, map(resolver.index.feeds.of, job.inputs)):
        for code, cause in feed.doubts:
            job.warn(code, cause)
        record = feed.record
        if not (record and record.dv_source and record.kind in _FOLLOWED_KINDS):
            continue
        path, name = record.dv_source.built_by
        if feed.definition:
            file: SourceFile | None = feed.definition[0]
        else:
            file = resolver.open_referenced(job, path, job.path, ".hsm") if path else None
        wanted = (record.kind, (name or feed.name).lower())
        for position, one in enumerate(file.model.built_sources if file else ()):
            if file and (
                one is feed.definition[1] if feed.definition else (one.feed_kind, one.name.lower()) == wanted
            ):
                yield BuiltFeed(feed, file, position)
                break
        else:
            cause = f"its feed {feed.name} is built from {name or feed.name}, which no source model defines"
            job.warn("SOURCE_NOT_FOUND", cause)
