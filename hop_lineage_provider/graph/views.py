"""Evaluates a question: seed, walk, hide jobs, filter layers."""

import difflib
from collections import deque
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from hop_lineage_provider.core.errors import AmbiguousNameError, SeedNotFoundError
from hop_lineage_provider.core.job import Job
from hop_lineage_provider.core.lineage import Lineage
from hop_lineage_provider.core.names import NodeKey
from hop_lineage_provider.core.question import Direction, FileSeed, Question, Seed
from hop_lineage_provider.core.view import View, ViewEdge, ViewNode
from hop_lineage_provider.core.warning import LineageWarning
from hop_lineage_provider.core.wording import counted
from hop_lineage_provider.graph.identities import in_one_environment, with_twins_joined
from hop_lineage_provider.graph.index import index_of, loaded_elsewhere
from hop_lineage_provider.graph.pipelines import files_named, is_pipeline, jobs_run_by, pipeline_files
from hop_lineage_provider.graph.seeds import FoundSeed, SeedSearch, find_seed, seed_candidates

_TABLE_STEP = 2


class _Part(NamedTuple):
    seed: NodeKey
    nodes: dict[NodeKey, ViewNode]
    edges: list[ViewEdge]


def view_of(lineage: Lineage, question: Question, search: SeedSearch, opened: Collection[str] = ()) -> View:
    """`opened` are ids of nodes from which the walk goes one table step past the depth."""
    jobs: list[Job] = []
    if isinstance(question.seed, FileSeed):
        lineage, jobs = _start_at_file(lineage, question.seed, search)
        read = {one.key for job in jobs for one in job.inputs}
        # One node must be the seed, so it is a job at the far end.
        found = FoundSeed(min(jobs, key=lambda job: sum(one.key in read for one in job.outputs)).key)
    else:
        lineage, found = start_in(lineage, question.seed, search, question.direction)
    part = _walk(lineage, found.key, question, opened, jobs)
    warnings = [*found.warnings, *_shape_warnings(part, question), *lineage.warnings]
    warnings += (warning for node in part.nodes.values() for warning in node.warnings)
    if question.direction is not Direction.UPSTREAM:
        warnings += index_of(lineage).doubts_downstream_of(part.nodes)
    if not question.include_jobs:
        part = _without_jobs(part, lineage)
    walked = part.nodes
    if question.layers:
        filtered = _within_layers(part, question)
        warnings += _layer_warnings(part, filtered)
        part = filtered
    nodes = tuple(part.nodes[key] for key in sorted(part.nodes))
    edges = tuple(sorted(set(part.edges), key=lambda edge: (edge.source, edge.target, edge.via or ())))
    ends = dict.fromkeys(one.key for job in jobs for one in job.outputs or (job,))
    return View(
        question,
        part.seed,
        nodes,
        edges,
        tuple(dict.fromkeys(warnings)),
        search.where,
        starts=tuple(key for key in ends if key in part.nodes),
        layers=index_of(lineage).layers,
        hidden=tuple(node for key, node in walked.items() if key not in part.nodes),
    )


def start_in(
    lineage: Lineage, seed: Seed, search: SeedSearch, direction: Direction
) -> tuple[Lineage, FoundSeed]:
    """The seed and its lineage: only its environment and, downstream, its twin feeds joined."""
    downstream = direction is not Direction.UPSTREAM
    try:
        found = find_seed(lineage, seed, search)
    except AmbiguousNameError:
        if not downstream:
            raise
        # The name of a table fits each of the feeds over it.
        lineage = with_twins_joined(lineage, seed_candidates(lineage, seed))
        found = find_seed(lineage, seed, search)
    if found.job_namespace and len(index_of(lineage).job_namespaces) > 1:
        lineage = in_one_environment(lineage, found.job_namespace)
    return with_twins_joined(lineage, [found.key] if downstream else []), found


def _start_at_file(lineage: Lineage, seed: FileSeed, search: SeedSearch) -> tuple[Lineage, list[Job]]:
    """The jobs that the file runs, and the lineage of their environment."""
    known = pipeline_files(lineage)
    files: list[str] = []
    for name in (seed.name, *seed.others):
        if len(found := files_named(name, known)) > 1:
            raise AmbiguousNameError(f"The workflow or pipeline {name}", found)
        files += found
    if not files:
        near = difflib.get_close_matches(seed.name, known, 5, 0.5)
        hint = "It is not read, runs nothing that reads or writes a dataset, or is part of its caller's job."
        raise SeedNotFoundError(
            f"The {seed}", search.where, hint=f"{hint} Near matches: {', '.join(near)}." if near else hint
        )
    jobs = jobs_run_by(lineage, files)
    namespaces = {job.key.namespace for job in jobs}
    wanted = seed.namespace or search.namespaces.job_namespace(search.project_key or "")
    own = {one for one in namespaces if one == wanted} or set(filter(search.is_own, namespaces)) or namespaces
    if len(own) > 1:
        raise AmbiguousNameError(f"The {seed}", sorted(f"{files[0]}  (in {one})" for one in own))
    lineage = in_one_environment(lineage, *own)
    return lineage, [job for job in jobs if job.key.namespace in own]


