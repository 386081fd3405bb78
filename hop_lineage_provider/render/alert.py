"""What a slow-load alert says."""

from collections.abc import Sequence
from dataclasses import dataclass
from html import escape

from hop_lineage_provider.core.names import Layer
from hop_lineage_provider.core.view import LoadState
from hop_lineage_provider.core.wording import report_duration, some_of
from hop_lineage_provider.ops.records import ModelRef
from hop_lineage_provider.ops.rule import Verdict
from hop_lineage_provider.ops.slow_check import SlowCheck
from hop_lineage_provider.ops.slow_load import SlowLoad

# Chat services refuse long messages, and a locked database can make every load slow at once.
_LOADS_IN_FULL = 5
_NAMES_IN_FULL = 12


@dataclass(frozen=True)
class Alert:
    """A notifier's templates see this as `alert`. `loads` has every load, worst first, with all its marts."""

    environment: str
    loads: Sequence[SlowLoad]

    @property
    def subject(self) -> str:
        if len(self.loads) == 1:
            return one_line(f"Slow load in {self.environment}: {self.loads[0].table}")
        names = some_of([load.table for load in self.loads], 3)
        return one_line(f"{len(self.loads)} slow loads in {self.environment}: {names}")

    @property
    def url(self) -> str | None:
        return self.loads[0].url

    @property
    def text(self) -> str:
        blocks = [
            "\n  ".join([headline(load), *details(load), *filter(None, [load.url])])
            for load in self.loads[:_LOADS_IN_FULL]
        ]
        return "\n\n".join(filter(None, [self.subject, *blocks, self._rest]))

    @property
    def html(self) -> str:
        parts = [f"<h3>{escape(self.subject)}</h3>"]
        for load in self.loads[:_LOADS_IN_FULL]:
            items = [escape(line) for line in details(load)]
            items += [f'<a href="{escape(load.url)}">Open in Airflow</a>'] if load.url else []
            parts.append(f"<p><b>{escape(headline(load))}</b></p><ul><li>{'</li><li>'.join(items)}</li></ul>")
        return "".join(parts) + (f"<p>{escape(self._rest)}</p>" if self._rest else "")

    def __str__(self) -> str:
        return self.text

    @property
    def _rest(self) -> str:
        rest = [load.table for load in self.loads[_LOADS_IN_FULL:]]
        return (
            one_line(f"Also slow: {some_of(rest, _NAMES_IN_FULL)}. The task's log has all.") if rest else ""
        )


def headline(load: SlowLoad) -> str:
    model = ModelRef(load.layer, load.model)
    batch = "An unfinished run" if load.layer == Layer.PIPELINE else "A batch"
    subject = f"{batch} of {model}" if load.whole_batch else f"{load.table} ({model})"
    clauses = [f"{subject} took {'about ' if load.approximate else ''}{report_duration(load.last_ms)}"]
    if load.limit_ms is not None:
        clauses.append(f"over its limit of {report_duration(load.limit_ms)}")
    if load.baseline_ms:
        samples = "1 load" if load.samples == 1 else f"{load.samples} loads"
        ratio = f"{load.last_ms / load.baseline_ms:.1f} times"
        clauses.append(f"{ratio} its {load.baseline} of {report_duration(load.baseline_ms)} over {samples}")
    return one_line(", ".join(clauses) + ".")


def details(load: SlowLoad) -> list[str]:
    lines = []
    unfinished = load.whole_batch and load.layer == Layer.PIPELINE
    if load.whole_batch and not unfinished:
        lines.append(f"Likely cause: {some_of(load.tables, _NAMES_IN_FULL)}, for which Hop wrote no row.")
    read = _count("read", load.rows_read, load.usual_rows_read)
    if counts := [*read, *_count("inserted", load.rows_inserted, load.usual_rows_inserted)]:
        lines.append(f"Rows: {', '.join(counts)}.")
    if load.slowest_step and load.slowest_step_ms:
        before = load.slowest_step_before_ms
        compared = f" ({report_duration(before)} the time before)" if before else ""
        lines.append(f"Slowest step: {load.slowest_step}, {report_duration(load.slowest_step_ms)}{compared}.")
    if load.first_long_step not in (None, load.slowest_step):
        lines.append(f"First step to run long: {load.first_long_step}.")
    if load.marts is not None:
        lines.append(f"Marts downstream: {some_of(load.marts, _NAMES_IN_FULL) or 'none'}.")
    wave = f" in wave {load.wave}" if load.wave else ""
    lines.append(
        f"{'Last seen' if unfinished else 'Ended'} {load.finished_at[:19].replace('T', ' ')} UTC{wave}."
    )
    return [one_line(line) for line in lines]


