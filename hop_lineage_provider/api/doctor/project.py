"""The project's own files: where each variable and metadata object came from."""

from collections.abc import Iterator
from typing import Any

from hop_lineage_provider.api.doctor.findings import Finding
from hop_lineage_provider.core.errors import FileError
from hop_lineage_provider.core.warning import LineageWarning
from hop_lineage_provider.hop.metadata import BACKEND, GROUP
from hop_lineage_provider.hop.metadata_sources import MetadataExport
from hop_lineage_provider.hop.project import Project
from hop_lineage_provider.hop.variables import first_unresolved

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
    around = project.around
    if around.installation:
        environment = f", environment {around.environment.name}" if around.environment else ""
        yield Finding("Project", f"Installation: {around.installation.file}{environment}")
    yield from (Finding("Project", f"Parent {one.name}: {one.home}") for one in project.layout.family[-2::-1])
    yield from (Finding.of("Project", warning) for warning in project.warnings)
    for name, origin in sorted(project.layout.origins.items()):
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
    for file in project.layout.unused_exports:
        if file.parent in (member.home for member in project.layout.family[:-1]):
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
