"""Template macros. In a Dag they are `macros.hop_lineage.<name>`."""

from typing import Any

from hop_lineage_provider.core.wave_id import wave_id

__all__ = ["hop_wave_id"]


def hop_wave_id(ti: Any) -> str:
    """A value for `DV_WORKFLOW_EXECUTION_ID` that belongs to this try of this task.

    `hop-run.sh -p DV_WORKFLOW_EXECUTION_ID={{ macros.hop_lineage.hop_wave_id(ti) }}`
    """
    return wave_id(ti.dag_id, ti.run_id, ti.task_id, ti.map_index, ti.try_number)
