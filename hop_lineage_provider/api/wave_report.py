"""A wave's overview."""

import re

from hop_lineage_provider.api.load_scope import loading_jobs
from hop_lineage_provider.api.ops_access import open_ops
from hop_lineage_provider.api.workspace import Workspace
from hop_lineage_provider.core.errors import ServiceError
from hop_lineage_provider.core.paths import write_atomically
from hop_lineage_provider.ops.connect import LONG_WAIT, Timeouts
from hop_lineage_provider.ops.overview import WaveOverview, read_overview
from hop_lineage_provider.ops.records import TableRef
from hop_lineage_provider.ops.waves import LoadTask, resolve_wave
from hop_lineage_provider.render.wave_formats import WAVE_FORMATS

_FORMATS = {".html": "html", ".htm": "html", ".md": "markdown", ".json": "json", ".txt": "text"}


def report_wave(
    workspace: Workspace, wave: str | LoadTask | None = None, *, timeouts: Timeouts = LONG_WAIT
) -> WaveOverview:
    """Of the wave with that id, the one that a task ran, or the latest of the project's models."""
    groups: dict[str | None, list[TableRef]] = {}
    for table, job in loading_jobs(workspace).items() if workspace.has_project else ():
        if job.identity and not job.identity.integration_mode:
            groups.setdefault(job.identity.resource_group, []).append(table)
    with open_ops(workspace, timeouts) as database:
        wave_id = resolve_wave(database, wave, [table for tables in groups.values() for table in tables])
        outcome = wave.succeeded if isinstance(wave, LoadTask) else None
        return read_overview(database, wave_id, list(groups.values()), outcome)


def save_report(workspace: Workspace, wave: WaveOverview, place: str) -> list[str]:
    """`place` is a file, whose ending names the format, or a folder. Gives the files written."""
    path = workspace.path(place)
    stem = "wave-" + re.sub(r"[^\w.-]", "_", wave.execution_id)
    files = (
        [path] if path.suffix.lower() in _FORMATS else [path / f"{stem}{end}" for end in (".html", ".json")]
    )
    for file in files:
        try:
            write_atomically(file, WAVE_FORMATS[_FORMATS[file.suffix.lower()]](wave).encode(errors="replace"))
        except OSError as error:
            raise ServiceError("WRITE_FAILED", f"Cannot write {file}: {error.strerror or error}") from error
    return [str(file) for file in files]
