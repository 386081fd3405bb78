"""A wave's overview for the page, which may have no project at hand."""

from hop_lineage_provider.api.ops_access import open_ops
from hop_lineage_provider.api.page_project import PageProject
from hop_lineage_provider.ops.connect import SHORT_WAIT
from hop_lineage_provider.ops.overview import WaveOverview, read_overview
from hop_lineage_provider.ops.records import TableRef, table_loaded_by


def wave_of_project(project: PageProject, wave: str | None) -> WaveOverview:
    """Default: the latest that loaded any of the project's models."""
    groups: dict[str | None, list[TableRef]] = {}
    for job in project.lineage().jobs.values():
        if job.identity and not job.identity.integration_mode and (table := table_loaded_by(job)):
            groups.setdefault(job.identity.resource_group, []).append(table)
    with open_ops(project.ops, SHORT_WAIT) as database:
        return read_overview(database, wave, list(groups.values()))
