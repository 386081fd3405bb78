"""From the loads that went wrong to the stale tables, and to the stages that load them again."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

import networkx

from hop_lineage_provider.core.job import Job, JobKind
from hop_lineage_provider.core.lineage import Lineage
from hop_lineage_provider.core.names import NodeKey
from hop_lineage_provider.core.rerun import Reason, RerunPlan, RerunStep, Runnable, StaleTable
from hop_lineage_provider.core.warning import LineageWarning
from hop_lineage_provider.core.wording import some_of
from hop_lineage_provider.graph.index import index_of, loaded_elsewhere
from hop_lineage_provider.graph.pipelines import file_of, files_running, short_name


def is_load(job: Job) -> bool:
    """A feed's query, and a table that Hop only reads, have nothing to run."""
    if job.identity and job.identity.integration_mode in ("EXTERNAL_READ", "DESIGN_ONLY"):
        return False
    return job.is_pipeline or job.origin.kind is JobKind.MODEL_TABLE


def rerun_plan(
    lineage: Lineage, starts: Mapping[NodeKey, Reason], *, whole_workflows: bool = False
) -> RerunPlan:
    """
    :param starts: Jobs, and tables, which stand for all their writers.
    :param whole_workflows: In place of what cannot be started by itself, plan the workflow that runs it.
    """
    stale, jobs = _stale(lineage, starts)
    loads = [job for job in lineage.jobs.values() if is_load(job)]
    due = [job for job in loads if job.key in jobs]
    runs = {job.key: _runnable(job) for job in loads}
    if whole_workflows:
        runs |= _in_whole_workflows(loads, due, runs)
    members: dict[Runnable, list[Job]] = {}
    for job in due:
        members.setdefault(runs[job.key], []).append(job)
    runs = {key: run for key, run in runs.items() if run in members}
    stages, cycles = _stages(lineage, runs, members)

    def step(run: Runnable) -> RerunStep:
        tables = (one.key.name for job in members[run] for one in job.outputs if one.key in stale)
        callers = [one for job in members[run] for one in job.run_by]
        if run.kind == "workflow":
            inside = {file for job in members[run] for file in _up_to(job, run.file)}
            callers = [one for one in callers if one.file not in inside]
        callers = [one for one in callers if one != (run.file, run.part)]
        return RerunStep(run, list(dict.fromkeys(tables)), list(dict.fromkeys(callers)))

    steps = [[step(run) for run in stage] for stage in stages]
    order = {run: number for number, stage in enumerate(stages) for run in stage}

    def stage_of(key: NodeKey) -> int:
        return max((order[runs[job.key]] for job in lineage.jobs_of(key) if job.key in runs), default=-1)

    warnings = [
        *lineage.warnings,
        *index_of(lineage).doubts_downstream_of(stale),
        *(warning for key in starts for warning in loaded_elsewhere(lineage, key)),
        *map(_cycle_warning, cycles),
        *_writer_warnings(lineage, stale, due, runs),
    ]
    warnings += (_uncalled_warning(run) for run in members if whole_workflows and run.part)
    tables = [StaleTable(key, stale[key]) for key in sorted(stale, key=stage_of)]
    return RerunPlan(tables, steps, list(dict.fromkeys(warnings)) if starts else [])


def _stale(lineage: Lineage, starts: Mapping[NodeKey, Reason]) -> tuple[dict[NodeKey, Reason], set[NodeKey]]:
    """The stale tables, and the jobs that make them so."""
    index = index_of(lineage)
    jobs = {job.key for key in starts for job in lineage.jobs_of(key)}
    stale: dict[NodeKey, Reason] = {}
    for key, reason in starts.items():
        for table in [one.key for one in lineage.jobs[key].outputs] if key in lineage.jobs else [key]:
            stale.setdefault(table, reason)
    pending = list(stale)
    for table in pending:
        for job in index.consumers.get(table, ()):
            jobs.add(job.key)
            for output in index.outputs_from(job, table):
                if output not in stale:
                    stale[output] = "downstream"
                    pending.append(output)
    return stale, jobs


def _runnable(job: Job) -> Runnable:
    file, name = file_of(job) or job.key.name, short_name(job)
    if job.origin.kind is JobKind.WORKFLOW_ACTION:
        return Runnable("action", file, name)
    if job.is_pipeline:
        return Runnable("pipeline", file, name if name != job.origin.name else "")
    return Runnable("model", file)


def _workflows(job: Job) -> list[str]:
    """Nearest first."""
    return list(dict.fromkeys(file for file in files_running(job) if file.lower().endswith(".hwf")))


def _up_to(job: Job, workflow: str) -> list[str]:
    files = list(files_running(job))
    return files[: files.index(workflow) + 1]


def _in_whole_workflows(
    loads: Sequence[Job], due: Sequence[Job], runs: Mapping[NodeKey, Runnable]
) -> dict[NodeKey, Runnable]:
    """Each job that one of the needed workflows runs anyway, with the outermost of them."""
    needed = {file for job in due if runs[job.key].part for file in _starting_workflow(job)}
    found = {job.key: [file for file in _workflows(job) if file in needed] for job in loads}
    return {key: Runnable("workflow", files[-1]) for key, files in found.items() if files}


