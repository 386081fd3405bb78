"""The part of an earlier lineage that today's should be compared with."""

from hop_lineage_provider.api.settings import Settings
from hop_lineage_provider.core.errors import AmbiguousNameError
from hop_lineage_provider.core.job import Job
from hop_lineage_provider.core.lineage import Lineage


def own_part(baseline: Lineage, current: Lineage, settings: Settings) -> Lineage:
    """A shared target also holds other projects, environments and groups, which did not go away."""
    jobs = _in_one_environment(list(baseline.jobs.values()), current)
    groups = {job.identity.resource_group for job in jobs if job.identity}
    # A group of another name is this one renamed if it had the same jobs.
    if settings.group and (settings.group in groups or not _shares_jobs(jobs, current)):
        jobs = [
            job
            for job in jobs
            if job.identity is None or job.identity.resource_group in (settings.group, None)
        ]
    if settings.models:
        files = {job.identity.model_filename for job in current.jobs.values() if job.identity}
        jobs = [job for job in jobs if job.identity and job.identity.model_filename in files]
    return baseline if len(jobs) == len(baseline.jobs) else Lineage(jobs, baseline.warnings)


def _in_one_environment(jobs: list[Job], current: Lineage) -> list[Job]:
    namespaces = {key.namespace for key in current.jobs}
    if same := [job for job in jobs if job.key.namespace in namespaces]:
        return same
    names = {key.name for key in current.jobs}
    candidates = sorted({job.key.namespace for job in jobs if job.key.name in names})
    if len(candidates) > 1:
        raise AmbiguousNameError("The baseline's job namespace", candidates)
    return [job for job in jobs if job.key.namespace in candidates] if candidates else jobs


def _shares_jobs(jobs: list[Job], current: Lineage) -> bool:
    names = {key.name for key in current.jobs if not key.name.startswith("source/")}
    return any(job.key.name in names for job in jobs)
