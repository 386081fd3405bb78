"""OpenLineage's naming convention, under which our tables are the same nodes as dbt's and Spark's."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple
from urllib.parse import unquote

from hop_lineage_provider.core.dataset import Dataset, Location
from hop_lineage_provider.core.job import ColumnRef, Job
from hop_lineage_provider.core.lineage import Lineage
from hop_lineage_provider.core.names import NodeKey, dataset_key
from hop_lineage_provider.core.warning import LineageWarning
from hop_lineage_provider.hop.jdbc import parse_jdbc

if TYPE_CHECKING:
    from hop_lineage_provider.lineage.databases import Database, Databases


class _Product(NamedTuple):
    scheme: str
    #: None where a schema and a database are the same thing.
    usual_schema: str | None
    #: What the database makes of an unquoted name.
    fold: Callable[[str], str] = str

    def stored(self, name: str) -> str:
        return name[1:-1] if name[:1] + name[-1:] in ('""', "[]", "``") else self.fold(name)


class _Server(NamedTuple):
    product: _Product
    namespace: str
    database: str
    schema: str


_PRODUCTS = {
    "postgresql": _Product("postgres", "public", str.lower),
    "redshift": _Product("redshift", "public", str.lower),
    "mysql": _Product("mysql", None),
    "mariadb": _Product("mysql", None),
    "singlestore": _Product("mysql", None),
    "clickhouse": _Product("clickhouse", None),
    "sqlserver": _Product("mssql", "dbo"),
    "oracle": _Product("oracle", "", str.upper),
    "db2": _Product("db2", "", str.upper),
    "vertica": _Product("vertica", "public"),
    "snowflake": _Product("snowflake", "PUBLIC", str.upper),
    "bigquery": _Product("bigquery", ""),
}
_REDSHIFT_HOST = re.compile(r"^([^.]+)\.[^.]+\.([^.]+)\.redshift(?:-serverless)?\.amazonaws\.com")
_AWS_REGION = re.compile(r"(af|ap|ca|cn|eu|il|me|mx|sa|us)-[a-z-]+-\d.*")
_FILE_URI = re.compile(r"(\w+)://([^/]*)(/.*)?")
# A mask is a regular expression. People leave the dot of a plain file name unescaped.
_ONE_FILE = re.compile(r"\^?((?:\\\W|[^\\^$*+?()\[\]{}|])+)\$?")
_SINK_SCHEMES = {"postgresql": "postgres", "mariadb": "mysql", "mssqlnative": "mssql"}
_BUCKETS = {"s3": "s3", "s3a": "s3", "s3n": "s3", "gs": "gs", "gcs": "gs"}


def with_conventional_names(lineage: Lineage, databases: "Databases", *, advisory: bool = False) -> Lineage:
    """Each dataset remembers Hop's name for it. One whose place is unknown keeps that name.

    :param advisory: What the warnings are that concern only pipelines.
    """
    places = {key: one.location for key, one in lineage.datasets.items() if one.location}
    quoted = _quoted_by_hop(lineage)
    others = [job for job in lineage.jobs.values() if not job.is_pipeline]
    of_models = {one.key for job in others for one in (*job.inputs, *job.outputs)}
    names: dict[NodeKey, NodeKey] = {}
    aliases: dict[NodeKey, NodeKey] = {}
    for key, location in places.items():
        database = databases[location.connection_name]
        if key not in quoted:
            database = database._replace(quoted=str)
        if name := conventional_name(location, database):
            names[key] = name
        hand_written = not (key in of_models or location.catalog_key or lineage.datasets[key].elsewhere)
        if hand_written and (in_sink := _name_in_sink(location, database)) and in_sink != name:
            names[key] = in_sink
            aliases |= {in_sink: name} if name else {}
    unplaced: dict[str, list[NodeKey]] = {}
    for key, location in places.items():
        if key not in names and location.kind == "DATABASE":
            unplaced.setdefault(location.connection_name or "(none)", []).append(key)
    messages = {
        f"The server of connection {connection} is unknown, or of a kind that has no OpenLineage name. "
        "Its tables keep Hop's names, and will not join other tools' graphs.": keys
        for connection, keys in sorted(unplaced.items())
    }
    # A pipeline's mask must not cost a model's feed its name, so the feeds are judged by themselves.
    feed_names = {key: name for key, name in names.items() if key in of_models}
    for folder, sharing in (*_sharing_a_folder(places, feed_names), *_sharing_a_folder(places, names)):
        feeds = [key for key in sharing if key not in of_models] or sharing
        names = {key: name for key, name in names.items() if key not in feeds}
        message = (
            f"The feeds {', '.join(sorted(key.name for key in feeds))} read different files of "
            f"{folder.name}, which OpenLineage names as one. They keep Hop's names; give each its own folder."
        )
        messages[message] = feeds
    warnings = (
        LineageWarning(
            "NAME_NOT_CONVENTIONAL", message, advisory=(advisory and of_models.isdisjoint(keys)) or None
        )
        for message, keys in messages.items()
    )
    jobs = [_with_symlinks(renamed(job, names), aliases) for job in lineage.jobs.values()]
    return Lineage(jobs, (*lineage.warnings, *warnings), _datasets(tuple(lineage.datasets.values()), names))


def other_names(dataset: Dataset) -> Iterator[NodeKey]:
    """What the dataset is called under the other naming. Seeds are found by it; nodes are never joined."""
    location = dataset.location
    if location is None:
        return
    if location.hop_namespace and location.hop_name:
        yield dataset_key(location.hop_namespace, location.hop_name)
    elif (name := conventional_name(location)) and name != dataset.key:
        yield name


def conventional_name(location: Location, database: "Database | None" = None) -> NodeKey | None:
    """:param database: The location's connection. Without it, only what the location says is used."""
    return _table_name(location, database) if location.kind == "DATABASE" else _file_name(location)