def _starting_workflow(job: Job) -> list[str]:
    """The nearest one. One of several calls may get its values from further up, so it needs the outermost."""
    return _workflows(job)[:1] if short_name(job) == job.origin.name else _workflows(job)[-1:]


def _stages(
    lineage: Lineage, runs: Mapping[NodeKey, Runnable], members: Mapping[Runnable, Sequence[Job]]
) -> tuple[list[list[Runnable]], list[list[Runnable]]]:
    """The stages, and the cycles. All of a step's tables count, stale or not, since it runs as a whole."""
    graph = _step_graph(lineage, runs)
    due = {job.key: run for run, jobs in members.items() for job in jobs}
    groups = networkx.condensation(graph)
    inner: dict[object, int] = {}
    written: dict[Runnable, set[NodeKey]] = {run: set() for run in members}
    for key, run in runs.items():
        written[run].update(one.key for one in lineage.jobs[key].outputs)
    listed = {run: number for number, run in enumerate(members)}
    stages: list[list[Runnable]] = []
    busy: list[set[NodeKey]] = []
    cycles, free_from = [], dict.fromkeys(groups, 0)
    steps = {one: [node for node in groups.nodes[one]["members"] if node in members] for one in groups}

    def rank(group: int) -> tuple[bool, int]:
        # A load that reads nothing, such as one that empties a table, precedes that table's other writers.
        reads = any(job.inputs for run in steps[group] for job in members[run])
        return reads, min((listed[run] for run in steps[group]), default=-1)

    for group in networkx.lexicographical_topological_sort(groups, rank):
        own, number = steps[group], free_from[group]
        if len(own) > 1:
            inner = inner or _positions(_step_graph(lineage, due))
            own.sort(key=lambda run: (inner[run], listed[run]))
            cycles.append(own)
        for run in own:
            while number < len(stages) and not busy[number].isdisjoint(written[run]):
                number += 1
            if number == len(stages):
                stages.append([])
                busy.append(set())
            stages[number].append(run)
            busy[number] |= written[run]
            number += 1
        for later in groups.successors(group):
            free_from[later] = max(free_from[later], number)
    return [sorted(stage) for stage in stages], cycles


def _step_graph(lineage: Lineage, runs: Mapping[NodeKey, Runnable]) -> "networkx.DiGraph[object]":
    """Tables and steps. Data also passes through a feed's query or a database view, which need not run."""
    graph: networkx.DiGraph[object] = networkx.DiGraph()
    graph.add_nodes_from(runs.values())
    for job in lineage.jobs.values():
        if job.key in runs or not is_load(job) or (job.query and job.query.materialization == "VIEW"):
            node = runs.get(job.key, job.key)
            graph.add_edges_from((one.key, node) for one in job.inputs)
            graph.add_edges_from((one.dataset, node) for one in job.referenced_columns)
            graph.add_edges_from((node, one.key) for one in job.outputs)
    return graph


def _positions(graph: "networkx.DiGraph[object]") -> dict[object, int]:
    """A topological order, in which the nodes of a cycle share a place."""
    groups = networkx.condensation(graph)
    places = {group: place for place, group in enumerate(networkx.topological_sort(groups))}
    return {node: places[group] for node, group in groups.graph["mapping"].items()}


def _cycle_warning(cycle: Sequence[Runnable]) -> LineageWarning:
    message = (
        f"{some_of([str(run) for run in cycle])} read each other's tables. Each is listed once, so an "
        "earlier one may have to run again after a later one."
    )
    return LineageWarning("LOAD_CYCLE", message)


def _uncalled_warning(run: Runnable) -> LineageWarning:
    message = f"{run} needs its caller's values, but no workflow runs it."
    return LineageWarning("NO_CALLER", message, run.file)


def _writer_warnings(
    lineage: Lineage, stale: Iterable[NodeKey], due: Sequence[Job], runs: Mapping[NodeKey, Runnable]
) -> Iterator[LineageWarning]:
    for job in due:
        read = {one.key for one in job.inputs}
        if own := [one.key.name for one in job.outputs if one.key in read]:
            message = (
                f"{_runnable(job)} reads {some_of(own)}, which it also writes. It is listed once; see that "
                "it can run again on the rows that it left."
            )
            yield LineageWarning("READS_OWN_OUTPUT", message, file_of(job), own[0])
    for key in stale:
        loads = [job for job in lineage.jobs_of(key) if is_load(job)]
        writers = {runs.get(job.key) or _runnable(job): job.key in runs for job in loads}
        if len(writers) > 1 and any(writers.values()):
            names = [f"{run}{'' if planned else ' (not listed)'}" for run, planned in writers.items()]
            message = (
                f"{key.name} is written by {some_of(names)}. If one of them empties it, run that one "
                "first, and then all the others."
            )
            yield LineageWarning("SEVERAL_WRITERS", message, table=key.name)
