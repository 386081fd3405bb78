"""Derives the models of a large project in two processes, each a half, and puts the halves together."""

import math
import multiprocessing
import os
import re
import sys
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from hop_lineage_provider.core.collecting import age_live_objects
from hop_lineage_provider.core.names import Namespaces
from hop_lineage_provider.core.progress import listening
from hop_lineage_provider.core.redaction import is_masked
from hop_lineage_provider.hop.models.files import AnyModelFile, ModelFiles, Selection
from hop_lineage_provider.lineage.derive import derive
from hop_lineage_provider.lineage.derived import Basis, Derived, PackedJobs, fact, packed
from hop_lineage_provider.lineage.facts import basis_of
from hop_lineage_provider.lineage.update import joined
from hop_lineage_provider.workspace.edits import Records

#: Below this, a second process costs more than it saves.
MIN_TABLES = 1_500
#: The same if one of the two would have more than this share of the work.
_MOST_WORK = 0.8
#: Work is counted in letters of SQL. A pipeline is about so many.
_PIPELINE_LETTERS = 2_000
#: How much worse work that is done twice is than work that is shared unevenly.
_TOGETHERNESS = 10
_WORD = re.compile(r"[\w-]+")


class _Half(NamedTuple):
    """What the other process sends back."""

    jobs: PackedJobs
    derived: Derived
    basis: Basis
    records: Records
    #: What it began to watch, by name and kinds.
    watched: list[tuple[str, tuple[str, ...], dict[str, Any]]]


def derive_in_halves(
    models: ModelFiles, selection: Selection, namespaces: Namespaces
) -> tuple[Derived, Basis] | None:
    """The same as `derive` gives. None where one process must do it all."""
    project = models.project
    tables = sum(len(file.model.tables) for file in selection.files)
    if tables < MIN_TABLES or selection.errors or not isinstance(project.home, Path) or not _may_fork():
        return None
    if (split := _split(models, selection)) is None:
        return None
    theirs, ours = split
    # A collection writes to each object that it looks at, and each process would then need its own copy.
    age_live_objects()
    with _in_child(lambda: _packed_half(models, selection, namespaces, theirs)) as received:
        own = _half(models, selection, namespaces, ours)
        content = received() if own else b""
    if not (own and content):
        return None
    other = msgspec.msgpack.decode(content, type=_Half)
    del content
    project.records.update(other.records)
    for name, kinds, stamps in other.watched if project.context.watch else ():
        assert project.context.watch
        project.context.watch.take_over((project.as_named(name), kinds), stamps)
    derived = replace(other.derived, jobs=other.jobs.whole())
    # Only the process that masks a secret can tell it from another.
    pairs = zip(derived.owners, derived.jobs, strict=True)
    masked = [fact("runs", unit) for unit, job in pairs if job.query and is_masked(job.query.text)]
    return joined(models, namespaces, own, (derived, other.basis), masked)


def _may_fork() -> bool:
    """Another thread may hold a lock that the child needs, and Python forbids a daemon to have children."""
    return (
        sys.platform == "linux"
        and len(os.sched_getaffinity(0)) > 1
        and threading.active_count() == 1
        and not multiprocessing.current_process().daemon
    )


def _split(models: ModelFiles, selection: Selection) -> tuple[set[str], set[str]] | None:
    """The other process's units and ours. None if one would do nearly all the work anyway.

    Each also derives the tables that its own are made from, so a model goes where most of those are.
    """
    project, pipelines = models.project, selection.pipelines.chosen
    texts = {project.relative(file.path): _text_of(file) for file in selection.files}
    owners = {
        name.lower(): unit
        for unit, file in zip(texts, selection.files, strict=True)
        for name in (file.path.stem, *(table.name for table in file.model.tables))
    }
    needs = {
        unit: {owners[word] for word in owners.keys() & _WORD.findall(text)} for unit, text in texts.items()
    }
    units, reached = (set[str](), set[str]()), (set[str](), set[str]())
    work = [0, len(pipelines) * _PIPELINE_LETTERS]
    alone = sum(work) + sum(map(len, texts.values()))
    for unit in reversed(texts):
        if (side := next((side for side in (0, 1) if unit in reached[side]), None)) is None:
            further = [_behind(unit, needs, known) for known in reached]
            more = [sum(len(texts[one]) for one in some) for some in further]
            side = min((0, 1), key=lambda side: work[side] + _TOGETHERNESS * more[side])
            reached[side].update(further[side])
            work[side] += more[side]
        units[side].add(unit)
    if max(work) > _MOST_WORK * alone:
        return None
    sources = project.file_names(".hsm")
    # A model's jobs name the workflows that run them.
    workflows = (name for name in pipelines if name.lower().endswith(".hwf"))
    return units[0].union(sources[::2], workflows), units[1].union(sources[1::2], pipelines)


def _text_of(file: AnyModelFile) -> str:
    """Its names, paths and SQL, from which to guess what it reads and how long it takes."""
    values = (value for part in (file.model, *file.model.tables) for value in vars(part).values())
    return " ".join(value for value in values if isinstance(value, str)).lower()


def _behind(unit: str, needs: Mapping[str, set[str]], known: set[str]) -> set[str]:
    found, pending = {unit}, [unit]
    for one in pending:
        pending += (further := needs[one] - known - found)
        found |= further
    return found


def _half(
    models: ModelFiles, selection: Selection, namespaces: Namespaces, units: set[str]
) -> tuple[Derived, Basis] | None:
    chosen = tuple(name for name in selection.pipelines.chosen if name in units)
    part = selection._replace(pipelines=selection.pipelines._replace(chosen=chosen))
    derivation = derive(models, part, namespaces, only=units)
    basis = basis_of(derivation) if derivation.is_repeatable else None
    return (derivation.derived(), basis) if basis else None


def _packed_half(models: ModelFiles, selection: Selection, namespaces: Namespaces, units: set[str]) -> bytes:
    project, watch = models.project, models.project.context.watch
    inherited = set(watch or ())
    half = _half(models, selection, namespaces, units)
    if half is None or project.has_secret_path:
        return b""
    new = (one for one in watch or () if one not in inherited)
    watched = [(project.relative(path), kinds, watch.stamps((path, kinds))) for path, kinds in new if watch]
    return packed(
        _Half(PackedJobs.of(half[0].jobs), replace(half[0], jobs=[]), half[1], project.records, watched)
    )


@contextmanager
def _in_child(work: Callable[[], bytes]) -> Iterator[Callable[[], bytes]]:
    """Gives a function that waits for the result. That is empty if anything went wrong."""
    context = multiprocessing.get_context("fork")
    receiving, sending = context.Pipe(duplex=False)

    def run() -> None:
        receiving.close()
        # The parent meets the same trouble when it does the work itself, and says so.
        with suppress(BaseException), listening(lambda *_: None, math.inf):
            sending.send_bytes(work())

    def received() -> bytes:
        with suppress(EOFError, OSError):
            return receiving.recv_bytes()
        return b""

    child = context.Process(target=run)
    with receiving:
        with sending, suppress(OSError):
            child.start()
        try:
            yield received
        finally:
            if child.pid:
                child.kill()
                child.join()
