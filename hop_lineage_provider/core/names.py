"""What jobs and datasets are called."""

import re
from enum import StrEnum
from typing import Literal, NamedTuple, Self

from hop_lineage_provider.core.errors import InputError

DEFAULT_JOB_NAMESPACE = "hop-data-vault"

_SEPARATORS = re.compile(r"[/\\\s]+", re.ASCII)


class Choice(StrEnum):
    """An enum that a public argument takes."""

    @classmethod
    def of(cls, value: object) -> Self:
        """From a member, or its text in any letter case."""
        if (member := cls.__members__.get(str(value).strip().upper())) is None:
            message = f"The {cls.__name__.lower()} is {value!r}; it must be one of {', '.join(cls)}."
            raise InputError("BAD_VALUE", message)
        return member


class Layer(Choice):
    SOURCE = "SOURCE"
    DV = "DV"
    BV = "BV"
    DM = "DM"
    #: Hand-written pipelines, and the tables that only they write. Hop does not know this layer.
    PIPELINE = "PIPELINE"


class NodeKey(NamedTuple):
    kind: Literal["job", "dataset"]
    namespace: str
    name: str

    @property
    def id(self) -> str:
        """Unique and opaque: never split it."""
        # Namespaces often hold colons, so with one in the name too only a length can tell the parts apart.
        prefix = f"{self.kind}[{len(self.namespace)}]" if ":" in self.name else self.kind
        return f"{prefix}:{self.namespace}:{self.name}"


def job_key(namespace: str, name: str) -> NodeKey:
    return NodeKey("job", namespace, name)


def dataset_key(namespace: str, name: str) -> NodeKey:
    return NodeKey("dataset", namespace, name)


def job_name(layer: Layer, model: str, table: str) -> str:
    return f"{layer.lower()}/{_SEPARATORS.sub('-', model or 'model')}/{_SEPARATORS.sub('-', table)}"


def bare_name(table: str) -> str:
    """In lower case and without its schema, to tell which tables a name might mean."""
    return table.lower().rpartition(".")[2].strip('"')


class Namespaces(NamedTuple):
    """The namespaces as configured; None is unset."""

    job: str | None = None
    dataset: str | None = None
    #: `openlineage` names datasets by where they are, as other tools do. `hop` is the default.
    naming: str | None = None

    def otherwise(self, fallback: "Namespaces") -> "Namespaces":
        return Namespaces(*(own or other for own, other in zip(self, fallback, strict=True)))

    def job_namespace(self, project_key: str) -> str:
        base = self.job or DEFAULT_JOB_NAMESPACE
        return base if "/" in base else f"{base}/{project_key}"
