"""The columns that a project's masking patterns name, which are therefore personal data."""

from collections.abc import Iterator
from contextlib import suppress

from hop_lineage_provider.core.dataset import Mark, MarkSource
from hop_lineage_provider.core.errors import InputError
from hop_lineage_provider.core.names import Layer, NodeKey
from hop_lineage_provider.hop.models.source import MaskingPattern
from hop_lineage_provider.lineage.derive import Derivation
from hop_lineage_provider.lineage.fragments import Subject
from hop_lineage_provider.lineage.models.resolver import Reader
from hop_lineage_provider.lineage.models.source_objects import SourceModelReader
from hop_lineage_provider.lineage.models.units import Scheduler


def masking_marks(derivation: Derivation) -> list[tuple[NodeKey, Mark]]:
    """A mark is named after the pattern's classification, else after the pattern."""
    index, found = derivation.index, []
    with index.broken.tolerated(True):
        for table, column, name in (*_in_dimensions(derivation), *_behind_masking_sources(derivation)):
            pattern = None
            with suppress(InputError):
                pattern = index.project.metadata.find("masking-pattern", MaskingPattern, name)
            mark = (pattern and pattern.pii_classification) or name
            found.append((table, Mark(column, mark, True, MarkSource.MASKING_PATTERN)))
    return found


def _in_dimensions(derivation: Derivation) -> Iterator[tuple[NodeKey, str, str]]:
    index = derivation.index
    for file in (one for one in index.selection.files if one.layer is Layer.DM):
        for table in index.tables_in(file):
            for column, pattern in table.definition.patterns_by_column.items():
                yield table.relation.key, column, pattern


def _behind_masking_sources(derivation: Derivation) -> Iterator[tuple[NodeKey, str, str]]:
    """Also of a source that nothing reads: its parent's column may be loaded in clear by another way."""
    index = derivation.index
    project, resolver = index.project, Scheduler(index, derivation.results).resolver()
    tables = (table for file in index.selection.files for table in index.tables_in(file))
    catalogs = dict.fromkeys(table.catalog for table in tables)
    for path in project.files(".hsm"):
        # Whatever needs a broken source model reports it.
        with suppress(InputError):
            file = index.models.open(path)
            for source in file.model.masking_sources:
                for catalog in catalogs or project.catalogs():
                    job = Reader(Subject(project.relative(path), "source", source.name), path, catalog)
                    for origin, pattern in SourceModelReader(resolver, job, file).masked_origins(source):
                        yield origin.relation.key, origin.column, pattern
