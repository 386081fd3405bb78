"""The gate: does every view's seed resolve?"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from hop_lineage_provider.api.views import NOT_EXPORTED, evaluate_view, explaining_absence
from hop_lineage_provider.backends.protocol import Source
from hop_lineage_provider.core.errors import (
    BrokenFilesError,
    FileError,
    GateError,
    InputError,
    SeedNotFoundError,
)
from hop_lineage_provider.core.names import NodeKey
from hop_lineage_provider.core.question import Question
from hop_lineage_provider.core.warning import LineageWarning, refuse_warnings
from hop_lineage_provider.graph.seeds import find_seed
from hop_lineage_provider.workspace.sources import fetch_seed, source_for
from hop_lineage_provider.workspace.workspace import Workspace


@dataclass(frozen=True)
class SeedCheck:
    view: str
    source: str
    seed: NodeKey | None = None
    error: SeedNotFoundError | None = None
    warnings: tuple[LineageWarning, ...] = ()
    #: The view's file, if its seed is missing.
    file: str | None = None

    def lines(self) -> list[str]:
        """For people: what is missing, and what to do about it."""
        if self.error is None:
            return []
        near = [key.id for key in self.error.near_matches]
        remedy = (
            "Run the export, then check again."
            if NOT_EXPORTED in self.error.hint
            else "Restore the table, or open the view in Hop and choose its new seed."
        )
        return [
            f"{self.error.code}: View {self.view}: {self.error.sought} is not in {self.error.where}.",
            *filter(None, [self.error.hint]),
            f"View file: {self.file}",
            *([f"Near matches: {', '.join(near)}"] if near else []),
            f"Remedy: {remedy}",
        ]

    def to_json(self) -> dict[str, Any]:
        found = {
            "view": self.view,
            "ok": self.error is None,
            "source": self.source,
            "seed": self.seed and self.seed.id,
        }
        if self.error is None:
            return found
        near = [key.id for key in self.error.near_matches]
        return {**found, "code": self.error.code, "message": self.error.message, "nearMatches": near}


@dataclass(frozen=True)
class CheckResult:
    checks: tuple[SeedCheck, ...]

    @property
    def missing(self) -> list[SeedCheck]:
        return [check for check in self.checks if check.error]

    @property
    def warnings(self) -> tuple[LineageWarning, ...]:
        return tuple(dict.fromkeys(warning for check in self.checks for warning in check.warnings))

    def error(self) -> GateError | None:
        """One error that names every view whose seed is missing."""
        lines = [f"View {check.view}: {check.error.message}" for check in self.checks if check.error]
        return GateError("SEED_NOT_FOUND", "\n  ".join(lines)) if lines else None

    def to_json(self) -> dict[str, Any]:
        return {
            "ok": not self.missing,
            "views": [check.to_json() for check in self.checks],
            "warnings": [warning.to_json() for warning in self.warnings],
        }


def check_seeds(
    workspace: Workspace, views: Sequence[str] = (), source: str | None = None, *, strict: bool = False
) -> CheckResult:
    """Checks that each view's seed exists. A backend that fails raises its own error, not SEED_NOT_FOUND.

    :param views: Names or paths of saved views. Default: all of the project; none is an error.
    :param strict: Also fail if the lineage of any view may be incomplete.
    """
    names = list(views or workspace.views())
    if not names:
        raise InputError(
            "NO_VIEWS", f"{workspace.project.home} holds no .hlv file, so there is nothing to check."
        )
    questions = _questions(workspace, names)
    checks = [check_seed(workspace, one, source_for(workspace, one, source)) for one in questions]
    result = CheckResult(
        tuple(
            replace(check, file=str(workspace.view_file(name))) if check.error else check
            for name, check in zip(names, checks, strict=True)
        )
    )
    if strict and not result.missing:
        plain = (replace(question, include_load_times=False) for question in questions)
        refuse_warnings(
            dict.fromkeys(w for one in plain for w in evaluate_view(workspace, one, source).warnings)
        )
    return result


def _questions(workspace: Workspace, names: Sequence[str]) -> list[Question]:
    questions, errors = [], []
    for name in names:
        try:
            questions.append(workspace.question(name))
        except FileError as error:
            errors.append(error)
    if errors:
        raise errors[0] if len(errors) == 1 else BrokenFilesError(errors)
    titles = Counter(question.name for question in questions)
    return [
        question if titles[question.name] == 1 else replace(question, name=name)
        for name, question in zip(names, questions, strict=True)
    ]


def check_seed(workspace: Workspace, question: Question, source: Source) -> SeedCheck:
    name = question.name or ""
    doubts: tuple[LineageWarning, ...] = ()
    try:
        with explaining_absence(workspace, source, question):
            lineage, search = fetch_seed(workspace, source, question)
            doubts = lineage.warnings
            found = find_seed(lineage, source.adapt(question).seed, search)
    except SeedNotFoundError as error:
        return SeedCheck(name, source.where, error=error, warnings=doubts)
    return SeedCheck(name, source.where, found.key, warnings=found.warnings + doubts)
