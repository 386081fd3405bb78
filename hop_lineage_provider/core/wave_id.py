"""The id that ties a wave in Hop to one try of an Airflow task."""

import uuid

_WAVES = uuid.UUID("6f0c5f0e-5b1d-4a53-9d0c-3f1b7c9a2e41")


def wave_id(dag_id: str, run_id: str, task_id: str, map_index: int | None, try_number: int) -> str:
    """A UUID, since Airflow's own ids may not fit Hop's 64 characters. Stored waves depend on the recipe."""
    parts = dag_id, run_id, task_id, -1 if map_index is None else map_index, try_number
    return str(uuid.uuid5(_WAVES, "\n".join(map(str, parts))))