def _name_in_sink(location: Location, database: "Database") -> NodeKey | None:
    """What Hop's own OpenLineage sink calls a table: it knows no default schema, and keeps the case."""
    url = parse_jdbc(unquote(location.uri or "")) if location.kind == "DATABASE" else None
    kind = database.plugin_id.lower()
    # Hop calls its names for these two a known gap, since they match no other tool's.
    if not (url and url.host and location.table_name) or kind in ("snowflake", "googlebigquery"):
        return None
    schema = location.schema_name or database.preferred_schema.strip()
    levels = ("" if "." in schema else url.database, schema, location.table_name)
    return dataset_key(f"{_SINK_SCHEMES.get(kind, kind)}://{url.server}", ".".join(filter(None, levels)))


def _with_symlinks(job: Job, links: dict[NodeKey, NodeKey]) -> Job:
    def linked(datasets: tuple[Dataset, ...]) -> tuple[Dataset, ...]:
        return tuple(
            replace(one, symlinks=(*one.symlinks, links[one.key])) if one.key in links else one
            for one in datasets
        )

    return replace(job, inputs=linked(job.inputs), outputs=linked(job.outputs)) if links else job


def _quoted_by_hop(lineage: Lineage) -> set[NodeKey]:
    """All but the tables that only hand-written SQL names, which Hop sends as it is."""
    known = {
        key
        for key, one in lineage.datasets.items()
        if one.elsewhere or (one.location and one.location.catalog_key)
    }
    jobs = [job for job in lineage.jobs.values() if not job.is_pipeline]
    return known | {one.key for job in jobs for one in (*job.outputs, *(() if job.query else job.inputs))}


def _sharing_a_folder(
    places: dict[NodeKey, Location], names: dict[NodeKey, NodeKey]
) -> Iterator[tuple[NodeKey, list[NodeKey]]]:
    readers: dict[NodeKey, list[NodeKey]] = {}
    for key, name in names.items():
        if places[key].folder and not _only_file(places[key]):
            readers.setdefault(name, []).append(key)
    for name, feeds in readers.items():
        if len({(places[key].include_file_mask, places[key].exclude_file_mask) for key in feeds}) > 1:
            yield name, feeds


