"""All that a kept lineage depends on, and how to tell what was edited since."""

import hashlib
import sys
from collections.abc import Iterable, Iterator
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

from hop_lineage_provider.core.file_watch import FileState, FileWatch
from hop_lineage_provider.core.files import scheme_of
from hop_lineage_provider.core.redaction import safe_url
from hop_lineage_provider.hop.models.files import LOADED_SUFFIXES
from hop_lineage_provider.hop.policy import POLICY_FILE
from hop_lineage_provider.hop.project.catalog import RecordSummary, read_summary
from hop_lineage_provider.hop.project.metadata import MetadataExport, MetadataFolder
from hop_lineage_provider.hop.project.paths import folded
from hop_lineage_provider.hop.project.project import PIPELINE_SUFFIXES, Project
from hop_lineage_provider.lineage.derived import ANY_SOURCE_MODEL, Basis, fact

_LIBRARIES = ("jinja2", "lxml", "msgspec", "pydantic", "sqlglot")
#: Lineage is not derived from these.
QUESTIONS = (".hlv", ".hsl")

Records = dict[str, RecordSummary | None]


class Files(NamedTuple):
    """What was watched, and each file there. Paths start from the project's folder, where they are inside."""

    watched: list[tuple[str, tuple[str, ...]]]
    states: dict[str, FileState]


def snapshot_name(project: Project, question: object) -> str:
    """Stands for all that a lineage depends on besides files: the code, the environment and the question."""
    sources = [
        one.label if isinstance(one, MetadataExport) else str(one) for one in project.configuration.sources
    ]
    environment = (
        str(project.home),
        project.key,
        sorted(project.variables.items()),
        sorted(project.secret_names),
        (sources, project.context.metadata, project.warnings, str(project.configuration.family[-1].file)),
        project.file_names(*LOADED_SUFFIXES, ".hsm", *PIPELINE_SUFFIXES),
        question,
    )
    # Slow to compute, since variables may be passwords.
    return hashlib.pbkdf2_hmac("sha256", ascii(environment).encode(), _code(), 20_000, 16).hex()


@cache
def _code() -> bytes:
    """The source itself, since an install from git keeps the version number."""
    digest = hashlib.sha256(ascii((sys.version_info[:2], [*map(version, _LIBRARIES)])).encode())
    for file in sorted(Path(__file__).parents[1].rglob("*.py"), key=str):
        digest.update(file.read_bytes())
    return digest.digest()


def files_now(project: Project, watch: FileWatch, earlier: Files | None, *, everything: bool) -> Files:
    """:param everything: All that is watched, instead of what was when `earlier` was taken."""
    known = earlier.states if earlier else {}
    if everything or earlier is None:
        watched = list(watch)
    else:
        watched = [(project.as_named(name), kinds) for name, kinds in earlier.watched]
    states = {}
    for path, kinds in watched:
        watch.watch(path, *kinds)
        for name, state in watch.states((path, kinds), lambda file: known.get(project.relative(file))):
            if not name.lower().endswith(QUESTIONS):
                states[project.relative(name)] = state
    if not everything and earlier:
        return Files(earlier.watched, states)
    return Files(
        [("." if path == project.home else project.relative(path), kinds) for path, kinds in watched], states
    )


def edited_files(before: Files, now: Files) -> list[str] | None:
    """None if any was added or removed."""
    if before.states.keys() != now.states.keys():
        return None
    return [name for name, state in now.states.items() if state.digest != before.states[name].digest]


def edited_facts(project: Project, files: Iterable[str], basis: Basis, records: Records) -> set[str] | None:
    """What these edits mean to the units. None if one may bear on them all. It updates `records`.

    :raises FileError: If a catalog record is broken.
    """
    folders = (one.folder for one in project.configuration.sources if isinstance(one, MetadataFolder))
    connections = {project.relative(folder / "rdbms") for folder in folders}
    catalogs = {name.rpartition("/")[0] for name in records}
    facts = set()
    for name in files:
        folder, _, base = name.rpartition("/")
        facts.add(fact("file", name))
        if folder in connections:
            facts.add(fact("connection", folded(base.rpartition(".")[0])))
        elif folder in catalogs:
            facts.update(_stored_tables(project, name, records))
        elif name.lower().endswith(".hsm"):
            facts.add(ANY_SOURCE_MODEL)
        elif name not in basis.models and not name.lower().endswith(
            (*PIPELINE_SUFFIXES, ".sql", POLICY_FILE)
        ):
            return None
    return facts


def _stored_tables(project: Project, file: str, records: Records) -> Iterator[str]:
    """The tables that the record was over, and is over now."""
    summaries = [records.pop(name) for name in list(records) if folded(name) == folded(file)]
    for summary in (*summaries, read_summary(project.as_named(file))):
        if summary and summary.table is not None:
            yield fact("stored", project.public_variables.expand(summary.table).strip().lower())


def names_a_secret(project: Project, files: Files) -> bool:
    """A path may have a login in it, or the value of a secret variable."""
    return project.has_secret_path or any(
        scheme_of(name) and safe_url(name) != name for name, _ in files.watched
    )
