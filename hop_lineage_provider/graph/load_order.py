"""Finds the tables that a group or workflow loads before their inputs, and so from the last run's rows."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache
from itertools import product
from typing import NamedTuple

from hop_lineage_provider.core.job import Job, JobKind
from hop_lineage_provider.core.lineage import Lineage
from hop_lineage_provider.core.names import NodeKey
from hop_lineage_provider.core.wording import some_of


class Schedule(NamedTuple):
    """A group, whose steps are models, or a workflow, whose steps are actions."""

    #: Such as `the group nightly`.
    name: str
    #: For each job that it runs, the steps that do.
    steps: Mapping[NodeKey, Sequence[str]]
    #: Pairs of a step and the next.
    hops: Iterable[tuple[str, str]]


class EarlyLoad(NamedTuple):
    schedule: str
    job: Job
    inputs: tuple[str, ...]

    @property
    def message(self) -> str:
        return f"is loaded by {self.schedule} before {some_of(self.inputs)}, which it reads"


def early_loads(lineage: Lineage, schedule: Schedule) -> Iterator[EarlyLoad]:
    """An input is late only if every step that fills it comes after the reader. Branches have no order."""
    following: dict[str, list[str]] = {}
    for step, later in schedule.hops:
        following.setdefault(step, []).append(later)
    places = {step: place for place, step in enumerate(following)}
    in_order = all(
        places[step] < places.get(one, len(places)) for step, own in following.items() for one in own
    )

    def is_after(later: str, step: str) -> bool:
        # A group's steps are in order, and a thousand of them must not each be followed to the end.
        if in_order and places.get(later, len(places)) <= places.get(step, len(places)):
            return False
        return later in after(step) and step not in after(later)

    @cache
    def after(step: str) -> set[str]:
        found, pending = set[str](), [step]
        while pending:
            fresh = set(following.get(pending.pop(), ())) - found
            found |= fresh
            pending += fresh
        return found

    for key, own in schedule.steps.items():
        job, late = lineage.jobs[key], []
        for read in job.inputs:
            writers = (one for one in lineage.producers.get(read.key, ()) if _supplies(one, job))
            theirs = [step for one in writers for step in schedule.steps.get(one.key, ())]
            if theirs and all(is_after(b, a) for a, b in product(own, theirs)):
                late.append(read.key.name)
        if late:
            yield EarlyLoad(schedule.name, job, tuple(late))


def _supplies(writer: Job, reader: Job) -> bool:
    """Not an action that only clears the table, nor a job that notes how far the reader came."""
    if writer.origin.kind is JobKind.WORKFLOW_ACTION and not writer.inputs:
        return False
    return not (
        writer.is_pipeline and {one.key for one in writer.inputs} & {one.key for one in reader.outputs}
    )
