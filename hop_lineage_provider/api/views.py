"""Evaluates a saved view, or a new question."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace

from hop_lineage_provider.backends.protocol import Source
from hop_lineage_provider.core.errors import HopLineageError, InputError, SeedNotFoundError
from hop_lineage_provider.core.names import Layer
from hop_lineage_provider.core.question import DatasetSeed, FileSeed, JobSeed, Question, TableSeed
from hop_lineage_provider.core.view import View
from hop_lineage_provider.graph.seeds import SeedSearch, find_seed
from hop_lineage_provider.graph.views import view_of
from hop_lineage_provider.workspace.backends import MODELS
from hop_lineage_provider.workspace.sources import fetch, source_for
from hop_lineage_provider.workspace.workspace import Workspace

NOT_EXPORTED = "It is in the models, but has not been exported there yet."


def evaluate_view(
    workspace: Workspace,
    view: Question | str,
    source: str | Source | None = None,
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
    chosen = source_for(workspace, question, source)
    with explaining_absence(workspace, chosen, question):
        # No backend can look for what a file runs, so all is fetched.
        lineage, search = fetch(workspace, chosen, None if isinstance(question.seed, FileSeed) else question)
        result = replace(view_of(lineage, chosen.adapt(question), search, opened), question=question)
    if not question.include_load_times:
        return result
    from hop_lineage_provider.api.load_times import with_load_times

    return with_load_times(workspace, result, wave=wave)


@contextmanager
def explaining_absence(workspace: Workspace, source: Source, question: Question) -> Iterator[None]:
    """Explains SEED_NOT_FOUND: a broken file is reported instead, and a missing export is pointed out."""
    try:
        yield
    except SeedNotFoundError as error:
        source.require_complete(question)
        if not (source.is_export and workspace.has_project and _in_models(workspace, question)):
            raise
        hint = f"{error.hint} {NOT_EXPORTED}".strip()
        raise SeedNotFoundError(error.sought, error.where, error.near_matches, hint) from None


def storable(view: View, backend: str | None = None) -> Question:
    """The view's question with its seed spelled out in full, as Hop needs it in an `.hlv` file."""
    question = replace(view.question, backend=backend or view.question.backend)
    node = next(node for node in view.nodes if node.key == view.seed)
    if isinstance(question.seed, FileSeed) and not (
        node.job
        and set(view.starts) <= {node.job.key, *(one.key for one in node.job.outputs)}
        and not any(one.other_writers for one in view.nodes if one.key in view.starts)
    ):
        message = f"Hop starts a view from one table or job, so one of {question.seed.name} cannot be saved."
        raise InputError("BAD_VALUE", message)
    identity = node.job.identity if node.job else None
    if isinstance(question.seed, JobSeed) and node.job:
        return replace(question, seed=JobSeed(node.job.key.name, node.job.key.namespace))
    if isinstance(question.seed, TableSeed) and identity and identity.layer != "SOURCE":
        seed = TableSeed(identity.logical_name, identity.layer, identity.model_name)
        return replace(question, seed=seed, model_filename=identity.model_filename)
    return replace(question, seed=DatasetSeed(view.seed.name, view.seed.namespace))


def change_when_saved(view: View) -> str | None:
    """How the saved view would differ from this one."""
    layers = view.question.layers
    if Layer.PIPELINE in view.layers and Layer.SOURCE in layers and Layer.PIPELINE not in layers:
        return "Hop has no layer PIPELINE, so the saved view shows pipelines together with SOURCE."
    return None


def _in_models(workspace: Workspace, question: Question) -> bool:
    with suppress(HopLineageError):
        lineage, search = fetch(workspace, workspace.source(MODELS), question)
        return bool(find_seed(lineage, question.seed, SeedSearch(search.where)))
    return False
