"""The semantic layer: the measures, attributes and saved selections that reports are made of.

It names tables by where they are stored, so that it fits the lineage of any backend.
"""

from dataclasses import dataclass
from typing import Literal, NamedTuple

from hop_lineage_provider.core.warning import LineageWarning

SemanticKind = Literal["measure", "attribute", "selection"]


@dataclass(frozen=True)
class Field:
    name: str
    column: str
    #: Only a measure has one.
    aggregation: str | None = None
    header: str | None = None


@dataclass(frozen=True)
class Entity:
    name: str
    #: What its table may be called, the likeliest first.
    tables: tuple[str, ...]
    #: Each pair of a connection and a schema, which may be empty, that reaches it. None is any.
    places: tuple[tuple[str, str], ...] | None = None
    catalog_key: str | None = None
    fields: tuple[Field, ...] = ()
    #: Why its binding no longer fits the project.
    problem: str | None = None


class Relationship(NamedTuple):
    from_entity: str
    from_column: str
    to_entity: str
    to_column: str


@dataclass(frozen=True)
class Selection:
    name: str
    entity: str | None
    #: Pairs of an entity and its field.
    fields: tuple[tuple[str, str], ...] = ()


@dataclass(frozen=True)
class SemanticModel:
    name: str
    file: str
    entities: tuple[Entity, ...] = ()
    relationships: tuple[Relationship, ...] = ()
    selections: tuple[Selection, ...] = ()


@dataclass(frozen=True)
class SemanticModels:
    models: tuple[SemanticModel, ...] = ()
    #: For the files that could not be read.
    warnings: tuple[LineageWarning, ...] = ()