def _walk(
    lineage: Lineage, seed: NodeKey, question: Question, opened: Collection[str], jobs: Sequence[Job] = ()
) -> _Part:
    """:param jobs: To start from instead of the seed. All that they read and write is shown."""
    index = index_of(lineage)
    starts = [job.key for job in jobs] or [seed]
    upstream, downstream = (
        _reach(lineage, starts, side, question.depth, opened)
        if question.direction in (side, Direction.BOTH)
        else {}
        for side in (Direction.UPSTREAM, Direction.DOWNSTREAM)
    )
    kept = {*upstream, *downstream, *(one.key for job in jobs for one in (*job.inputs, *job.outputs))}
    nodes = {
        key: ViewNode(
            key,
            lineage.layer_of(key),
            lineage.job_of(key),
            lineage.datasets.get(key),
            cut_upstream=len(upstream.get(key, set()) - kept),
            cut_downstream=len(downstream.get(key, set()) - kept),
            warnings=_own_warnings(lineage, key, looking_upstream=key in upstream),
            other_writers=lineage.jobs_of(key)[1:],
        )
        for key in sorted(kept)
    }
    # Edges are gathered at the jobs, whose neighbours are few; a busy table has thousands.
    edges = [
        ViewEdge(one, key) for key in nodes if key.kind == "job" for one in index.before(key) if one in kept
    ]
    edges += [
        ViewEdge(key, one) for key in nodes if key.kind == "job" for one in index.after(key) if one in kept
    ]
    return _Part(seed, nodes, edges)


def _reach(
    lineage: Lineage, starts: Sequence[NodeKey], side: Direction, depth: int, opened: Collection[str]
) -> dict[NodeKey, set[NodeKey]]:
    """The nodes within the depth, each with those that come next.

    A pipeline with several outputs is left only by the tables that have to do with the one it was entered by.
    """
    index = index_of(lineage)
    upstream = side is Direction.UPSTREAM
    neighbours = index.before if upstream else index.after
    through = index.inputs_for if upstream else index.outputs_from
    reached: dict[NodeKey, set[NodeKey]] = {}
    most_left: dict[tuple[NodeKey, NodeKey | None], int] = {}
    pending: deque[tuple[NodeKey, NodeKey | None, int]] = deque((key, None, depth) for key in starts)
    while pending:
        key, entry, left = pending.popleft()
        left = max(left, _TABLE_STEP) if opened and key.id in opened else left
        job = lineage.jobs.get(key)
        entry = entry if job and len(job.outputs) > 1 and is_pipeline(job) else None
        if most_left.get((key, entry), -1) < left:
            most_left[key, entry] = left
            further = through(job, entry) if job and entry else neighbours(key)
            reached.setdefault(key, set()).update(further)
            pending += ((one, key, left - 1) for one in (further if left else ()))
    return reached


def _own_warnings(lineage: Lineage, key: NodeKey, *, looking_upstream: bool) -> tuple[LineageWarning, ...]:
    if key.kind == "job":
        return lineage.jobs[key].warnings
    return loaded_elsewhere(lineage, key) if looking_upstream else ()


def _shape_warnings(part: _Part, question: Question) -> Iterator[LineageWarning]:
    cut = sum(bool(node.cut_upstream or node.cut_downstream) for node in part.nodes.values())
    if cut:
        message = (
            f"The lineage of {part.seed.name} goes on past depth {question.depth} at {counted(cut, 'node')}."
        )
        yield LineageWarning("DEPTH_CLIPPED", f"{message} Depth counts jobs too, so one table step is 2.")
    if not cut and sum(key.kind == "dataset" for key in part.nodes) <= (part.seed.kind == "dataset"):
        side = "connected to" if question.direction is Direction.BOTH else f"{question.direction.lower()} of"
        yield LineageWarning("SEED_ISOLATED", f"No table is {side} {part.seed.name}.")


