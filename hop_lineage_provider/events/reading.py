"""One OpenLineage event, from any producer, as a job. What is null or malformed is treated as absent."""

import re
from collections.abc import Iterable, Iterator, Mapping
from datetime import UTC, datetime
from typing import Any

from hop_lineage_provider.core.dataset import Column, Dataset, Elsewhere, Location, Mark, MarkSource
from hop_lineage_provider.core.job import (
    Alias,
    ColumnEdge,
    ColumnRef,
    ExportedLoad,
    Flow,
    HopIdentity,
    Job,
    JobKind,
    JobOrigin,
    LoadSetting,
    Query,
    RunBy,
)
from hop_lineage_provider.core.names import Layer, NodeKey, dataset_key, job_key
from hop_lineage_provider.core.redaction import masked_job, masked_text, safe_url
from hop_lineage_provider.core.warning import LineageWarning
from hop_lineage_provider.events.facets import (
    CATALOG_TAG,
    IDENTITY_KEYS,
    LOAD_KEYS,
    LOCATION_KEYS,
    UNKNOWN_TYPE,
    Json,
)

NEVER = datetime.min.replace(tzinfo=UTC)

_ZONE_NAME = re.compile(r"\[.*\]$")
_UNREAD = frozenset({"BUSINESS_TABLE", "BRIDGE", "IDENTITY_MAP", "SOURCE_QUERY"})
_NEEDED = (
    ("schema", "fields", list),
    ("columnLineage", "fields", dict),
    ("symlinks", "identifiers", list),
    ("dataSource", "uri", str),
)


def read_job(event: object) -> Job | None:
    """None when the event names no job."""
    job = part(event, "job")
    namespace, name = _namespace(job), text(job, "name")
    if not (namespace and name):
        return None
    run_facets, job_facets = part(event, "run", "facets"), part(job, "facets")
    ours = part(run_facets, "hop_lineage")
    details = {read_key(one): part(one, "columns") for one in items(ours, "outputs")}
    described = [
        (entry, read_dataset(entry, details.get(read_key(entry), part(ours, "columns"))))
        for entry in items(event, "outputs")
    ]
    outputs = [(part(entry, "facets", "columnLineage"), dataset) for entry, dataset in described if dataset]
    inputs = tuple(filter(None, map(read_dataset, items(event, "inputs"))))
    identity = _identity(part(run_facets, "hop_export"), name)
    sql = text(job_facets, "sql", "query")
    edges = (edge for lineage, dataset in outputs for edge in _column_edges(lineage, dataset.key))
    read = Job(
        job_key(namespace, name),
        inputs,
        tuple(dataset for _, dataset in outputs),
        tuple(edges) if ours else _pointing_at(inputs, edges),
        identity,
        tuple(filter(None, map(_alias, items(ours, "aliases")))),
        Query(sql, text(job_facets, "sql", "dialect"), text(ours, "materialization")) if sql else None,
        text(job_facets, "documentation", "description"),
        tuple(map(_warning, items(ours, "warnings")))
        if ours
        else (*_unread_sql(identity, inputs), *_unusable(event, name)),
        traces_columns=any(lineage for lineage, _ in outputs),
        exported_at=read_time(event.get("eventTime")) if isinstance(event, dict) else None,
        exported_load=_load(part(run_facets, "hop_ops")),
        referenced_columns=tuple(filter(None, map(_field, items(ours, "referencedColumns")))),
        run_by=tuple(
            RunBy(text(one, "file") or "", text(one, "action") or "") for one in items(ours, "runBy")
        ),
        origin=_origin(part(ours, "origin")),
        project_key=text(ours, "origin", "projectKey"),
        load_settings=tuple(
            LoadSetting(*(text(one, key) or "" for key in LoadSetting._fields))
            for one in items(ours, "loadSettings")
        ),
    )
    return masked_job(read)


def pipeline_origin(event: object) -> Json:
    """What stands for `hop_export` in the event of a pipeline or an action. Empty for any other."""
    return part(event, "run", "facets", "hop_lineage", "origin")


