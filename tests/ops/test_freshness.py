import json
from datetime import timedelta

import pytest

from hop_lineage_provider.core.errors import InputError
from hop_lineage_provider.ops.freshness import AwaitedTables, check_freshness
from hop_lineage_provider.ops.history import read_history
from hop_lineage_provider.ops.records import TableRef
from tests.support.ops_rows import FIRST_NIGHT, Failed, Lost
from tests.support.samples import needs_retail

SECOND_NIGHT = FIRST_NIGHT + timedelta(days=1)
A, B, C = (TableRef("DV", "core", name) for name in "abc")


def freshness(ops, *tables, since=SECOND_NIGHT, **awaited):
    with ops.open() as database:
        return check_freshness(database, AwaitedTables(tables, **awaited), since)


def nights(ops, *batches):
    for batch in batches:
        ops.next_wave()
        ops.run("dv/core", batch)
    return ops


def test_it_says_what_it_waits_for(any_ops):
    assert freshness(nights(any_ops, {"a": 1000, "b": 1000}), A).waiting == {
        A: "last loaded at 2026-03-01 02:00:01 UTC"
    }
    found = freshness(nights(any_ops, {"a": 1000, "b": Failed(1000)}), A, B)
    assert (found.loaded, found.waiting) == ([A], {B: "failed at 2026-03-02 02:00:02 UTC"})
    assert freshness(nights(any_ops, {"a": 1000, "b": 1000}), A, B).ready


def test_a_table_that_is_never_measured_waits_only_for_its_model(ops):
    assert not freshness(nights(ops, {"a": 1000}), B).ready
    found = freshness(nights(ops, {"a": 1000}), A, B)
    assert (found.ready, found.never_measured) == (True, [B])


def test_a_table_that_is_no_longer_measured_does_not_block(ops):
    nights(ops, {"a": 1000, "b": 1000}, {"b": 1000})
    assert freshness(ops, A, unmeasurable=frozenset([A]), partial_loads=True).never_measured == [A]


def test_a_model_that_was_never_loaded_is_awaited_unless_hop_cannot_measure_it(ops):
    other = TableRef("DV", "new", "hub")
    nights(ops, {"a": 1000}, {"a": 1000})
    assert list(freshness(ops, A, other).waiting) == [other]
    assert freshness(ops, A, other, unmeasurable=frozenset([other])).ready
    with pytest.raises(InputError, match="NOTHING_MEASURED"):
        freshness(ops, other, unmeasurable=frozenset([other]))


@pytest.mark.parametrize(
    ("second_night", "awaited", "ready"),
    [
        pytest.param({"a": 1000, "b": Lost(1000), "c": 1000}, B, True, id="a gap in the numbers"),
        pytest.param({"a": 1000, "b": 1000, "c": Lost(9000)}, C, True, id="the run outlasts its rows"),
        pytest.param({"a": 1000, "c": 1000}, B, False, id="left out, and its number taken"),
        pytest.param({"a": 1000, "b": 1000}, C, False, id="left out at the end"),
        pytest.param({"a": Failed(1000), "b": Lost(1000), "c": 1000}, B, False, id="lost in a failed run"),
    ],
)
def test_a_lost_row_is_told_from_a_partial_load(ops, second_night, awaited, ready):
    found = freshness(nights(ops, dict.fromkeys("abc", 1000), second_night), awaited, partial_loads=True)
    assert (found.ready, found.presumed) == (ready, [awaited] if ready else [])


@pytest.mark.parametrize(("pause", "ready"), [(60, True), (0, False)])
def test_a_lost_run_is_told_from_a_skipped_layer(ops, pause, ready):
    nights(ops, {"a": 1000})
    ops.run("bv/rules", {"pit": 60_000})
    ops.run("dm/sales", {"f_sales": 1000})
    nights(ops, {"a": 1000}).clock += timedelta(seconds=pause)
    ops.run("dm/sales", {"f_sales": 1000})
    assert freshness(ops, TableRef("BV", "rules", "pit")).ready is ready


@needs_retail
def test_of_the_real_waves_only_the_failed_one_blocks(ops):
    blocked = []
    for number in range(1, 10):
        with ops.add_real_waves(number).open() as database:
            tables = read_history(database).tables()
            start = database.runs_in_waves(ops.waves[-1:])[0].started_at
        if not freshness(ops, *tables, since=start, partial_loads=True).ready:
            blocked.append(number)
    assert blocked == [6]


def test_awaited_tables_survive_json():
    awaited = AwaitedTables([A, TableRef("DM", "m", "Sales", "f_sales")], frozenset([A]), True)
    assert AwaitedTables.from_json(json.loads(json.dumps(awaited.to_json()))) == awaited
