"""The files that differ between two copies of a project, and that a comparison of lineage says nothing of."""

import json
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from hop_lineage_provider.core.errors import FileError
from hop_lineage_provider.core.files import AnyPath, read_bytes, read_text
from hop_lineage_provider.core.lineage import Lineage
from hop_lineage_provider.graph.drift.changes import Change
from hop_lineage_provider.graph.drift.pairing import table_name
from hop_lineage_provider.hop.models.files import LOADED_SUFFIXES
from hop_lineage_provider.hop.project.installation import CONFIG_FILE
from hop_lineage_provider.hop.project.project import PIPELINE_SUFFIXES, Project
from hop_lineage_provider.hop.xml_object import read_xml, tag_of

_XML = (*LOADED_SUFFIXES, ".hsm", *PIPELINE_SUFFIXES)
#: Layout and prose, and the models' SQL, which is compared as SQL.
_IGNORED = frozenset(
    """xloc yloc gui notes notepads coaching description extended_description virtualpath modified_date
    modified_user sourcesql sqlquery sql_refs""".split()  # noqa: SIM905
)
#: The metadata that lineage is derived from. A connection counts only by its name.
_READ_KINDS = ("-configuration", "resource-definition-group", "jinja-macro-library")


def changed_files(old: Project, new: Project, stand_ins: Mapping[str, Path]) -> list[str]:
    """Paths in the project. Layout, descriptions and white space are no change.

    :param stand_ins: Read instead of the old project's own files.
    """
    after = compared_files(new)
    before = after if old.home == new.home else compared_files(old)
    before = {name: stand_ins.get(str(path), path) for name, path in before.items()}
    return [
        name
        for name in sorted(before.keys() | after.keys())
        if name not in before or name not in after or _differ(before[name], after[name])
    ]


def unexamined(files: Sequence[str], changes: Sequence[Change], *lineages: Lineage) -> Iterator[str]:
    """A sentence for each changed file that none of the changes accounts for."""
    subjects = {name for change in changes for name in (change.table, change.model)}
    readers = {(change.model, name) for change in changes for name in change.consumers}
    read, reported = set[str](), set[str]()
    for job in (job for lineage in lineages for job in lineage.jobs.values()):
        own = (job.origin.file or "").removeprefix("${PROJECT_HOME}/")
        read.update((own, *(one.file for one in job.run_by)))
        if table_name(job) in subjects or (
            job.identity and (job.identity.model_name, table_name(job)) in readers
        ):
            reported.add(own)
    for file in files:
        folder = file.rpartition("/")[0]
        if file in reported or any(f" {file} " in change.message for change in changes):
            continue
        if file in read or (folder.endswith(_READ_KINDS) and not folder.endswith("-run-configuration")):
            if file in read or not changes:
                yield f"{file} changed in a way that lineage does not show."
        elif file.lower().endswith(LOADED_SUFFIXES):
            yield f"{file} changed, but no group that was compared lists it, or it loads no table."
        else:
            yield f"{file} changed, and was not compared itself."


def compared_files(project: Project) -> dict[str, AnyPath]:
    home = project.home
    found = [*project.files(*_XML), *(home / "metadata").glob("*/*.json"), *home.glob(CONFIG_FILE)]
    if isinstance(home, Path):
        found += (path for kind in ("*.sql", "*.properties") for path in home.rglob(kind))
    named = {project.relative(path): path for path in found}
    return {name: path for name, path in named.items() if "/." not in f"/{name}"}


def _differ(old: AnyPath, new: AnyPath) -> bool:
    try:
        return old != new and read_bytes(old) != read_bytes(new) and _content(old) != _content(new)
    except (FileError, ValueError, RecursionError):
        return any(path.stat().st_size for path in (old, new))


def _content(path: AnyPath) -> object:
    if path.suffix.lower() in _XML:
        root = read_xml(path)
        for element in [one for one in root.iter() if tag_of(one) in _IGNORED]:
            element.clear()
        return [(tag_of(one), text) for one in root.iter() if (text := (one.text or "").split())]
    if path.suffix.lower() == ".json":
        return json.loads(
            read_text(path),
            object_hook=lambda data: {key: data[key] for key in data if key.lower() not in _IGNORED},
        )
    return read_text(path).split()