def _file_name(location: Location) -> NodeKey | None:
    """The file's path or, when the mask may match several files, their folder's."""
    match = _FILE_URI.fullmatch(location.uri or "") if location.folder else None
    if match is None or match[1] == "hop":
        return None
    scheme, host, path = match[1].lower(), match[2], match[3] or ""
    folder = unquote(path.rpartition("/")[0] if location.include_file_mask else path)
    path = f"{folder}/{_only_file(location)}".rstrip("/") or "/"
    if scheme in _BUCKETS:
        return dataset_key(f"{_BUCKETS[scheme]}://{host}", path.strip("/") or "/")
    return dataset_key(f"{scheme}://{host}" if host else scheme, path)


def _only_file(location: Location) -> str:
    match = _ONE_FILE.fullmatch(location.include_file_mask or "")
    return re.sub(r"\\(.)", r"\1", match[1]) if match and not location.include_subfolders else ""


def _table_name(location: Location, database: "Database | None") -> NodeKey | None:
    server = _server(location.uri or "")
    if server is None or not location.table_name:
        return None
    product, quoted = server.product, database.quoted if database else str
    catalog, schema = server.database, location.schema_name or ""
    # A query may name another database, and then the location's schema begins with it.
    if "." in schema and product.scheme != "postgres":
        other, _, schema = schema.partition(".")
        catalog = product.stored(other)
    schema = product.stored(quoted(schema) or (database.quoted_schema if database else "") or server.schema)
    above = [schema or catalog] if product.usual_schema is None else [catalog, schema or product.usual_schema]
    name = ".".join(filter(None, (*above, product.stored(quoted(location.table_name)))))
    return dataset_key(server.namespace, name)


@lru_cache(maxsize=256)
def _server(uri: str) -> _Server | None:
    url = parse_jdbc(unquote(uri))
    product = _PRODUCTS.get(url.product) if url else None
    if url is None or product is None:
        return None
    if product.scheme == "bigquery":
        return _Server(product, "bigquery", url.database, "")
    if not url.server:
        return None
    if product.scheme == "snowflake":
        namespace = f"snowflake://{_snowflake_account(url.server)}"
        return _Server(product, namespace, product.stored(url.database), url.schema)
    server = _REDSHIFT_HOST.sub(r"\1.\2", url.server)
    return _Server(product, f"{product.scheme}://{server}", url.database, url.schema)


def _snowflake_account(written: str) -> str:
    """`organization-account`, or a locator completed to `locator.region.cloud` as other producers do."""
    account, *place = (part for part in written.split(".") if part != "privatelink")
    if "-" in account or ("_" in account and not place):
        return account
    place = place or ["us-west-1"]
    if len(place) == 1:
        # A private link's host leaves out the cloud, but each cloud has its own way of naming regions.
        google = re.search(r"[a-z]\d$", place[0])
        place.append("aws" if _AWS_REGION.fullmatch(place[0]) else "gcp" if google else "azure")
    return ".".join(dict.fromkeys((account, *place)))


def renamed(job: Job, names: dict[NodeKey, NodeKey]) -> Job:
    if not names:
        return job
    edges = (edge.renamed(names) for edge in job.column_edges)
    referenced = (ColumnRef(names.get(key, key), column) for key, column in job.referenced_columns)
    return replace(
        job,
        inputs=_datasets(job.inputs, names),
        outputs=_datasets(job.outputs, names),
        column_edges=tuple(dict.fromkeys(edges)),
        referenced_columns=tuple(dict.fromkeys(referenced)),
    )


def _datasets(datasets: tuple[Dataset, ...], names: dict[NodeKey, NodeKey]) -> tuple[Dataset, ...]:
    """Two feeds of one table become one dataset, with the columns of both."""
    found: dict[NodeKey, Dataset] = {}
    for dataset in datasets:
        key = names.get(dataset.key, dataset.key)
        if known := found.get(key):
            have = {column.name for column in known.columns}
            more = tuple(column for column in dataset.columns if column.name not in have)
            found[key] = replace(known, columns=known.columns + more)
        elif dataset.location and key != dataset.key:
            old = dataset.key
            location = replace(dataset.location, hop_namespace=old.namespace, hop_name=old.name)
            links = (names.get(link, link) for link in dataset.symlinks)
            symlinks = tuple(link for link in links if link != key)
            found[key] = replace(dataset, key=key, location=location, symlinks=symlinks)
        else:
            found[key] = replace(dataset, key=key)
    return tuple(found.values())