def read_dataset(entry: object, details: Mapping[str, Any] | None = None) -> Dataset | None:
    key = read_key(entry)
    if key is None:
        return None
    facets = part(entry, "facets")
    columns = {
        name: _column(name, text(field, "type"), part(details, name) if details else {})
        for field in items(facets, "schema", "fields")
        if (name := text(field, "name"))
    }
    symlinks = (
        link for link in map(read_key, items(facets, "symlinks", "identifiers")) if link and link != key
    )
    home = part(facets, "hop_lineage", "loadedBy")
    layer = _layer(home)
    elsewhere = (
        Elsewhere(layer, text(home, "modelFile") or "", text(home, "tableType") or "") if layer else None
    )
    names = tuple(dict.fromkeys(symlinks))
    return Dataset(key, tuple(columns.values()), _location(facets), names, elsewhere, *_tags(facets))


def _tags(facets: Json) -> tuple[tuple[Mark, ...], tuple[str, ...]]:
    """Our marks and the catalog's tags. Other producers' tags are neither."""
    marks, tags = [], []
    for tag in items(facets, "tags", "tags"):
        name, column, source = text(tag, "key"), text(tag, "field"), text(tag, "source")
        if name and column and source in list(MarkSource):
            marks.append(Mark(column, name, text(tag, "value") != "masked", MarkSource(str(source))))
        elif name and source == CATALOG_TAG:
            tags.append(name)
    return tuple(marks), tuple(tags)


def read_time(value: object) -> datetime | None:
    """ISO 8601, or seconds or milliseconds since 1970. A time without an offset is UTC."""
    try:
        if isinstance(value, int | float) and not isinstance(value, bool):
            return datetime.fromtimestamp(value / 1000 if value > 1e11 else value, UTC)
        time = datetime.fromisoformat(_ZONE_NAME.sub("", value)) if isinstance(value, str) else None
    except (ValueError, OverflowError, OSError):
        return None
    return time.replace(tzinfo=UTC) if time and time.tzinfo is None else time


def part(value: object, *path: str) -> Json:
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value if isinstance(value, dict) else {}


def items(value: object, *path: str) -> list[Any]:
    found = part(value, *path[:-1]).get(path[-1])
    return found if isinstance(found, list) else []


def text(value: object, *path: str) -> str | None:
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value if isinstance(value, str) and value else None


def read_key(entry: object) -> NodeKey | None:
    namespace, name = _namespace(entry), text(entry, "name")
    if name and "=" in name and "/" not in name:
        # Not a path, whose partitions are written like settings.
        name = masked_text(name)
    return dataset_key(namespace, name) if namespace and name else None


def _namespace(entry: object) -> str | None:
    """Another producer may have left a login in it."""
    found = text(entry, "namespace")
    return masked_text(found) if found and ("@" in found or "=" in found) else found


def _field(entry: object) -> ColumnRef | None:
    dataset, column = read_key(entry), text(entry, "field")
    return ColumnRef(dataset, column) if dataset and column else None


def _column(name: str, type_name: str | None, details: Json) -> Column:
    known_type = None if type_name == UNKNOWN_TYPE else type_name
    if not details:
        return Column(name, known_type)
    return Column(name, known_type, text(details, "expression"), text(details, "role"), text(details, "size"))


def _layer(holder: object) -> Layer | None:
    return Layer.__members__.get((text(holder, "modelLayer") or "").strip().upper())


def _identity(facet: Json, job_name: str) -> HopIdentity | None:
    layer = _layer(facet)
    if layer is None:
        return None
    values: dict[str, Any] = {attribute: text(facet, key) for attribute, key in IDENTITY_KEYS.items()}
    values["model_name"] = values["model_name"] or "model"
    values["logical_name"] = values["logical_name"] or job_name.rpartition("/")[2]
    return HopIdentity(**{**values, "layer": layer})


def _origin(entry: Json) -> JobOrigin:
    kind = JobKind.__members__.get(text(entry, "kind") or "", JobKind.FOREIGN)
    return JobOrigin(kind, text(entry, "file"), text(entry, "name"))


def _alias(entry: object) -> Alias | None:
    layer, model, name = _layer(entry), text(entry, "modelName"), text(entry, "logicalName")
    return Alias(layer, model, name) if layer and model and name else None


def _warning(entry: object) -> LineageWarning:
    code, message, file, table, missing = (text(entry, key) for key in LineageWarning._fields[:5])
    advisory = (isinstance(entry, dict) and entry.get("advisory") is True) or None
    return LineageWarning(code or "WARNING", message or "", file, table, missing, advisory)


