"""After some model files were edited, derives only what that can change. A server does this on each edit.

The edited models and those that use them are derived anew, on top of the earlier columns of the rest. If
that changes something which further models use, they join in. Whatever is unusual is left to a full
derivation. A property test holds the two to the same result.
"""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace

from hop_lineage_provider.core.job import Job
from hop_lineage_provider.core.lineage import Lineage
from hop_lineage_provider.core.names import Layer, Namespaces, NodeKey, bare_name, job_name
from hop_lineage_provider.hop.model_files import ModelFiles, Selection
from hop_lineage_provider.lineage.derive import Derivation, Part, derive, derive_part, model_names
from hop_lineage_provider.lineage.warehouse import Warehouse

_MAX_ROUNDS = 3
#: These tie together tables that need not read one another.
_ENTANGLING = frozenset(
    {"DUPLICATE_JOB", "DUPLICATE_TABLE", "MODEL_NOT_READ", "NAME_CLASH", "RECORD_NOT_READ"}
)


def rederive(
    earlier: Derivation,
    edited: Collection[str],
    models: ModelFiles,
    selection: Selection,
    namespaces: Namespaces,
) -> Derivation:
    """`edited` are the paths of files whose content changed. Nothing else may have."""
    names = model_names(models, selection)
    changed = {models.project.portable(path) for path in edited}
    renamed = names != earlier.model_names or len({job_name(*name, "") for name in names.values()}) < len(
        names
    )
    if renamed or any(file not in names and not _is_source_model(file) for file in changed):
        return derive(models, selection, namespaces)
    before = _Earlier(earlier)
    stale = before.models_among(changed | before.users_of(changed))
    for _ in range(_MAX_ROUNDS):
        warehouse = Warehouse(models, selection, namespaces, before.settled(stale))
        part = derive_part(
            warehouse, [file for file, path in zip(selection.files, names, strict=True) if path in stale]
        )
        own = (warning for job in (*before.jobs_in(stale), *part.jobs) for warning in job.warnings)
        if any(
            warning.code in _ENTANGLING for warning in (*own, *earlier.lineage.warnings, *warehouse.warnings)
        ):
            break
        touched = before.models_among(before.touched_by(part, stale))
        if touched <= stale:
            return Derivation(before.spliced(part, stale), earlier.uses | warehouse.uses(), names)
        stale |= touched
    return derive(models, selection, namespaces)


class _Earlier:
    def __init__(self, derivation: Derivation) -> None:
        self._lineage, uses, self._names, _ = derivation
        self._by_file = _by_file(self._lineage.jobs.values())
        self._users: dict[str, set[str]] = {}
        for user, used in uses:
            self._users.setdefault(used, set()).add(user)

    def users_of(self, files: Iterable[str]) -> set[str]:
        return {user for file in files for user in self._users.get(file, ())}

    def models_among(self, files: set[str]) -> set[str]:
        """A source model is derived with the models that read its feeds, so those stand for it."""
        while more := self.users_of(filter(_is_source_model, files)) - files:
            files = files | more
        return files & self._names.keys()

    def jobs_in(self, files: Iterable[str]) -> list[Job]:
        return [job for file in files for job in self._by_file.get(file, ())]

    def settled(self, stale: Collection[str]) -> dict[NodeKey, Job]:
        """The jobs whose tables need no deriving when another table reads them."""
        return {
            job.outputs[0].key: job for job in self.jobs_in(self._names.keys() - stale) if not job.warnings
        }

    def touched_by(self, part: Part, stale: Collection[str]) -> set[str]:
        """The files with a job that might come out differently, given the new part."""
        old, known = self.jobs_in(stale), self._lineage
        new = [job for job in part.jobs if not _is_source_model(_file(job))]
        read = {dataset.key: dataset for job in part.jobs for dataset in (*job.inputs, *job.outputs)}
        # A table that no model defines has the columns that its readers mention, which ties them together.
        keys = {key for key, dataset in read.items() if known.datasets.get(key, dataset) != dataset}
        keys |= {one.key for job in old for one in job.inputs} - read.keys() - self.settled(stale).keys()
        names = {name for entry in set(map(_entry, old)) ^ set(map(_entry, new)) for name in entry[0]}
        altered = {_file(job) for job in new if _result(job) != _result(known.jobs.get(job.key))}
        rest = (job for job in known.jobs.values() if (keys or names) and _file(job) not in stale)
        return self.users_of(altered) | {_file(job) for job in rest if self._involves(job, keys, names)}

    def spliced(self, part: Part, stale: Collection[str]) -> Lineage:
        fresh = _by_file(part.jobs)
        redone = {self._names[file] for file in stale}
        jobs = []
        for file in self._names:
            for job in (fresh if file in stale else self._by_file).get(file, ()):
                was = self._lineage.jobs.get(job.key, job).aliases
                given = job.aliases if file in stale else part.aliases.get(job.outputs[0].key, ())
                aliases = tuple(sorted((*given, *(alias for alias in was if alias[:2] not in redone))))
                jobs.append(job if aliases == job.aliases else replace(job, aliases=aliases))
        everything = (*self._lineage.jobs.values(), *part.jobs)
        feeds = {job.outputs[0].key: job for job in everything if _is_source_model(_file(job))}
        return Lineage(
            (*jobs, *sorted(_still_read(feeds, jobs), key=lambda job: job.key)), self._lineage.warnings
        )

    def _involves(self, job: Job, keys: set[NodeKey], names: set[str]) -> bool:
        datasets = (*job.inputs, *job.outputs)
        uses_a_key = not keys.isdisjoint(dataset.key for dataset in datasets)
        if uses_a_key or not names:
            return uses_a_key
        writers = (writer for dataset in datasets for writer in self._lineage.producers.get(dataset.key, ()))
        sought = (
            *(name for writer in writers for name in _entry(writer)[0]),
            *(text for one in datasets for text in (one.key.name, one.location and one.location.table_name)),
            *(warning.missing for warning in job.warnings),
        )
        return any(bare_name(name) in names for name in sought if name)


def _still_read(feeds: dict[NodeKey, Job], readers: list[Job]) -> Iterator[Job]:
    pending = list(readers)
    while pending:
        found = [feeds.pop(dataset.key) for dataset in pending.pop().inputs if dataset.key in feeds]
        pending += found
        yield from found


def _by_file(jobs: Iterable[Job]) -> dict[str, list[Job]]:
    found: dict[str, list[Job]] = {}
    for job in jobs:
        found.setdefault(_file(job), []).append(job)
    return found


def _file(job: Job) -> str:
    return (job.identity and job.identity.model_filename) or ""


def _is_source_model(file: str) -> bool:
    return file[-4:].lower() == ".hsm"


def _entry(job: Job) -> tuple[tuple[str, ...], object]:
    """The names by which others may find the job's table, and where it is."""
    output = job.outputs[0]
    logical = job.identity.logical_name if job.identity and job.identity.layer is not Layer.SOURCE else ""
    return (bare_name(logical), bare_name(output.key.name)), (job.key, output.key, output.location)


def _result(job: Job | None) -> object:
    return job and (job.outputs, job.warnings)
