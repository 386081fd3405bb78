from types import SimpleNamespace

from hop_lineage_provider.macros import hop_wave_id

TASK = {
    "dag_id": "edw",
    "run_id": "scheduled__" + "x" * 200,
    "task_id": "load",
    "map_index": -1,
    "try_number": 1,
}


def id_of(**changes):
    return hop_wave_id(SimpleNamespace(**TASK | changes))


def test_the_id_fits_hop_s_column_and_never_changes():
    assert id_of() == id_of(map_index=None) == "a2bc43fd-e409-5119-bd4a-19fc0701c8c3"


def test_every_try_of_every_task_has_its_own():
    changes = [{}, {"dag_id": "b"}, {"run_id": "b"}, {"task_id": "b"}, {"map_index": 0}, {"try_number": 2}]
    assert len({id_of(**change) for change in changes}) == len(changes)
