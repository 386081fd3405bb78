"""What must run again, in words."""

from hop_lineage_provider.core.rerun import RerunPlan, RerunStep
from hop_lineage_provider.core.wording import some_of
from hop_lineage_provider.render.text import one_line

_REASONS = {
    "named": "Named",
    "failed": "Failed",
    "not loaded": "No load on record",
    "downstream": "Stale downstream",
}


def rerun_text(plan: RerunPlan) -> str:
    heading = f"After wave {plan.wave}" if plan.wave else ""
    if not plan.stages:
        heading = f"{heading}: no load to run again." if heading else "No load to run again."
    blocks = [[heading] if heading else [], stale_lines(plan)]
    for number, stage in enumerate(plan.stages, 1):
        blocks.append([f"Stage {number}"])
        for step in stage:
            blocks[-1].append(f"  {step.run.kind:<9}{step.run}")
            details = ("loads", ", ".join(step.tables)), ("run by", callers(step))
            blocks[-1] += (f"{'':<13}{name} {value}" for name, value in details if value)
    blocks.append(workflow_lines(plan))
    return "\n\n".join("\n".join(map(one_line, block)) for block in blocks if block)


def stale_lines(plan: RerunPlan) -> list[str]:
    names = {
        title: [key.name for key, why in plan.stale if why == reason] for reason, title in _REASONS.items()
    }
    return [f"{title} ({len(own)}): {some_of(own, 30)}." for title, own in names.items() if own]


def workflow_lines(plan: RerunPlan) -> list[str]:
    return [f"Workflows that run these: {', '.join(plan.workflows)}."] if plan.workflows else []


def callers(step: RerunStep) -> str:
    return some_of([f"{one.file} ({one.action})" for one in step.run_by], 3)
