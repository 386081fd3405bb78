"""Our events as DataHub, OpenMetadata and other receivers need them."""

from collections.abc import Callable, Iterable, Iterator
from datetime import UTC, datetime

from hop_lineage_provider import __version__
from hop_lineage_provider.core.lineage import Lineage
from hop_lineage_provider.core.names import NodeKey, dataset_key
from hop_lineage_provider.core.paths import scheme_of
from hop_lineage_provider.core.warning import LineageWarning
from hop_lineage_provider.events.facets import PRODUCER, Json
from hop_lineage_provider.events.merging import some_of
from hop_lineage_provider.events.reading import items, part, text
from hop_lineage_provider.events.writing import job_event

_ENGINE = {
    "_producer": PRODUCER,
    "_schemaURL": "https://openlineage.io/spec/facets/1-1-1/ProcessingEngineRunFacet.json"
    "#/$defs/ProcessingEngineRunFacet",
    "name": "hop-lineage",
    "version": __version__,
    "openlineageAdapterVersion": __version__,
}


def for_catalogue(event: Json, *, schemas: bool = True) -> Json:
    """A copy for DataHub and its like. Another producer's event is left as it is.

    DataHub refuses an event that names no engine, and takes a dataset with a symlink for a Hive table.
    """
    if event.get("producer") != PRODUCER:
        return event
    run = {**event["run"], "facets": {**part(event, "run", "facets"), "processing_engine": _ENGINE}}
    sides = {side: [_harmless(one, schemas) for one in items(event, side)] for side in ("inputs", "outputs")}
    return {**event, "run": run, **sides}


class TablesOnly:
    """Rewrites events for OpenMetadata, which makes an edge only between things in its catalogue.

    A feed of a table becomes that table. A feed that a model builds is bridged: its readers get its inputs.
    Local files, and other feeds with no known place, are left out.
    """

    def __init__(self, lineage: Lineage | None) -> None:
        self._lineage = lineage or Lineage(())
        self._builders: dict[NodeKey, Json | None] = {}
        self._bridged: set[str] = set()
        self._left_out: set[str] = set()

    def events(self, events: Iterable[Json]) -> Iterator[Json]:
        """Without those that have no edge left."""
        for event in events:
            if event.get("producer") != PRODUCER:
                yield event
                continue
            outputs = [one for one in items(event, "outputs") if _has_a_place(one)]
            tables = self._tables_behind(items(event, "inputs")) if outputs else {}
            if outputs and (tables or not items(event, "inputs")):
                inputs = {_key(one): one for one in tables.values()}
                outputs = [self._output(one, tables) for one in outputs]
                yield {**event, "inputs": list(inputs.values()), "outputs": outputs}
            else:
                self._left_out.update(one["name"] for one in items(event, "outputs") if not _has_a_place(one))

    def warnings(self, where: str) -> tuple[LineageWarning, ...]:
        done = {"Their readers are linked to what is behind": self._bridged}
        done["Left out, with any event that had no other edge"] = self._left_out - self._bridged
        said = " ".join(f"{what}: {some_of(sorted(names))}." for what, names in done.items() if names)
        message = f"{where} has no place for local files or for feeds that are no table. {said}"
        return (LineageWarning("DATASETS_LEFT_OUT", message),) if said else ()

    def _tables_behind(self, inputs: list[Json]) -> dict[NodeKey, Json]:
        """Each as it is sent, by its name in the lineage."""

        def behind(dataset: Json) -> list[Json]:
            builder = None if _has_a_place(dataset) else self._builder(_key(dataset))
            if not _has_a_place(dataset):
                (self._bridged if builder else self._left_out).add(dataset["name"])
            return items(builder, "inputs")

        return {_key(one): _as_table(one) for one in _reached(inputs, behind, _key) if _has_a_place(one)}

    def _output(self, output: Json, tables: dict[NodeKey, Json]) -> Json:
        facet = part(output, "facets", "columnLineage")
        if not facet:
            return output
        fields = {
            name: {"inputFields": self._columns_behind(items(field, "inputFields"), tables)}
            for name, field in part(facet, "fields").items()
        }
        whole = self._columns_behind(items(facet, "dataset"), tables)
        bridged = {"columnLineage": {**facet, "fields": fields, "dataset": whole}}
        # Older releases look for it among the output facets only.
        return output | {place: part(output, place) | bridged for place in ("facets", "outputFacets")}

    def _columns_behind(self, columns: list[Json], tables: dict[NodeKey, Json]) -> list[Json]:
        def behind(column: Json) -> list[Json]:
            builder = None if _key(column) in tables else self._builder(_key(column))
            path = ("facets", "columnLineage", "fields", column["field"], "inputFields")
            # A column that only filters or joins does no more than that further up.
            indirect = all(text(one, "type") == "INDIRECT" for one in items(column, "transformations"))
            kept = {"transformations": items(column, "transformations")} if indirect else {}
            return [one | kept for output in items(builder, "outputs") for one in items(output, *path)]

        return [
            one | {"namespace": table["namespace"], "name": table["name"]}
            for one in _reached(columns, behind, lambda one: (_key(one), one["field"]))
            if (table := tables.get(_key(one)))
        ]

    def _builder(self, feed: NodeKey) -> Json | None:
        if feed not in self._builders:
            job = self._lineage.job_of(feed)
            self._builders[feed] = job_event(job, datetime.now(UTC), "") if job else None
        return self._builders[feed]


def _reached(
    starts: list[Json], behind: Callable[[Json], list[Json]], identity: Callable[[Json], object]
) -> list[Json]:
    found: dict[object, Json] = {}
    pending = starts[::-1]
    while pending:
        if identity(one := pending.pop()) not in found:
            found[identity(one)] = one
            pending += behind(one)[::-1]
    return list(found.values())


def _has_a_place(dataset: Json) -> bool:
    location = part(dataset, "facets", "hop_location")
    if location.get("kind") in ("CSV", "PARQUET"):
        return scheme_of(text(location, "folder") or "") not in (None, "", "file")
    return location.get("kind") != "UNKNOWN"


def _as_table(dataset: Json) -> Json:
    """A feed that kept Hop's name has its table as a symlink."""
    links = items(dataset, "facets", "symlinks", "identifiers")
    if not links or text(dataset, "facets", "hop_location", "hopName"):
        return dataset
    return dataset | {"namespace": links[0]["namespace"], "name": links[0]["name"]}


def _key(entry: Json) -> NodeKey:
    return dataset_key(entry["namespace"], entry["name"])


def _harmless(dataset: Json, schemas: bool) -> Json:
    """The symlinks stay under our own key, as the receiver may be a Marquez that is read later."""
    facets = part(dataset, "facets").items()
    kept = {
        "hop_symlinks" if key == "symlinks" else key: one for key, one in facets if schemas or key != "schema"
    }
    return {**dataset, "facets": kept}
