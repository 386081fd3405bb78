"""Makes one node of a table that goes by several names."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

from hop_lineage_provider.core.dataset import Dataset
from hop_lineage_provider.core.job import Alias, ColumnRef, Job
from hop_lineage_provider.core.lineage import Lineage
from hop_lineage_provider.core.names import NodeKey
from hop_lineage_provider.graph.index import index_of

_POINTERS = frozenset({"DIMENSION_ALIAS", "LINKED_TABLE", "TABLE_REFERENCE"})


def with_names_joined(lineage: Lineage) -> Lineage:
    """Every backend's lineage passes through here. One with nothing to join is returned as it is."""
    jobs = _without_pointer_jobs(lineage)
    primary = _primary_names(lineage, {output.key for job in jobs for output in job.outputs})
    if not primary and len(jobs) == len(lineage.jobs):
        return lineage
    renamed = [_renamed(job, primary) for job in jobs]
    named = {dataset.key for job in lineage.jobs.values() for dataset in (*job.inputs, *job.outputs)}
    loose = (_renamed_dataset(one, primary) for key, one in lineage.datasets.items() if key not in named)
    return Lineage(renamed, lineage.warnings, loose)


def with_twins_joined(lineage: Lineage, names: Iterable[NodeKey]) -> Lineage:
    """Several feeds may be one physical table. A change to it reaches the readers of them all."""
    named = index_of(lineage).datasets_named
    primary: dict[NodeKey, NodeKey] = {}
    for key in (key for key in names if key in lineage.datasets and key not in lineage.producers):
        for link in () if key in primary else lineage.datasets[key].symlinks:
            twins = (twin for known_as, twin in named(link.name) if known_as == link and twin != key)
            primary.update((twin, key) for twin in twins if twin not in lineage.producers)
    if not primary:
        return lineage
    spellings: dict[ColumnRef, str] = {}
    for key in (*primary.values(), *primary):
        for column in lineage.datasets[key].columns:
            spellings.setdefault(ColumnRef(primary.get(key, key), column.name.lower()), column.name)
    jobs = (_renamed(_respelled(job, primary, spellings), primary) for job in lineage.jobs.values())
    own = (lineage.datasets[key] for key in primary.values())
    return Lineage(jobs, lineage.warnings, own)


def in_one_environment(lineage: Lineage, job_namespace: str) -> Lineage:
    """Without the copies of this namespace's jobs that other environments exported to the same place."""
    own = {key.name: job for key, job in lineage.jobs.items() if key.namespace == job_namespace}

    def is_twin(job: Job) -> bool:
        mine = own.get(job.key.name) if job.key.namespace != job_namespace else None
        return bool(mine and not (mine.foreign or job.foreign) and job.project_key == mine.project_key)

    kept = [job for job in lineage.jobs.values() if not is_twin(job)]
    return lineage if len(kept) == len(lineage.jobs) else Lineage(kept, lineage.warnings)


def _without_pointer_jobs(lineage: Lineage) -> list[Job]:
    """Hop's own export has a job for each alias. Here it becomes another name of the real table's job."""
    real = {
        key: job
        for key, job in lineage.jobs.items()
        if not (job.identity and job.identity.table_type in _POINTERS)
    }
    if len(real) == len(lineage.jobs):
        return list(real.values())
    by_table = {
        (job.key.namespace, job.identity.layer, job.identity.physical_table_name): job.key
        for job in real.values()
        if job.identity
    }
    for job in lineage.jobs.values():
        if job.key in real or job.identity is None:
            continue
        pointer = job.identity
        target = by_table.get((job.key.namespace, pointer.layer, pointer.physical_table_name))
        if target is None:
            real[job.key] = job
        else:
            alias = Alias(pointer.layer, pointer.model_name, pointer.logical_name)
            real[target] = replace(real[target], aliases=(*real[target].aliases, alias))
    return list(real.values())


def _primary_names(lineage: Lineage, written: set[NodeKey]) -> dict[NodeKey, NodeKey]:
    """For datasets that `symlinks` tie together, the name to keep: a written one, else one linked to."""
    links = [
        (key, link)
        for key, one in lineage.datasets.items()
        for link in one.symlinks
        if link in lineage.datasets
    ]
    if not links:
        return {}
    import networkx

    targets = {link for _, link in links}
    primary: dict[NodeKey, NodeKey] = {}
    linked: networkx.Graph[NodeKey] = networkx.Graph(links)
    for group in networkx.connected_components(linked):
        chosen = min(group, key=lambda key: (key not in written, key not in targets, key))
        primary.update(dict.fromkeys(group - {chosen}, chosen))
    return primary


def _respelled(job: Job, primary: Mapping[NodeKey, NodeKey], spellings: Mapping[ColumnRef, str]) -> Job:
    """Two feeds may write the same column of their table in different letter case."""
    if not any(dataset.key in primary for dataset in job.inputs):
        return job

    def spelled(table: NodeKey, name: str) -> str:
        return spellings.get(ColumnRef(primary[table], name.lower()), name) if table in primary else name

    def ref(column: ColumnRef) -> ColumnRef:
        return ColumnRef(column.dataset, spelled(*column))

    return replace(
        job,
        inputs=tuple(
            replace(one, columns=tuple(c._replace(name=spelled(one.key, c.name)) for c in one.columns))
            for one in job.inputs
        ),
        column_edges=tuple(edge._replace(source=ref(edge.source)) for edge in job.column_edges),
        referenced_columns=tuple(map(ref, job.referenced_columns)),
    )


def _renamed(job: Job, primary: Mapping[NodeKey, NodeKey]) -> Job:
    keys = (
        *(one.key for one in (*job.inputs, *job.outputs)),
        *(one.dataset for one in job.referenced_columns),
    )
    if not any(key in primary for key in keys):
        return job
    edges = (edge.renamed(primary) for edge in job.column_edges)
    referenced = (ColumnRef(primary.get(key, key), column) for key, column in job.referenced_columns)
    return replace(
        job,
        inputs=tuple(_renamed_dataset(dataset, primary) for dataset in job.inputs),
        outputs=tuple(_renamed_dataset(dataset, primary) for dataset in job.outputs),
        column_edges=tuple(edges),
        referenced_columns=tuple(dict.fromkeys(referenced)),
    )


def _renamed_dataset(dataset: Dataset, primary: Mapping[NodeKey, NodeKey]) -> Dataset:
    key = primary.get(dataset.key)
    if key is None:
        return dataset
    return replace(
        dataset, key=key, symlinks=tuple(name for name in (dataset.key, *dataset.symlinks) if name != key)
    )
