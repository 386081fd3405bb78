"""Why a walk may have stopped short."""

from hop_lineage_provider.core.job import Job
from hop_lineage_provider.core.lineage import Lineage
from hop_lineage_provider.core.names import NodeKey
from hop_lineage_provider.core.warning import LineageWarning


def loaded_elsewhere(lineage: Lineage, key: NodeKey) -> tuple[LineageWarning, ...]:
    home = lineage.datasets[key].elsewhere if key in lineage.datasets else None
    if home is None or key in lineage.producers:
        return ()
    message = f"{key.name} is loaded by {home.model_file}, outside these models; its inputs are missing."
    return (LineageWarning("LOADED_ELSEWHERE", message, home.model_file, key.name),)


def no_column_lineage(job: Job) -> LineageWarning:
    message = f"The job {job.key.name} does not say which columns it uses, so column paths stop there."
    return LineageWarning("NO_COLUMN_LINEAGE", message, table=job.key.name)
