"""OpenLineage's naming convention, under which our tables are the same nodes as dbt's and Spark's."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple
from urllib.parse import unquote

from hop_lineage_provider.core.dataset import Dataset, Location
from hop_lineage_provider.core.job import Job
from hop_lineage_provider.core.lineage import Lineage
from hop_lineage_provider.core.names import NodeKey, dataset_key
from hop_lineage_provider.core.warning import LineageWarning

#: Given a connection's name, the schema of a table that names none, or "" for the database's usual one.
DefaultSchema = Callable[[str | None], str]


class _Product(NamedTuple):
    scheme: str
    port: int | None
    #: None where a schema and a database are the same thing.
    usual_schema: str | None
    #: What the database makes of the unquoted names that Hop sends it.
    fold: Callable[[str], str] = str


_PRODUCTS = {
    "postgresql": _Product("postgres", 5432, "public", str.lower),
    "redshift": _Product("redshift", 5439, "public", str.lower),
    "mysql": _Product("mysql", 3306, None),
    "mariadb": _Product("mysql", 3306, None),
    "singlestore": _Product("mysql", 3306, None),
    "clickhouse": _Product("clickhouse", 8123, None),
    "sqlserver": _Product("mssql", 1433, "dbo"),
    "oracle": _Product("oracle", 1521, "", str.upper),
    "db2": _Product("db2", 50000, "", str.upper),
    "vertica": _Product("vertica", 5433, "public"),
    "snowflake": _Product("snowflake", None, "PUBLIC", str.upper),
    "bigquery": _Product("bigquery", None, ""),
}
_JDBC = re.compile(
    r"jdbc:(?:jtds:)?(?P<product>\w+):(?://|\w+:@/{0,2})(?:https?://)?"
    r"(?P<host>\[[^\]]+\]|[\w.-]+)(?:\\\w+)?(?::(?P<port>\d+))?(?:[/:](?P<database>[^?;]*))?(?P<rest>[?;].*)?"
)
_DATABASE_PARAMETER = re.compile(r"[?;&](?:databaseName|database|db|projectId)=([^;&]+)", re.IGNORECASE)
_REDSHIFT_HOST = re.compile(r"([^.]+)\.[^.]+\.([^.]+)\.redshift(?:-serverless)?\.amazonaws\.com")
_FILE_URI = re.compile(r"(\w+)://([^/]*)(/.*)?")
_BUCKETS = {"s3": "s3", "s3a": "s3", "s3n": "s3", "gs": "gs", "gcs": "gs"}


def with_conventional_names(lineage: Lineage, default_schema: DefaultSchema = lambda _: "") -> Lineage:
    """Each dataset remembers Hop's name for it. One whose place is unknown keeps that name."""
    names = {
        key: name
        for key, dataset in lineage.datasets.items()
        if dataset.location and (name := conventional_name(dataset.location, default_schema))
    }
    unplaced = sorted(
        {
            location.connection_name or "(none)"
            for key, dataset in lineage.datasets.items()
            if key not in names and (location := dataset.location) and location.kind == "DATABASE"
        }
    )
    warnings = [
        LineageWarning(
            "NAME_NOT_CONVENTIONAL",
            f"The server of connection {connection} is unknown, or of a kind that has no OpenLineage name. "
            "Its tables keep Hop's names, and will not join other tools' graphs.",
        )
        for connection in unplaced
    ]
    jobs = [renamed(job, names) for job in lineage.jobs.values()]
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


def conventional_name(location: Location, default_schema: DefaultSchema = lambda _: "") -> NodeKey | None:
    uri = location.uri or ""
    if location.kind == "DATABASE":
        schema = location.schema_name or default_schema(location.connection_name)
        return _table_name(uri, schema, location.table_name) if location.table_name else None
    match = _FILE_URI.fullmatch(uri) if location.folder else None
    if match is None or match[1] == "hop":
        return None
    scheme, host, path = match[1].lower(), match[2], unquote(match[3] or "/")
    if scheme in _BUCKETS:
        return dataset_key(f"{_BUCKETS[scheme]}://{host}", path.strip("/") or "/")
    return dataset_key(f"{scheme}://{host}" if host else scheme, path)


def _table_name(uri: str, schema: str, table: str) -> NodeKey | None:
    server = _server(uri)
    if server is None:
        return None
    product, namespace, database = server
    if product.usual_schema is None:
        parts = [schema or database, table]
    else:
        parts = [database, schema or product.usual_schema, table]
        # A query may name another database, and then the location's schema begins with it.
        if "." in schema and product.scheme != "postgres":
            parts = [product.fold(schema), table]
    return dataset_key(namespace, ".".join(filter(None, (parts[0], *map(product.fold, parts[1:])))))


@lru_cache(maxsize=256)
def _server(uri: str) -> tuple[_Product, str, str] | None:
    match = _JDBC.fullmatch(unquote(uri))
    product = _PRODUCTS.get(match["product"].lower()) if match else None
    if match is None or product is None:
        return None
    host = match["host"].lower()
    named = _DATABASE_PARAMETER.search(match.string)
    database = named[1] if named else match["database"] or ""
    if product.scheme == "bigquery":
        return product, "bigquery", database
    if product.scheme == "snowflake":
        return product, f"snowflake://{host.removesuffix('.snowflakecomputing.com')}", database.upper()
    if cluster := _REDSHIFT_HOST.fullmatch(host):
        host = f"{cluster[1]}.{cluster[2]}"
    return product, f"{product.scheme}://{host}:{match['port'] or product.port}", database


def renamed(job: Job, names: dict[NodeKey, NodeKey]) -> Job:
    if not names:
        return job
    edges = (edge.renamed(names) for edge in job.column_edges)
    return replace(
        job,
        inputs=_datasets(job.inputs, names),
        outputs=_datasets(job.outputs, names),
        column_edges=tuple(dict.fromkeys(edges)),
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