def _without_jobs(part: _Part, lineage: Lineage) -> _Part:
    """A job becomes edges from its inputs to its outputs, which also take over its warnings and cuts.

    A seed job gives way to its output. With several or none, no table can stand for it, and it stays.
    So does a pipeline that writes nothing.
    """
    inputs, outputs = _ends(part.edges)
    nodes = {key: node for key, node in part.nodes.items() if key.kind == "dataset"}
    edges: list[ViewEdge] = []
    seed = part.seed
    if seed.kind == "job" and len(written := lineage.jobs[seed].outputs) == 1:
        # Walking upstream from a job never meets its output.
        seed = written[0].key
        outputs[part.seed] = [seed]
        first, *others = lineage.jobs_of(seed)
        table = ViewNode(
            seed, lineage.layer_of(seed), first, lineage.datasets[seed], other_writers=(*others,)
        )
        nodes.setdefault(seed, table)
    elif seed.kind == "job":
        nodes[seed] = part.nodes[seed]
        edges += (edge for edge in part.edges if seed in (edge.source, edge.target))
    for key, job in part.nodes.items():
        if key in nodes:
            continue
        reads, writes = inputs.get(key, []), outputs.get(key, [])
        own = lineage.jobs[key]
        if is_pipeline(own) and not own.outputs:
            nodes[key] = job
            edges += (ViewEdge(read, key) for read in reads)
        for read in reads:
            fed = index_of(lineage).outputs_from(own, read)
            edges += (ViewEdge(read, write, key) for write in writes if read != write and write in fed)
        for write in writes:
            node = nodes[write]
            nodes[write] = replace(
                node, cut_upstream=node.cut_upstream + job.cut_upstream, warnings=node.warnings + job.warnings
            )
        for read in reads:
            nodes[read] = replace(nodes[read], cut_downstream=nodes[read].cut_downstream + job.cut_downstream)
    return _Part(seed, nodes, edges)


def _within_layers(part: _Part, question: Question) -> _Part:
    """The seed always stays, and a path through dropped nodes becomes one bridging edge."""
    nodes = {
        key: node for key, node in part.nodes.items() if node.layer in question.layers or key == part.seed
    }
    edges = [edge for edge in part.edges if edge.source in nodes and edge.target in nodes]
    joined = {(edge.source, edge.target) for edge in edges}
    _, targets = _ends(part.edges)
    for start in nodes:
        pending = [key for key in targets.get(start, ()) if key not in nodes]
        seen = set(pending)
        while pending:
            for key in targets.get(pending.pop(), ()):
                if key not in nodes and key not in seen:
                    pending.append(key)
                elif key in nodes and key not in seen and key != start and (start, key) not in joined:
                    edges.append(ViewEdge(start, key, bridged=True))
                seen.add(key)
    return _Part(part.seed, nodes, edges)


def _layer_warnings(before: _Part, after: _Part) -> Iterator[LineageWarning]:
    if dropped := len(before.nodes) - len(after.nodes):
        yield LineageWarning("LAYER_DROPPED", f"The layer filter hides {counted(dropped, 'node')}.")
    if any(node.job and node.job.foreign for node in before.nodes.values()):
        yield LineageWarning(
            "LAYER_INFERRED", "Jobs that are not Hop's, and what they write, count as SOURCE."
        )


def _ends(edges: Iterable[ViewEdge]) -> tuple[dict[NodeKey, list[NodeKey]], dict[NodeKey, list[NodeKey]]]:
    """For each node, its sources and its targets."""
    sources: dict[NodeKey, list[NodeKey]] = {}
    targets: dict[NodeKey, list[NodeKey]] = {}
    for edge in edges:
        sources.setdefault(edge.target, []).append(edge.source)
        targets.setdefault(edge.source, []).append(edge.target)
    return sources, targets


def critical_path(view: View) -> tuple[NodeKey, ...]:
    """The nodes of the upstream chain with the most load time, from its first timed load to the seed.

    It is empty when the view shows no time upstream. An edge that closes a cycle is not followed.
    """
    if view.question.direction is Direction.DOWNSTREAM:
        return ()
    times = _own_times(view)
    feeders: dict[NodeKey, list[NodeKey]] = {}
    for edge in sorted(view.edges, key=lambda edge: edge[:2]):
        feeders.setdefault(edge.target, []).append(edge.source)

    ready_after: dict[NodeKey, int] = {}
    slowest_feeder: dict[NodeKey, NodeKey] = {}
    entered = {view.seed}
    stack = [(view.seed, iter(feeders.get(view.seed, ())))]
    while stack:
        node, unvisited = stack[-1]
        if feeder := next((key for key in unvisited if key not in entered), None):
            entered.add(feeder)
            stack.append((feeder, iter(feeders.get(feeder, ()))))
            continue
        stack.pop()
        wait = 0
        for key in feeders.get(node, ()):
            if ready_after.get(key, 0) > wait:
                wait, slowest_feeder[node] = ready_after[key], key
        ready_after[node] = wait + times.get(node, 0)

    path = [view.seed] if ready_after[view.seed] else []
    while path and path[-1] in slowest_feeder:
        path.append(slowest_feeder[path[-1]])
    return tuple(reversed(path))


def _own_times(view: View) -> dict[NodeKey, int]:
    """A job and its dataset show the same time. It counts on the job, unless that is not in the view."""
    shown = {node.key for node in view.nodes}
    return {
        node.key: node.load.last_ms
        for node in view.nodes
        if node.load and node.load.last_ms
        if node.key.kind == "job" or not any(job.key in shown for job in node.jobs)
    }
