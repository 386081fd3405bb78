"""The columns that a project's masking patterns name, which are therefore personal data."""

from collections.abc import Collection, Hashable, Iterable, Iterator, Mapping
from contextlib import suppress
from typing import NamedTuple

from hop_lineage_provider.core.dataset import Mark, MarkSource
from hop_lineage_provider.core.errors import InputError
from hop_lineage_provider.core.files import AnyPath
from hop_lineage_provider.core.names import Layer, NodeKey
from hop_lineage_provider.hop.models.files import AnyModelFile
from hop_lineage_provider.hop.models.source import MaskingPattern
from hop_lineage_provider.hop.project.project import Project
from hop_lineage_provider.lineage.fragments import Subject
from hop_lineage_provider.lineage.models.resolver import Reader, Resolver
from hop_lineage_provider.lineage.models.source_objects import SourceModelReader
from hop_lineage_provider.lineage.models.units import Scheduler


class Masked(NamedTuple):
    marks: tuple[tuple[NodeKey, Mark], ...]
    consulted: Mapping[Hashable, object]


def masked_columns(
    scheduler: Scheduler, files: Iterable[AnyModelFile], only: Collection[str] | None
) -> dict[str, Masked]:
    """By unit: for the dimensional models among `files`, and for all source models or `only` some."""
    index, found = scheduler.index, {}
    project = index.project
    with index.broken.tolerated(True):
        for file in (one for one in files if one.layer is Layer.DM):
            named = (
                (table.relation.key, column, pattern)
                for table in index.tables_in(file)
                for column, pattern in table.definition.patterns_by_column.items()
            )
            found[index.name_of(file)] = Masked(tuple(_marks(project, named)), {})
        for name in project.file_names(".hsm"):
            if only is None or name in only:
                resolver = scheduler.resolver()
                behind = _behind_masking_sources(resolver, project.home / name)
                found[name] = Masked(tuple(_marks(project, behind)), resolver.consulted)
    return found


def _marks(project: Project, named: Iterable[tuple[NodeKey, str, str]]) -> Iterator[tuple[NodeKey, Mark]]:
    """A mark is named after the pattern's classification, else after the pattern."""
    for table, column, name in named:
        pattern = None
        with suppress(InputError):
            pattern = project.metadata.find("masking-pattern", MaskingPattern, name)
        mark = (pattern and pattern.pii_classification) or name
        yield table, Mark(column, mark, True, MarkSource.MASKING_PATTERN)


def _behind_masking_sources(resolver: Resolver, path: AnyPath) -> Iterator[tuple[NodeKey, str, str]]:
    """Also of a source that nothing reads: its parent's column may be loaded in clear by another way."""
    index, project = resolver.index, resolver.project
    # Whatever needs a broken source model reports it.
    with suppress(InputError):
        file = index.models.open(path)
        for source in file.model.masking_sources:
            for catalog in index.catalogs or project.catalogs():
                job = Reader(Subject(project.relative(path), "source", source.name), path, catalog)
                for origin, pattern in SourceModelReader(resolver, job, file).masked_origins(source):
                    yield origin.relation.key, origin.column, pattern
