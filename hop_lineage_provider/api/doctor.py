"""Goes through everything that an export, a view, the gate and the alert depend on."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, Literal, NamedTuple

from hop_lineage_provider.api.backend_tests import probe_backends
from hop_lineage_provider.api.check import check_seeds
from hop_lineage_provider.api.load_order import find_early_loads
from hop_lineage_provider.core import codes
from hop_lineage_provider.core.errors import BrokenFilesError, FileError, HopLineageError, as_product_error
from hop_lineage_provider.core.job import Job
from hop_lineage_provider.core.lineage import Lineage
from hop_lineage_provider.core.names import Namespaces
from hop_lineage_provider.core.redaction import safe_url
from hop_lineage_provider.core.warning import LineageWarning
from hop_lineage_provider.core.wording import some_of
from hop_lineage_provider.graph.drift.pairing import table_name
from hop_lineage_provider.hop.models.files import LOADED_SUFFIXES
from hop_lineage_provider.hop.project.metadata import BACKEND, GROUP, MetadataExport
from hop_lineage_provider.hop.project.project import PIPELINE_SUFFIXES, Project
from hop_lineage_provider.hop.variables import first_unresolved
from hop_lineage_provider.ops.connect import SHORT_WAIT
from hop_lineage_provider.ops.location import NoOpsDatabaseError
from hop_lineage_provider.workspace.backends import MODELS
from hop_lineage_provider.workspace.disk_cache import DiskCache, cache_place
from hop_lineage_provider.workspace.ops import open_ops
from hop_lineage_provider.workspace.sources import source_for
from hop_lineage_provider.workspace.workspace import Workspace

_FIXES = {
    "AMBIGUOUS_COLUMN": "Write the table's alias before the column in that SQL.",
    "APPROXIMATE_LINEAGE": "Nothing, unless you need exact sources: then use a Calculator or Formula.",
    "BACKEND_UNREACHABLE": "Start the server, or correct its address. Views can use --from models meanwhile.",
    "CONFIGURATION_NOT_FOUND": "Add that configuration, or name the parent project that holds it.",
    "DUPLICATE_COLUMN": "Give one of the two columns another name.",
    "DUPLICATE_JOB": "Rename one of the two models or tables.",
    "DUPLICATE_TABLE": "Rename one of the tables, or keep the two models in different groups.",
    "LOADED_TOO_EARLY": "Move what loads its inputs before it, or it gets the last run's rows.",
    "MISSING_CATALOG_RECORD": "Publish the feed to the catalog in Hop, or correct its name in the model.",
    "MODEL_NOT_FOUND": "Correct the path in the model.",
    "NAME_AT_RUN_TIME": "Give the variable with --env or --var. A name that is in a field cannot be known.",
    "CACHE_UNAVAILABLE": "Give a folder that can be written as --cache, or as HOP_LINEAGE_CACHE.",
    "NAME_CLASH": "Leave the dataset namespace unset, or rename one of the two.",
    "NO_CATALOG": "Deploy the catalog's folder with the project, or give the project key that it uses.",
    "NO_MODELS": "Check the project's folder, and the group's list of models.",
    "NO_PIPELINES": "Correct the glob: it starts at the project's folder.",
    "NO_PROJECT_CONFIG": "Name the project's own folder, or give its variables with --env or --var.",
    "NO_SOURCE": "Give the table a source in Hop.",
    "OPAQUE_FUNCTION": "Read the tables in the SQL itself, if their lineage matters.",
    "OPAQUE_PIPELINE": "Feed the table by SQL or from a catalog record, if its lineage matters.",
    "OPS_NO_RUNS": "Check the OPS schema, and that Hop's execution metrics profile writes database rows.",
    "OPS_UNAVAILABLE": "Check the OPS connection and its variables, or give --ops-url.",
    "PARENT_NOT_FOUND": "Give --parent or --hop-config.",
    "SEED_IN_OTHER_NAMESPACE": "Export with the namespace that the view's backend is set up with.",
    "SEED_NOT_FOUND": "Point the view at one of the near matches, or export if only the backend lacks it.",
    "SOURCE_NOT_FOUND": "Publish the feed again from its source model in Hop.",
    "SQL_NOT_PARSED": "Run the SQL in its database, and check that the connection has the right type.",
    "SQL_NOT_UNDERSTOOD": "Spell the columns out in that SQL.",
    "UNKNOWN_COLUMN": "Correct the column's name, or refresh the feed's fields in the catalog.",
    "UNKNOWN_COLUMNS": "Spell the columns out, or add a catalog record for what the table reads.",
    "UNKNOWN_CONNECTION": "Add it, or its parent project. Without it the SQL dialect and schema are unknown.",
    "UNKNOWN_TABLE": "Correct the name, or add a catalog record for that table.",
    "UNKNOWN_TRANSFORM": "Nothing, if it only passes rows on. Otherwise what follows it may lack fields.",
    "UNRESOLVED_VARIABLE": "Give the environment file that sets it (--env), or --var NAME=VALUE.",
    "VARIABLE_OVERRIDDEN": "Remove it from project-config.json, or give it with --var.",
}
_USUAL_FIX = "Mend what the message names; the manual's troubleshooting page has more on this code."
_FILES_SHOWN, _WARNINGS_SHOWN = 20, 5

Status = Literal["ok", "warning", "problem"]


class Finding(NamedTuple):
    section: str
    message: str
    status: Status = "ok"
    code: str | None = None
    fix: str | None = None

    @classmethod
    def of(cls, section: str, trouble: HopLineageError | LineageWarning, about: str = "") -> "Finding":
        status: Status = "warning" if isinstance(trouble, LineageWarning) else "problem"
        message = f"{about}: {trouble.message}" if about else trouble.message
        return cls(section, message, status, trouble.code, _FIXES.get(trouble.code, _USUAL_FIX))


#: The variables in these are needed. A configuration also has some that only Hop's JVM sets.
_WITH_VARIABLES = ("rdbms", BACKEND, GROUP, "data-catalog", "execution-metrics-profile")
_KINDS = (
    *_WITH_VARIABLES,
    "data-vault-configuration",
    "business-vault-configuration",
    "dimensional-configuration",
    "source-model-configuration",
    "jinja-macro-library",
)


def examine_project(project: Project) -> Iterator[Finding]:
    yield Finding("Project", f"Home: {project.home}")
    yield Finding("Project", f"Key: {project.key} ({project.found_key.origin})")
    context = project.context
    if context.installation:
        environment = f", environment {context.environment.name}" if context.environment else ""
        yield Finding("Project", f"Installation: {context.installation.file}{environment}")
    yield from (
        Finding("Project", f"Parent {one.name}: {one.home}") for one in project.configuration.family[-2::-1]
    )
    yield from (Finding.of("Project", warning) for warning in project.warnings)
    for name, origin in sorted(project.configuration.origins.items()):
        yield Finding("Variables", f"{name}: {project.relative(origin)}")
    for kind in _KINDS:
        yield from _objects(project, kind)
    yield from _stale_exports(project)


def _objects(project: Project, kind: str) -> Iterator[Finding]:
    for name, stored in sorted(project.metadata.stored(kind).items()):
        try:
            content = stored.read()
        except FileError as error:
            yield Finding.of("Metadata", error)
            continue
        yield Finding("Metadata", f"{kind} {name}: {project.relative(stored.file)}")
        if kind in _WITH_VARIABLES and content.get("enabled", True):
            unset = (first_unresolved(project.variables.expand(text)) for text in _texts(content))
            if listing := ", ".join(dict.fromkeys(filter(None, unset))):
                message = f"{kind} {name} uses {listing}, which this environment does not set."
                yield Finding.of("Metadata", LineageWarning("UNRESOLVED_VARIABLE", message))


def _stale_exports(project: Project) -> Iterator[Finding]:
    """Only the project's own: a parent's export rightly lacks what the project adds."""
    for file in project.configuration.unused_exports:
        if file.parent in (member.home for member in project.configuration.family[:-1]):
            continue
        try:
            different = [
                name for kind in _KINDS for name in _differences(project, MetadataExport(file), kind)
            ]
        except FileError as error:
            yield Finding.of("Metadata", error)._replace(status="warning")
            continue
        if different:
            message = f"{project.relative(file)} differs from the metadata folder in: {', '.join(different)}."
            fix = "We use the folder, but a Hop run that is given this file does not. Export it again in Hop."
            yield Finding("Metadata", message, "warning", "STALE_METADATA_EXPORT", fix)


def _differences(project: Project, export: MetadataExport, kind: str) -> Iterator[str]:
    exported, current = export.objects(kind), project.metadata.stored(kind)
    for name in sorted(exported.keys() | current.keys()):
        if (
            name not in exported
            or name not in current
            or not _agree(exported[name].read(), current[name].read())
        ):
            yield f"{kind} {name}"


def _agree(exported: Any, stored: Any) -> bool:
    """The export spells out every default, so only what the folder states is compared."""
    if isinstance(exported, dict) and isinstance(stored, dict):
        return all(_agree(exported.get(key), value) for key, value in stored.items() if key != "name")
    if isinstance(exported, list) and isinstance(stored, list):
        return len(exported) == len(stored) and all(map(_agree, exported, stored))
    return bool((exported or None) == (stored or None))


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, dict):
        value = [inner for key, inner in value.items() if key != "description"]
    if isinstance(value, list):
        yield from (text for inner in value for text in _texts(inner))
    elif isinstance(value, str):
        yield value


def examine(workspace: Workspace, *, ops: bool = True) -> list[Finding]:
    """Trouble in one section does not stop the others. It changes nothing but the cache."""
    project = workspace.project
    unusable: set[str] = set()
    sections: dict[str, Callable[[], Iterable[Finding]]] = {
        "Project": lambda: examine_project(project),
        "Cache": lambda: _cache(workspace),
        "Models": lambda: _models(workspace),
        "Pipelines": lambda: () if MODELS in unusable else _pipelines(workspace),
        "Load order": lambda: () if MODELS in unusable else _load_order(workspace),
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


def _cache(workspace: Workspace) -> Iterator[Finding]:
    place = cache_place(workspace.settings.cache)
    try:
        if place:
            DiskCache(place, workspace.connections.path).test()
    except Exception as error:  # Each store's library has errors of its own.
        cause = as_product_error(error).message
        message = f"{safe_url(place or '')} cannot be written, so each command derives anew: {cause}"
        yield Finding.of("Cache", LineageWarning("CACHE_UNAVAILABLE", message))
    else:
        yield Finding("Cache", safe_url(place) if place else "Off.")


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
    yield from _connections(project, "Models", (job for job in lineage.jobs.values() if not job.is_pipeline))
    others = {*project.warnings, *_of_pipelines(lineage)}
    yield from (_doubt("Models", warning) for warning in lineage.all_warnings() if warning not in others)


def _pipelines(workspace: Workspace) -> Iterator[Finding]:
    selection, lineage = workspace.selection().pipelines, workspace.lineage()
    jobs = [job for job in lineage.jobs.values() if job.is_pipeline]
    if selection.chosen or jobs:
        workflows = sum(file.lower().endswith(".hwf") for file in selection.chosen)
        counts = f"{len(selection.chosen) - workflows} pipelines and {workflows} workflows"
        yield Finding(
            "Pipelines", f"Read: {counts}, with the files that they or the models call. Jobs: {len(jobs)}."
        )
    if selection.left_out:
        cause = "by the setting pipelines" if selection.named else "as tests"
        yield Finding(
            "Pipelines", f"Left out {cause}, unless called: {some_of(selection.left_out, _FILES_SHOWN)}"
        )
    by_code: dict[str, list[LineageWarning]] = {}
    for warning in _of_pipelines(lineage):
        by_code.setdefault(warning.code, []).append(warning)
    if "UNKNOWN_CONNECTION" not in by_code:
        yield from _connections(workspace.project, "Pipelines", jobs)
    for warnings in by_code.values():
        finding = _doubt("Pipelines", warnings[0])
        if len(warnings) > 1:
            listing = some_of((one.message for one in warnings), _WARNINGS_SHOWN, "\n    ")
            finding = finding._replace(
                message=f"{len(warnings)} times. `hop-lineage pipelines` lists all.\n    {listing}"
            )
        yield finding


def _load_order(workspace: Workspace) -> Iterator[Finding]:
    for one in find_early_loads(workspace, workspace.lineage()):
        yield Finding.of(
            "Load order", LineageWarning("LOADED_TOO_EARLY", f"{table_name(one.job)} {one.message}.")
        )


def _of_pipelines(lineage: Lineage) -> list[LineageWarning]:
    own = {warning for job in lineage.jobs.values() if job.is_pipeline for warning in job.warnings}
    return [
        one
        for one in lineage.all_warnings()
        if one in own
        or one.code in ("NO_PIPELINES", "NO_PROJECT_CONFIG")
        or (one.file or "").lower().endswith(PIPELINE_SUFFIXES)
    ]


def _doubt(section: str, warning: LineageWarning) -> Finding:
    stops = warning.code in codes.STOPS_EXPORT and not warning.advisory
    return Finding.of(section, warning)._replace(status="problem" if stops else "warning")


def _connections(project: Project, section: str, jobs: Iterable[Job]) -> Iterator[Finding]:
    places = (one.location for job in jobs for one in (*job.inputs, *job.outputs))
    used = {place.connection_name for place in places if place and place.connection_name}
    for name in sorted(name for name in used if project.metadata.connection(name) is None):
        message = f"The {section.lower()} use the connection {name}, which the project does not define."
        yield Finding.of(section, LineageWarning("UNKNOWN_CONNECTION", message))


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
    held = workspace.backend(name).job_namespaces_of(project.key) if reachable else ()
    if held and (ours := used.job_namespace(project.key)) not in held:
        message = f"{name} holds this project under {', '.join(sorted(held))}, but exports go to {ours}."
        fix = "Give the job namespace that the export uses."
        yield Finding("Backends", message, "warning", "NAMESPACE_MISMATCH", fix)


def _view(workspace: Workspace, name: str, unusable: set[str]) -> Iterator[Finding]:
    """In the models, and then on its own backend. A source that failed above is not asked again."""
    try:
        question = workspace.question(name)
        sources: list[str | None] = [] if MODELS in unusable else [MODELS]
        if (workspace.settings.source or question.backend) not in unusable:
            sources += [None] if source_for(workspace, question).is_export else []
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
