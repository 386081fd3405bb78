"""Which loads a view depends on, and whether they have happened."""

from collections.abc import Container, Mapping
from datetime import datetime

import networkx

from hop_lineage_provider.api.load_scope import whole_upstream
from hop_lineage_provider.core.errors import InputError
from hop_lineage_provider.core.job import Job
from hop_lineage_provider.core.names import Layer, NodeKey
from hop_lineage_provider.core.view import View, ViewNode
from hop_lineage_provider.core.warning import LineageWarning
from hop_lineage_provider.hop.models.business import Scd2Table
from hop_lineage_provider.ops.database import NoRunsError
from hop_lineage_provider.ops.execution_loads import open_loads
from hop_lineage_provider.ops.freshness import AwaitedTables, Freshness, check_freshness
from hop_lineage_provider.ops.location import ExecutionLocation, OpsLocation
from hop_lineage_provider.workspace.ops import reads_executions, timed_tables
from hop_lineage_provider.workspace.workspace import Workspace

# With more than one feed, Hop loads these before its measured batches.
_MULTI_SOURCE_TYPES = frozenset({"HUB", "LINK", "REFERENCE"})


def tables_feeding(
    workspace: Workspace, view: str, *, source_group: str | None = None, include_seed: bool = True
) -> tuple[AwaitedTables, tuple[LineageWarning, ...]]:
    """Every load upstream of the view's seed, at any depth, in the layers that the view shows.

    :param source_group: Only what a load limited to this record source group brings up to date.
    """
    upstream, layers = whole_upstream(workspace, view)
    feeds = {node.key: node for node in upstream.nodes if node.dataset and node.layer is Layer.SOURCE}
    groups = {key: _source_group(workspace, node) for key, node in feeds.items()}
    jobs = {node.key: node.job for node in upstream.nodes if node.job and node.key.kind == "job"}
    if source_group:
        fed = _fed_by_group(upstream, groups, source_group, view)
        jobs = {key: job for key, job in jobs.items() if key in fed}
    if not include_seed:
        own = {job.key for node in upstream.nodes if node.key == upstream.seed for job in node.jobs}
        jobs = {key: job for key, job in jobs.items() if key not in own}
    tables_of, executions = timed_tables(workspace), reads_executions(workspace)
    tables = {
        table: job for job in jobs.values() for table in tables_of(job) if not layers or table.layer in layers
    }
    if not tables:
        raise InputError("NOTHING_MEASURED", f"No load of Hop feeds the view {view}, so none can be awaited.")
    unmeasurable = frozenset(
        table
        for table, job in tables.items()
        if (executions and job.identity) or _never_measured(job, feeds) or _partitioned(workspace, job)
    )
    partial_loads = any(group != "" for group in groups.values())
    return AwaitedTables(list(tables), unmeasurable, partial_loads), upstream.warnings


def freshness_of(
    location: OpsLocation | ExecutionLocation, awaited: AwaitedTables, since: datetime
) -> Freshness:
    try:
        with open_loads(location) as database:
            return check_freshness(database, awaited, since)
    except NoRunsError:
        # Hop creates its tables when it first publishes.
        return Freshness(since, waiting=dict.fromkeys(awaited.tables, "the OPS tables do not exist (yet)"))


def _source_group(workspace: Workspace, feed: ViewNode) -> str | None:
    """Empty for a dataset that is in no group. None when its catalog record, which would say, is missing."""
    location = feed.dataset.location if feed.dataset else None
    if location is None or not location.catalog_key:
        return ""
    namespace, _, name = location.catalog_key.rpartition("/")
    record = workspace.project.catalog(location.catalog_connection).record(namespace, name)
    return (record.dv_source.group or "").strip() if record and record.dv_source else None


def _fed_by_group(
    upstream: View, groups: Mapping[NodeKey, str | None], wanted: str, view: str
) -> set[NodeKey]:
    """The vault tables that read the group's feeds, and what later layers make of them."""
    members = {key for key, group in groups.items() if group == wanted}
    if not members:
        known = ", ".join(sorted(set(filter(None, groups.values())))) or "none"
        message = f"No feed of the view {view} is in the record source group {wanted}. Its groups: {known}."
        raise InputError("UNKNOWN_SOURCE_GROUP", message)
    vault_jobs = {node.key for node in upstream.nodes if node.key.kind == "job" and node.layer is Layer.DV}
    graph: networkx.DiGraph[NodeKey] = networkx.DiGraph()
    graph.add_nodes_from(members)
    # A satellite on another group's feed is not loaded just because its hub is.
    graph.add_edges_from(e[:2] for e in upstream.edges if e.target not in vault_jobs or e.source in members)
    return {key for keys in networkx.bfs_layers(graph, list(members)) for key in keys}


def _never_measured(job: Job, feeds: Container[NodeKey]) -> bool:
    if job.identity is None:
        return False
    several_feeds = sum(read.key in feeds for read in job.inputs) > 1
    return bool(job.identity.integration_mode) or (
        several_feeds and job.identity.table_type in _MULTI_SOURCE_TYPES
    )


def _partitioned(workspace: Workspace, job: Job) -> bool:
    """Hop loads an SCD2 table in parts outside its measured batch."""
    own = job.identity
    if own is None or own.table_type != "SCD2" or not own.model_filename:
        return False
    tables = workspace.models.open(workspace.project.path(own.model_filename)).model.tables
    return any(
        isinstance(one, Scd2Table) and one.partitioned for one in tables if one.name == own.logical_name
    )
