"""Anything that takes OpenLineage events by POST, such as DataHub or OpenMetadata."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from datetime import UTC, datetime

from hop_lineage_provider import __version__
from hop_lineage_provider.backends.config import BackendConfig
from hop_lineage_provider.backends.http import PASSING_STATUSES, HttpClient, HttpError, Reply
from hop_lineage_provider.backends.protocol import Delivery, Receipt, Target
from hop_lineage_provider.backends.sending import cannot_prune, send_each
from hop_lineage_provider.core.files import scheme_of
from hop_lineage_provider.core.lineage import Lineage
from hop_lineage_provider.core.names import Namespaces, NodeKey, dataset_key
from hop_lineage_provider.core.warning import LineageWarning
from hop_lineage_provider.core.wording import some_of
from hop_lineage_provider.events.facets import PRODUCER, Json
from hop_lineage_provider.events.reading import items, part, pipeline_origin, text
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
                outputs = list(map(_as_table, outputs)) if pipeline_origin(event) else outputs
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
            outputs = (one for one in items(builder, "outputs") if _key(one) == _key(column))
            return [one | kept for output in outputs for one in items(output, *path)]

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
    if location.get("kind") in ("CSV", "PARQUET") or location.get("folder"):
        return scheme_of(text(location, "folder") or "") not in (None, "", "file")
    return location.get("kind") != "UNKNOWN"


def _as_table(dataset: Json) -> Json:
    """A feed that kept Hop's name, and a table named as by Hop's sink, have the full name as a symlink."""
    links = items(dataset, "facets", "symlinks", "identifiers")
    location = part(dataset, "facets", "hop_location")
    if not links or (location.get("hopName") and location.get("catalogKey")):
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


_OPENMETADATA_PATH = "/v1/openlineage/lineage"
_MUST_KNOW = "It must already know the tables, usually by their OpenLineage names (naming: openlineage)."


class ReceiverBackend(Target):
    def __init__(
        self, config: BackendConfig, namespaces: Namespaces, prepare: Callable[[Json], Json] = dict
    ) -> None:
        self._prepare = prepare
        self._http = HttpClient(config, "the OpenLineage receiver")
        self._config = config
        self.where = self._http.where
        self.namespaces = receiver_namespaces(config, namespaces)

    def deliver(self, delivery: Delivery) -> Receipt:
        outcome, tables = _Outcome(self._http), TablesOnly(delivery.lineage)

        def post(event: Json, retry: bool) -> None:
            body = self._prepare(for_catalogue(event, schemas=self._config.send_schemas))
            outcome.note(event, self._http.request("POST", str(self._http.url), body=body, retry=retry))

        events = tables.events(delivery.events) if _is_openmetadata(self._config) else delivery.events
        receipt = send_each(self.where, events, post, dry_run=delivery.dry_run)
        warnings = cannot_prune(self.where, delivery) + tables.warnings(self.where) + outcome.warnings()
        return replace(receipt, delivered=receipt.delivered - outcome.skipped, warnings=warnings)

    def test(self) -> str:
        reply = self._http.request("GET", str(self._http.url))
        if reply.status in (401, 403) or reply.status in PASSING_STATUSES - {500}:
            raise self._http.refusal(reply)
        return f"It answers ({reply.status} to a GET). Only an export shows whether it takes events."


class _Outcome:
    """Reads the replies of one delivery. A 200 may say that only part of an event was stored, or nothing."""

    def __init__(self, http: HttpClient) -> None:
        self._http = http
        #: Events that were refused only because the receiver does not know their sources.
        self.skipped = 0
        self._ignored = 0
        self._partial: list[str] = []
        self._unknown: set[str] = set()

    def note(self, event: Json, reply: Reply) -> None:
        """Raises if the event was refused."""
        said = part(reply.json())
        status, edges = (text(said, "status") or "").lower(), said.get("lineageEdgesCreated")
        inputs, outputs = ({text(one, "name") for one in items(event, s)} for s in ("inputs", "outputs"))
        unknown = {
            self._http.without_secrets(text(one, "name") or str(one))
            for one in items(said, "unresolvedDatasets")
        }
        if not reply.ok or _reports_failure(said, status):
            # A pipeline may write working tables that nobody wants in a catalogue.
            if not unknown or not (unknown <= inputs - outputs or pipeline_origin(event)):
                raise self._refusal(reply, unknown)
            self.skipped += 1
        elif edges == 0 and not unknown:
            self._ignored += bool(inputs) and event.get("eventType") == "COMPLETE"
            return
        # Older releases of OpenMetadata show it only by making too few edges.
        too_few = isinstance(edges, int) and edges < len(inputs - outputs) * len(outputs)
        if unknown or too_few or status.startswith("partial") or reply.status == 207:
            self._partial.append(text(event, "job", "name") or "")
            self._unknown |= unknown

    def warnings(self) -> tuple[LineageWarning, ...]:
        where, found = self._http.where, []
        if self._ignored:
            message = f"{where} accepted {self._ignored} events but made no lineage of them. {_MUST_KNOW}"
            found.append(LineageWarning("EVENTS_IGNORED", message))
        if self._partial:
            cause = f" It does not know {some_of(sorted(self._unknown))}." if self._unknown else ""
            message = f"{where} did not store all the lineage of {some_of(self._partial)}.{cause}"
            found.append(LineageWarning("PARTLY_DELIVERED", message))
        return tuple(found)

    def _refusal(self, reply: Reply, unknown: set[str]) -> HttpError:
        hint = "The URL must be the whole endpoint." if reply.status in (404, 405) else ""
        error = self._http.refusal(
            reply, f"It does not know {some_of(sorted(unknown))}. {_MUST_KNOW}" if unknown else hint
        )
        if reply.ok:
            # It is about this event, and says nothing against the server.
            error.status = 400
        return error


def _reports_failure(said: Json, status: str) -> bool:
    summary = part(said, "summary")
    if status in ("failure", "failed", "error") or said.get("success") is False or said.get("error"):
        return True
    return bool(summary.get("failed") and summary.get("successful") == 0)


def receiver_namespaces(config: BackendConfig, namespaces: Namespaces) -> Namespaces:
    """OpenMetadata cannot find a table by Hop's name, so there the default naming is OpenLineage's."""
    return (
        namespaces.otherwise(Namespaces(None, None, "openlineage"))
        if _is_openmetadata(config)
        else namespaces
    )


def _is_openmetadata(config: BackendConfig) -> bool:
    return _OPENMETADATA_PATH in config.url
