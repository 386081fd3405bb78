"""A question about lineage: where to start and how far to look."""

from dataclasses import dataclass

from hop_lineage_provider.core.names import Choice, Layer

DEFAULT_DEPTH = 6


class Direction(Choice):
    UPSTREAM = "UPSTREAM"
    DOWNSTREAM = "DOWNSTREAM"
    BOTH = "BOTH"


@dataclass(frozen=True, slots=True)
class TableSeed:
    """A model table by its logical name. Without layer and model, any table or feed of that name."""

    table: str
    layer: Layer | None = None
    model: str | None = None
    #: What a saved view last stored; a backend's own namespaces win over them.
    job_namespace: str | None = None
    dataset_namespace: str | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "layer", Layer.of(self.layer) if self.layer else None)

    def __str__(self) -> str:
        return "table " + "/".join(filter(None, (self.layer, self.model, self.table)))


@dataclass(frozen=True, slots=True)
class DatasetSeed:
    name: str
    namespace: str | None = None

    def __str__(self) -> str:
        return f"dataset {self.name}"


@dataclass(frozen=True, slots=True)
class JobSeed:
    name: str
    namespace: str | None = None

    def __str__(self) -> str:
        return f"job {self.name}"


@dataclass(frozen=True, slots=True)
class FileSeed(JobSeed):
    """Every job that a workflow or a pipeline runs. `name` is the file's path in the project."""

    #: Further files. The view is the union of what they all run.
    others: tuple[str, ...] = ()

    def __str__(self) -> str:
        return f"workflow or pipeline {self.name}"


Seed = TableSeed | DatasetSeed | JobSeed


@dataclass(frozen=True, slots=True)
class Question:
    """What an `.hlv` file stores. `depth` counts edges, jobs included, so one table-to-table step is 2."""

    seed: Seed
    direction: Direction = Direction.UPSTREAM
    depth: int = DEFAULT_DEPTH
    include_jobs: bool = True
    include_load_times: bool = True
    #: Empty keeps every layer.
    layers: frozenset[Layer] = frozenset()
    backend: str | None = None
    group: str | None = None
    name: str | None = None
    description: str | None = None
    model_filename: str | None = None

    def __post_init__(self) -> None:
        layers = [self.layers] if isinstance(self.layers, str) else self.layers
        object.__setattr__(self, "direction", Direction.of(self.direction))
        object.__setattr__(self, "layers", frozenset(map(Layer.of, layers)))
