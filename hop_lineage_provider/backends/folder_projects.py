"""Which files of a shared export folder bear on one project."""

import re
from collections import Counter
from collections.abc import Collection, Iterable

from hop_lineage_provider.core.dataset import Dataset
from hop_lineage_provider.events.sightings import Sighting

_PROJECT_KEY = re.compile(rb'"projectKey"\s*:\s*"([^"\\]+)"')
_JOB_FILE = re.compile(r"(?:dv|bv|dm|source)_.+_.+\.json")


def project_of(sighting: Sighting) -> str | None:
    return sighting.job.identity.project_key if sighting.job.identity else None


def project_in(damaged: bytes) -> str | None:
    """The project that what is left of an event file names, if it names just one."""
    keys = set(_PROJECT_KEY.findall(damaged))
    return keys.pop().decode(errors="replace") if len(keys) == 1 else None


def unrelated_projects(sightings: Iterable[Sighting], own: Collection[str]) -> set[str]:
    """All the others, but for those that load a table which `own` read, or the reverse, however indirectly.

    A project that loads a table of the same name as they do is a copy or a namesake, and stays out.
    """
    writes: dict[str, set[tuple[object, ...]]] = {}
    reads: dict[str, set[tuple[object, ...]]] = {}
    for one in sightings:
        if project := project_of(one):
            writes.setdefault(project, set()).update(map(_table, one.job.outputs))
            reads.setdefault(project, set()).update(map(_table, one.job.inputs))
    related = writes.keys() & own
    while True:
        written, read = ({one for project in related for one in side[project]} for side in (writes, reads))
        names = {table[0] for table in written}
        more = {
            project
            for project in writes.keys() - related
            if (writes[project] & read or reads[project] & written)
            and names.isdisjoint(table[0] for table in writes[project])
        }
        if not more:
            return writes.keys() - related
        related |= more


def cannot_be_ours(name: str, sightings: Iterable[Sighting]) -> bool:
    """A damaged file of some job, while every export among these events has all its files."""
    if not _JOB_FILE.fullmatch(name):
        return False
    present = Counter(batch for _, batch in {(one.job.key, one.batch) for one in sightings if one.batch})
    return bool(present) and all(batch.size == count for batch, count in present.items())


def _table(dataset: Dataset) -> tuple[object, ...]:
    """Two projects' connections may have one name and lead to different servers."""
    return dataset.key, dataset.location and dataset.location.uri
