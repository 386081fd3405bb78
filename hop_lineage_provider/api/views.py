"""Evaluates a saved view, or a new question."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace

from hop_lineage_provider.backends.models import ModelsBackend
from hop_lineage_provider.backends.protocol import Backend
from hop_lineage_provider.core.errors import HopLineageError, SeedNotFoundError
from hop_lineage_provider.core.question import DatasetSeed, JobSeed, Question, TableSeed
from hop_lineage_provider.core.view import View
from hop_lineage_provider.graph.seeds import SeedSearch, find_seed
from hop_lineage_provider.graph.views import view_of
from hop_lineage_provider.workspace.backends import MODELS
from hop_lineage_provider.workspace.sources import backend_for, fetch
from hop_lineage_provider.workspace.workspace import Workspace


def evaluate_view(
    workspace: Workspace,
    view: Question | str,
    source: str | None = None,
    *,
    opened: Collection[str] = (),
    wave: str | None = None,
) -> View:
    """
    :param view: A question, or the name or path of a saved view.
    :param source: `models`, a backend's name, a folder or a URL. Default: the view's own backend.
    :param opened: Ids of nodes from which the walk goes one table step past the depth.
    :param wave: Show the load times as of this wave instead of the latest.
    :raises SeedNotFoundError: With what was sought, where, and the near matches.
    """
    question = workspace.question(view) if isinstance(view, str) else view
    backend = backend_for(workspace, question, source)
    with explaining_absence(workspace, backend, question):
        lineage, search = fetch(workspace, backend, question)
        result = replace(
            view_of(lineage, as_seen_by(workspace, backend, question), search, opened), question=question
        )
    if not question.include_load_times:
        return result
    from hop_lineage_provider.api.load_times import with_load_times

    return with_load_times(workspace, result, wave=wave)


def as_seen_by(workspace: Workspace, backend: Backend, question: Question) -> Question:
    """The models are the same in every environment, so there the namespace of a view's backend is moot."""
    seed = question.seed
    if not isinstance(backend, ModelsBackend) or isinstance(seed, TableSeed) or not question.backend:
        return question
    definition = workspace.project.metadata.backend(question.backend)
    if definition is None or seed.namespace is None:
        return question
    stored = definition.dataset_namespace if isinstance(seed, DatasetSeed) else definition.job_namespace
    usual = workspace.project.variables.if_resolved(stored)
    same = seed.namespace in (usual, f"{usual}/{workspace.project.key}")
    return replace(question, seed=replace(seed, namespace=None)) if same else question


@contextmanager
def explaining_absence(workspace: Workspace, backend: Backend, question: Question) -> Iterator[None]:
    """Adds to SEED_NOT_FOUND that the seed is in the models, and only waits for an export."""
    try:
        yield
    except SeedNotFoundError as error:
        if isinstance(backend, ModelsBackend):
            # The seed may be in a file that could not be read, which is then the error to report.
            backend.fetch_whole(question)
            raise
        if not (workspace.has_project and _in_models(workspace, question)):
            raise
        hint = f"{error.hint} It is in the models, but has not been exported there yet.".strip()
        raise SeedNotFoundError(error.sought, error.where, error.near_matches, hint) from None


def storable(view: View, backend: str | None = None) -> Question:
    """The view's question with its seed spelled out in full, as Hop needs it in an `.hlv` file."""
    question = replace(view.question, backend=backend or view.question.backend)
    node = next(node for node in view.nodes if node.key == view.seed)
    identity = node.job.identity if node.job else None
    if isinstance(question.seed, JobSeed) and node.job:
        return replace(question, seed=JobSeed(node.job.key.name, node.job.key.namespace))
    if isinstance(question.seed, TableSeed) and identity and identity.layer != "SOURCE":
        seed = TableSeed(identity.logical_name, identity.layer, identity.model_name)
        return replace(question, seed=seed, model_filename=identity.model_filename)
    return replace(question, seed=DatasetSeed(view.seed.name, view.seed.namespace))


def _in_models(workspace: Workspace, question: Question) -> bool:
    with suppress(HopLineageError):
        lineage, search = fetch(workspace, workspace.backend(MODELS), question)
        return bool(find_seed(lineage, question.seed, SeedSearch(search.where)))
    return False
