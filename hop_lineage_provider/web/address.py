"""The parameters of a request, which are those of the page's address, and the question that they ask."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Annotated, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from hop_lineage_provider.core.errors import InputError
from hop_lineage_provider.core.names import Layer
from hop_lineage_provider.core.question import DatasetSeed, Direction, JobSeed, Question, Seed, TableSeed
from hop_lineage_provider.publishing.definitions import DefinitionKind

_SEEDS = ("table", "dataset", "job")
_OVERRIDES = ("direction", "depth", "jobs", "layers", "open")


class Address(BaseModel):
    """It holds names only. None of them is ever used as a path, a URL or a connection id to open."""

    model_config = ConfigDict(frozen=True)

    dag_id: str | None = None
    project: str | None = None
    view: str | None = None
    table: str | None = None
    layer: Layer | None = None
    model: str | None = None
    dataset: str | None = None
    job: str | None = None
    namespace: str | None = None
    source: str | None = None
    direction: Direction | None = None
    depth: Annotated[int, Field(ge=1)] | None = None
    jobs: bool | None = None
    times: bool | None = None
    layers: frozenset[Layer] | None = None
    #: Ids of nodes at which to go on past the depth.
    open: frozenset[str] | None = None
    wave: str | None = None
    node: str | None = None
    column: str | None = None
    kind: DefinitionKind = "table"
    run_wave: str | None = None
    q: str = ""

    @classmethod
    def parse(cls, parameters: Iterable[tuple[str, str]]) -> Self:
        given = [(name, value) for name, value in parameters if value]
        values: dict[str, object] = dict(given)
        values["open"] = [value for name, value in given if name == "open"] or None
        if layers := values.get("layers"):
            values["layers"] = str(layers).split(",")
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            problem = error.errors()[0]
            raise InputError(
                "BAD_ADDRESS", f"{problem['loc'][0]} in the address: {problem['msg']}."
            ) from None

    @property
    def asks_anew(self) -> bool:
        """It is more than a saved view, as saved."""
        return any(getattr(self, name) is not None for name in (*_SEEDS, *_OVERRIDES, "source"))

    def question(self, saved: Question | None) -> Question:
        if sum(getattr(self, name) is not None for name in (*_SEEDS, "view")) != 1:
            raise InputError("BAD_ADDRESS", "The address must name one view, table, dataset or job.")
        base = saved or Question(self._seed())
        layers = base.layers if self.layers is None else self.layers
        return replace(
            base,
            direction=self.direction or base.direction,
            depth=self.depth or base.depth,
            include_jobs=base.include_jobs if self.jobs is None else self.jobs,
            include_load_times=base.include_load_times if self.times is None else self.times,
            layers=frozenset() if layers == set(Layer) else layers,
        )

    def _seed(self) -> Seed:
        if self.table:
            return TableSeed(self.table, self.layer, self.model)
        return (
            DatasetSeed(self.dataset, self.namespace)
            if self.dataset
            else JobSeed(self.job or "", self.namespace)
        )