def one_line(text: str) -> str:
    """Names come from a database: none may break a header or steer a terminal."""
    return text if text.isprintable() else "".join(char if char.isprintable() else " " for char in text)


def _count(verb: str, count: int | None, usual: int | None) -> list[str]:
    if count is None:
        return []
    if usual is None or usual == count:
        return [f"{count:,} {verb}" + ("" if usual is None else " (as usual)")]
    change = f", {(count - usual) / usual:+,.0%}" if usual and abs(count - usual) * 100 >= usual else ""
    return [f"{count:,} {verb} (usually {usual:,}{change})"]


def check_text(check: SlowCheck, slow_loads: Sequence[SlowLoad]) -> str:
    stale = [v for v in check.not_measured if v.history.state is LoadState.NOT_IN_LAST_WAVE]
    never = [v for v in check.not_measured if v.history.state is LoadState.NOT_MEASURED]
    earlier_failures = [v for v in check.not_measured if v.history.state is LoadState.FAILED]
    blocks = [
        _summary(check, len(slow_loads)),
        *(
            "\n  ".join([f"SLOW  {headline(load)}", *details(load), *filter(None, [load.url])])
            for load in slow_loads
        ),
        "\n".join(_failure(verdict) for verdict in check.failed),
        "\n".join(_empty(verdict) for verdict in check.empty),
        "\n".join(_too_short(verdict) for verdict in check.loads if verdict.too_short),
        _by_model(f"Not measured in {'this' if check.wave else 'the last'} wave", stale + earlier_failures),
        _by_model("Not measured", never),
    ]
    return "\n\n".join(filter(None, blocks)) + "\n"


def _summary(check: SlowCheck, slow: int) -> str:
    found = "No slow load" if not slow else "1 slow load" if slow == 1 else f"{slow} slow loads"
    unjudged = sum(len(v.earlier) < check.rule.min_samples and v.limit_ms is None for v in check.loads)
    young = f" ({unjudged} with too little history to judge)" if unjudged else ""
    failed = f"; {len(check.failed)} failed" if check.failed else ""
    failed += f"; {len(check.empty)} read no rows" if check.empty else ""
    run = check.newest_run
    wave = f", in wave {run.wave}" if run.wave else ""
    return f"{found} among {len(check.loads)} measured{young}{failed}.\n" + one_line(
        f"The newest run ended {run.finished_at:%Y-%m-%d %H:%M:%S} UTC{wave}."
    )


def _failure(verdict: Verdict) -> str:
    load = verdict.history.loads[-1]
    table = verdict.table
    return one_line(f"FAILED  {table.name} ({table.model_ref}) at {load.finished_at:%Y-%m-%d %H:%M:%S} UTC.")


def _empty(verdict: Verdict) -> str:
    table = verdict.table
    return one_line(f"EMPTY  {table.name} ({table.model_ref}) read 0 rows, usually {verdict.missing_rows:,}.")


def _too_short(verdict: Verdict) -> str:
    last, usual = (report_duration(ms or 0) for ms in (verdict.load_time.last_ms, verdict.baseline_ms))
    table = verdict.table
    return one_line(f"Under the minimum duration: {table.name} ({table.model_ref}), {last} against {usual}.")


def _by_model(title: str, verdicts: Sequence[Verdict]) -> str:
    models: dict[str, list[str]] = {}
    for verdict in verdicts:
        models.setdefault(str(verdict.table.model_ref), []).append(verdict.table.name)
    lines = [one_line(f"  {model}: {', '.join(sorted(names))}") for model, names in models.items()]
    return "\n".join([f"{title}:", *lines]) if lines else ""