def _unread_sql(identity: HopIdentity | None, inputs: tuple[Dataset, ...]) -> tuple[LineageWarning, ...]:
    """Data Hopper EDW's own export stops at a table's SQL."""
    staged = any(dataset.key.name == "SQL staging" for dataset in inputs)
    if identity is None or not (staged or (identity.layer is Layer.BV and identity.table_type in _UNREAD)):
        return ()
    message = (
        f"{identity.logical_name} was exported by Hop, which does not read its SQL, so its inputs or columns "
        "are missing. Export with hop-lineage to see them."
    )
    return (LineageWarning("SQL_NOT_EXPORTED", message, identity.model_filename, identity.logical_name),)


def _unusable(event: object, job_name: str) -> Iterator[LineageWarning]:
    """Null says nothing, and is fine. These say something that cannot be understood."""
    found = []
    parent = part(event, "run", "facets").get("parent")
    if parent is not None and not text(parent, "run", "runId"):
        found.append("a parent facet without a run")
    declared = part(event, "job", "facets", "lineage")
    if declared and not (declared.get("_deleted") or isinstance(declared.get("entries"), list)):
        found.append("a lineage facet without entries")
    for side in ("inputs", "outputs"):
        if not isinstance(part(event).get(side), list | None):
            found.append(f"{side} that are not a list")
        for entry in items(event, side):
            if read_key(entry) is None:
                found.append("a dataset without a namespace or name")
                continue
            facets = part(entry, "facets")
            found += (
                f"a {facet} facet without {key} on {entry['name']}"
                for facet, key, shape in _NEEDED
                if facets.get(facet) is not None
                and not (
                    part(facets, facet).get("_deleted") or isinstance(part(facets, facet).get(key), shape)
                )
            )
    if found:
        message = f"The event of {job_name} has {', '.join(dict.fromkeys(found))}. That part is left out."
        yield LineageWarning("UNUSABLE_FACET", message)


def _pointing_at(inputs: tuple[Dataset, ...], edges: Iterable[ColumnEdge]) -> tuple[ColumnEdge, ...]:
    """Some producers call a table `db.schema.t` among the inputs, and `schema.t` in the column facet."""
    listed = {dataset.key for dataset in inputs}

    def meant(key: NodeKey) -> NodeKey:
        longer = [one for one in listed if one[:2] == key[:2] and one.name.endswith(f".{key.name}")]
        return longer[0] if len(longer) == 1 else key

    return tuple(
        edge
        if edge.source.dataset in listed
        else edge._replace(source=ColumnRef(meant(edge.source.dataset), edge.source.column))
        for edge in edges
    )


def _load(facet: Json) -> ExportedLoad | None:
    if not facet:
        return None
    values: dict[str, Any] = {attribute: text(facet, key) for attribute, key in LOAD_KEYS.items()}
    duration = facet.get("durationMs")
    return ExportedLoad(**{**values, "duration_ms": duration if type(duration) is int else None})


def _location(facets: Json) -> Location | None:
    stored = part(facets, "hop_location")
    values: dict[str, Any] = {name: text(stored, key) for name, key in LOCATION_KEYS.items() if key in stored}
    uri = values.get("uri") or text(facets, "dataSource", "uri")
    if not (values or uri):
        return None
    subfolders = stored.get("includeSubfolders")
    # Other producers, Hop's own export among them, leave passwords in their URIs.
    values.update(
        uri=uri and safe_url(uri), include_subfolders=subfolders if type(subfolders) is bool else None
    )
    return Location(**{**values, "kind": values.get("kind") or "UNKNOWN"})


def _column_edges(lineage: Json, output: NodeKey) -> Iterator[ColumnEdge]:
    fields = ((name, items(entry, "inputFields")) for name, entry in part(lineage, "fields").items())
    return column_edges([(None, items(lineage, "dataset")), *fields], output)


def column_edges(targets: Iterable[tuple[str | None, list[Any]]], output: NodeKey) -> Iterator[ColumnEdge]:
    """From each target column's list of input fields. The target None is the whole dataset."""
    for target, sources in targets:
        for source in sources:
            column = _field(source)
            if column is None:
                continue
            for step in items(source, "transformations") or [{"type": "DIRECT" if target else "INDIRECT"}]:
                masking = part(step).get("masking") is True
                way = tuple(one for one in items(step, "hopTransforms") if isinstance(one, str))
                yield ColumnEdge(column, output, target, _flow(step), text(step, "description"), masking, way)


def _flow(step: object) -> Flow:
    direct = text(step, "type") != "INDIRECT"
    flow = Flow.__members__.get(text(step, "subtype") or "")
    return flow if flow and flow.direct == direct else Flow.TRANSFORMATION if direct else Flow.CONDITIONAL
