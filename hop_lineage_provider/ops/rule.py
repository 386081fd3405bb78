"""The slow rule."""

import math
import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from fractions import Fraction
from functools import cached_property
from typing import Literal

from hop_lineage_provider.core.errors import InputError
from hop_lineage_provider.core.view import LoadState, LoadTime
from hop_lineage_provider.ops.history import TableHistory
from hop_lineage_provider.ops.queries import WINDOW
from hop_lineage_provider.ops.records import TableLoad, TableRef, pipeline_key

#: A number is seconds.
Duration = timedelta | float


@dataclass(frozen=True, kw_only=True)
class SlowRule:
    """A load is slow when it took more than `factor` times its baseline. The defaults are Hop's own rule.

    :param min_duration: A load that took less is never slow.
    :param min_samples: With fewer earlier successful loads there is no verdict.
    :param baseline: Of the earlier successful loads among the table's last 20.
    :param limits: By `table` or `layer/model/table`, a fixed longest time in place of all of the above.
    """

    factor: float = 2
    min_duration: Duration = 0
    min_samples: int = 1
    baseline: Literal["mean", "median"] = "mean"
    limits: Mapping[str, Duration] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if not _is_number(self.factor) or self.factor < 1:
            raise InputError("BAD_VALUE", f"factor is {self.factor!r}; it must be a number of at least 1.")
        if not isinstance(self.min_samples, int) or not 1 <= self.min_samples < WINDOW:
            message = f"min_samples is {self.min_samples!r}; it must be from 1 to {WINDOW - 1}."
            raise InputError("BAD_VALUE", message)
        if self.baseline not in ("mean", "median"):
            raise InputError("BAD_VALUE", f"baseline is {self.baseline!r}; it must be mean or median.")
        _milliseconds(self.min_duration, "min_duration")
        for name, limit in self.limits.items():
            _milliseconds(limit, f"The limit of {name}")

    def baseline_ms(self, durations: Sequence[int]) -> int | None:
        if not durations:
            return None
        if self.baseline == "median":
            return int(statistics.median(durations))
        return sum(durations) // len(durations)

    def exceeded_by(self, duration_ms: int, earlier: Sequence[int]) -> bool:
        baseline = self.baseline_ms(earlier)
        if baseline is None or len(earlier) < self.min_samples or duration_ms <= baseline:
            return False
        return duration_ms * self._exact_factor.denominator > self._exact_factor.numerator * baseline

    @cached_property
    def _exact_factor(self) -> Fraction:
        """As a float, 1.15 x 100 is a little under 115."""
        return Fraction(str(self.factor))

    def long_enough(self, duration_ms: int) -> bool:
        return duration_ms >= _milliseconds(self.min_duration, "min_duration")

    def limit_ms(self, table: TableRef) -> int | None:
        name = next((name for name in limit_names(table) if name in self.limits), None)
        return None if name is None else _milliseconds(self.limits[name], name)

    def judge(self, history: TableHistory) -> "Verdict":
        """Where the clock leaves open which load is the latest, a slow or failed one is not passed over."""
        verdict = self._judge(history)
        if history.until_now and not verdict.slow and history.state is not LoadState.FAILED:
            other = self._judge(history.until_now)
            if other.slow or other.history.state is LoadState.FAILED:
                return other
        return verdict

    def _judge(self, history: TableHistory) -> "Verdict":
        good = {load: ms for load in history.loads if (ms := load.duration_ms) and not load.failed}
        if not good:
            return Verdict(history)
        last, duration = good.popitem()
        approximate = last.approximate
        # An estimate from transform times is another measure than a pipeline's wall clock.
        earlier = [load for load in good if load.approximate == approximate]
        durations = [good[load] for load in earlier]
        limit = self.limit_ms(history.table) if self.limits else None
        exceeded = history.state is not LoadState.FAILED and (
            self.exceeded_by(duration, durations) if limit is None else duration > limit
        )
        slow = exceeded and (limit is not None or self.long_enough(duration))
        return Verdict(
            history, last, earlier, self.baseline_ms(durations), limit, slow, exceeded and not slow
        )


@dataclass(frozen=True, slots=True)
class Verdict:
    history: TableHistory
    #: The newest successful load with a time, and those that make its baseline.
    load: TableLoad | None = None
    earlier: Sequence[TableLoad] = ()
    baseline_ms: int | None = None
    limit_ms: int | None = None
    slow: bool = False
    #: It would be slow, but for the minimum duration.
    too_short: bool = False

    @property
    def table(self) -> TableRef:
        return self.history.table

    @property
    def missing_rows(self) -> int:
        """If its last load succeeded and read no row, the median of what the earlier ones read. Else 0."""
        loads = self.history.loads
        if not loads or loads[-1].rows_read != 0 or loads[-1].failed:
            return 0
        earlier = [rows for load in loads[:-1] if not load.failed and (rows := load.rows_read) is not None]
        return math.ceil(statistics.median(earlier or [0]))

    @property
    def load_time(self) -> LoadTime:
        if self.load is None:
            return LoadTime(self.history.state)
        return LoadTime(
            self.history.state,
            self.load.duration_ms,
            self.baseline_ms,
            self.slow,
            wave=self.load.run.wave,
            finished_at=self.load.finished_at,
            approximate=self.load.approximate,
        )

    def to_json(self) -> dict[str, object]:
        return {
            **self.table.to_json(),
            **self.load_time.to_json(),
            "runId": self.load.run.id if self.load else None,
            "samples": len(self.earlier),
            "limitMs": self.limit_ms,
            **pipeline_key(self.load.file if self.load else None),
        }


def limit_names(table: TableRef) -> tuple[str, ...]:
    """What a limit for this table may be filed under, most exact first."""
    return str(table), f"{table.layer}/{table.model}/{table.name}", *table.stored_names


def _is_number(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool) and math.isfinite(value)


def _milliseconds(duration: Duration, setting: str) -> int:
    seconds = duration.total_seconds() if isinstance(duration, timedelta) else duration
    if not _is_number(seconds) or not 0 <= seconds < 1e15:
        raise InputError("BAD_VALUE", f"{setting} is {duration!r}; it must be a timedelta or seconds.")
    return round(seconds * 1000)
