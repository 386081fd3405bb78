from datetime import timedelta

import pytest

from hop_lineage_provider.ops.database import NoRunsError
from hop_lineage_provider.ops.records import ModelRef
from hop_lineage_provider.ops.waves import AmbiguousWaveError, LoadTask, wave_of_task
from tests.support.ops_rows import FIRST_NIGHT


def at(seconds):
    return FIRST_NIGHT + timedelta(seconds=seconds)


def ran(ops, wave, start, seconds, model="dm/sales", **stored):
    ops.next_wave(wave, at(start))
    ops.run(model, {"f": seconds * 1000}, **stored)


def find(ops, models=None, timezone=None, start=0, end=600, **task):
    with ops.open(timezone) as database:
        return wave_of_task(
            database, LoadTask(name="load", started_at=at(start), finished_at=at(end), **task), models
        )


def test_the_id_that_hop_kept_wins_and_the_latest_try_first(any_ops):
    for wave in ("try-1", "try-2", "other"):
        ran(any_ops, wave, 10, 10)
    assert find(any_ops, offered_ids=["try-3", "try-2", "try-1"]) == "try-2"


def test_an_overwritten_id_is_found_by_the_task_s_time(any_ops):
    ran(any_ops, "before", -3, 2)
    ran(any_ops, "long", -900, 10)
    ran(any_ops, "long", 100, 10)
    ran(any_ops, "ours", 10, 300)
    ran(any_ops, "after", 700, 10)
    assert find(any_ops, offered_ids=["overwritten"]) == "ours"
    assert find(any_ops, timezone="Europe/Brussels", start=-3600, end=-3000) == "ours"


def test_several_candidates_are_reported_and_can_be_narrowed(ops):
    ran(ops, "ours", 10, 10)
    ran(ops, "theirs", 20, 10, "dm/stock", workflow_name="hourly")
    with pytest.raises(AmbiguousWaveError, match=r"(?s)ours \(workflow nightly.*theirs \(workflow hourly"):
        find(ops)
    assert find(ops, workflow="hourly") == "theirs"
    assert find(ops, models={ModelRef("DM", "sales")}) == "ours"


def test_a_task_that_left_no_rows(ops):
    ran(ops, "yesterday", -86_400, 10)
    with pytest.raises(NoRunsError, match="within task load"):
        find(ops)
