"""Goes through everything that an export, a view, the gate and the alert depend on."""

from collections.abc import Callable, Iterable, Iterator

from hop_lineage_provider.api.backend_tests import probe_backends
from hop_lineage_provider.api.backends import MODELS
from hop_lineage_provider.api.check import check_seeds
from hop_lineage_provider.api.doctor.findings import Finding
from hop_lineage_provider.api.doctor.project import examine_project
from hop_lineage_provider.api.ops_access import open_ops
from hop_lineage_provider.api.sources import backend_for
from hop_lineage_provider.api.workspace import Workspace
from hop_lineage_provider.backends.folder import FolderBackend
from hop_lineage_provider.backends.models import ModelsBackend
from hop_lineage_provider.core.errors import BrokenFilesError, HopLineageError
from hop_lineage_provider.core.names import Namespaces
from hop_lineage_provider.hop.metadata import GROUP
from hop_lineage_provider.hop.model_files import LOADED_SUFFIXES
from hop_lineage_provider.ops.connect import SHORT_WAIT
from hop_lineage_provider.ops.location import NoOpsDatabaseError


def examine(workspace: Workspace, *, ops: bool = True) -> list[Finding]:
    """Trouble in one section does not stop the others. It changes nothing anywhere."""
    project = workspace.project
    unusable: set[str] = set()
    sections: dict[str, Callable[[], Iterable[Finding]]] = {
        "Project": lambda: examine_project(project),
        "Models": lambda: _models(workspace),
        "Backends": lambda: _backends(workspace, unusable),
        "Views": lambda: (
            finding for name in workspace.views() for finding in _view(workspace, name, unusable)
        ),
        "Load times": lambda: _load_times(workspace) if ops else (),
    }
    findings: list[Finding] = []
    for section, look in sections.items():
        try:
            for finding in look():
                findings.append(finding)  # One by one, so that what came before an error is kept.
        except HopLineageError as error:
            causes = error.errors if isinstance(error, BrokenFilesError) else (error,)
            findings += (Finding.of(section, cause) for cause in causes)
            unusable.update([MODELS] if section == "Models" else [])
    return list(dict.fromkeys(findings))


def _models(workspace: Workspace) -> Iterator[Finding]:
    project, selection = workspace.project, workspace.selection()
    for file in selection.files:
        group = f", in group {selection.groups[file].name}" if file in selection.groups else ""
        yield Finding("Models", f"{file.layer} {file.name}: {project.relative(file.path)}{group}")
    if project.metadata.names(GROUP) and not workspace.settings.models:
        listed = {path for group in project.metadata.groups() for path in workspace.models.paths_of(group)}
        for path in (path for path in project.files(*LOADED_SUFFIXES) if path not in listed):
            yield Finding("Models", f"Left out, as no group lists it: {project.relative(path)}")
    lineage = workspace.lineage()
    used = {one.location.connection_name for one in lineage.datasets.values() if one.location}
    for name in sorted(name for name in used if name and project.metadata.connection(name) is None):
        message = f"The models use the connection {name}, which the project does not define."
        fix = "Add it, or the parent project that has it. Without it the SQL dialect and schema are unknown."
        yield Finding("Models", message, "warning", "UNKNOWN_CONNECTION", fix)
    for warning in (warning for warning in lineage.all_warnings() if warning not in project.warnings):
        # This one stops an export.
        yield Finding.of("Models", warning)._replace(
            status="problem" if warning.code == "UNRESOLVED_VARIABLE" else "warning"
        )


def _backends(workspace: Workspace, unusable: set[str]) -> Iterator[Finding]:
    source = workspace.settings.source
    for probe in probe_backends(workspace, [source] if source else ()).probes:
        if probe.error:
            unusable.add(probe.name)
            yield Finding.of("Backends", probe.error, probe.name)
        else:
            yield Finding("Backends", f"{probe.name}: {probe.message}")
        yield from _namespaces(workspace, source or probe.name, reachable=probe.ok)


def _namespaces(workspace: Workspace, name: str, *, reachable: bool) -> Iterator[Finding]:
    project = workspace.project
    definition, given = project.metadata.backend(name), workspace.namespaces
    stored = (definition.job_namespace, definition.dataset_namespace) if definition else ("", "")
    own = Namespaces(*map(project.variables.if_resolved, stored))
    used = given.otherwise(own)
    pairs = (
        ("job", own.job and own.job_namespace(project.key), used.job_namespace(project.key)),
        ("dataset", own.dataset, used.dataset),
    )
    for kind, theirs, ours in pairs:
        if theirs and theirs != ours:
            message = f"{name} is set up with the {kind} namespace {theirs}, but exports go to {ours}."
            fix = f"Hop's own views will miss them. Drop your own {kind} namespace, or make the two agree."
            yield Finding("Backends", message, "warning", "NAMESPACE_MISMATCH", fix)
    backend = workspace.backend(name) if reachable else None
    if isinstance(backend, FolderBackend):
        jobs = backend.fetch().jobs.values()
        held = {job.key.namespace for job in jobs if job.identity and job.identity.project_key == project.key}
        if held and (ours := used.job_namespace(project.key)) not in held:
            message = f"{name} holds this project under {', '.join(sorted(held))}, but exports go to {ours}."
            yield Finding(
                "Backends",
                message,
                "warning",
                "NAMESPACE_MISMATCH",
                "Give the job namespace that the export uses.",
            )


def _view(workspace: Workspace, name: str, unusable: set[str]) -> Iterator[Finding]:
    """In the models, and then on its own backend. A source that failed above is not asked again."""
    try:
        question = workspace.question(name)
        sources: list[str | None] = [] if MODELS in unusable else [MODELS]
        if (workspace.settings.source or question.backend) not in unusable:
            sources += [] if isinstance(backend_for(workspace, question), ModelsBackend) else [None]
        for check in (check_seeds(workspace, [name], source).checks[0] for source in sources):
            if check.error:
                yield Finding.of("Views", check.error, name)
            elif check.seed:
                yield Finding("Views", f"{name}: {check.seed.id} in {check.source}")
            yield from (
                Finding.of("Views", one, name) for one in check.warnings if one.code.startswith("SEED")
            )
    except HopLineageError as error:
        yield Finding.of("Views", error, name)


def _load_times(workspace: Workspace) -> Iterator[Finding]:
    try:
        with open_ops(workspace, SHORT_WAIT) as database:
            yield Finding("Load times", f"{database.where}: the latest wave is {database.latest_wave()}")
    except NoOpsDatabaseError as error:
        yield Finding.of("Load times", error)._replace(
            status="warning", fix="Only badges and alerts need it."
        )
