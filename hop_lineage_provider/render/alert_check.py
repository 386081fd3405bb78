"""A slow check as text, for the terminal and a task's log."""

from collections.abc import Sequence

from hop_lineage_provider.core.durations import report_duration
from hop_lineage_provider.core.load_time import LoadState
from hop_lineage_provider.ops.rule import Verdict
from hop_lineage_provider.ops.slow_check import SlowCheck
from hop_lineage_provider.ops.slow_load import SlowLoad
from hop_lineage_provider.render.alert import details, headline, one_line


def check_text(check: SlowCheck, slow_loads: Sequence[SlowLoad]) -> str:
    stale = [v for v in check.not_measured if v.history.state is LoadState.NOT_IN_LAST_WAVE]
    never = [v for v in check.not_measured if v.history.state is LoadState.NOT_MEASURED]
    earlier_failures = [v for v in check.not_measured if v.history.state is LoadState.FAILED]
    blocks = [
        _summary(check, len(slow_loads)),
        *("\n  ".join([f"SLOW  {headline(load)}", *details(load)]) for load in slow_loads),
        "\n".join(_failure(verdict) for verdict in check.failed),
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
    run = check.newest_run
    wave = f", in wave {run.wave}" if run.wave else ""
    return f"{found} among {len(check.loads)} measured{young}{failed}.\n" + one_line(
        f"The newest run ended {run.finished_at:%Y-%m-%d %H:%M:%S} UTC{wave}."
    )


def _failure(verdict: Verdict) -> str:
    load = verdict.history.loads[-1]
    table = verdict.table
    return one_line(f"FAILED  {table.name} ({table.model_ref}) at {load.finished_at:%Y-%m-%d %H:%M:%S} UTC.")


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
