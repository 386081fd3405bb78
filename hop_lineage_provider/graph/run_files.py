"""From a path on the machine that runs Hop to the project's file, and on to the jobs that it runs."""

import posixpath
import re
from collections.abc import Collection
from typing import NamedTuple

from hop_lineage_provider.core.job import Job
from hop_lineage_provider.core.lineage import Lineage
from hop_lineage_provider.core.names import NodeKey
from hop_lineage_provider.graph.pipelines import files_running

_HOME = re.compile(r"(?:\$\{PROJECT_HOME\}|\$PROJECT_HOME|%%?PROJECT_HOME%%?)/")
_UP_TO_LAST_VARIABLE = re.compile(r".*[$%*?][^/]*", re.DOTALL)


class FileMatch(NamedTuple):
    file: str
    #: The name of the folder that is the project on that machine, if the path tells.
    folder: str = ""


def jobs_by_file(lineage: Lineage) -> dict[str, list[Job]]:
    """The jobs that each workflow or pipeline runs, itself or through other files."""
    found: dict[str, list[Job]] = {}
    for job in lineage.jobs.values():
        for file in dict.fromkeys(files_running(job)):
            found.setdefault(file, []).append(job)
    return found


def match_file(path: str, files: Collection[str]) -> FileMatch | None:
    """The project's file that the path ends in. The project may lie anywhere on that machine."""
    path = path.strip().replace("\\", "/")
    if home := _HOME.match(path):
        file = posixpath.normpath(path[home.end() :].lstrip("/"))
        return FileMatch(file) if file in files else None
    path = posixpath.normpath(path)
    if variable := _UP_TO_LAST_VARIABLE.match(path):
        # The variable may stand for a folder inside the project too.
        path = path[variable.end() :]
        if any(file.endswith(path) for file in files):
            return None
    elif path in files:
        return FileMatch(path)
    file = max((file for file in files if path.endswith(f"/{file}")), key=len, default="")
    if not file:
        return None
    folder = posixpath.basename(path.removesuffix(f"/{file}"))
    # In a folder that the project has too, it is another file of the same name.
    inside = {"test", "tests", *(part for known in files for part in known.split("/")[:-1])}
    return None if folder in inside and "/" not in file else FileMatch(file, folder)


def tables_of(jobs: Collection[Job]) -> tuple[list[NodeKey], list[NodeKey]]:
    """What the jobs read that none of them writes, and the tables that they write."""
    written = {output.key for job in jobs for output in job.outputs}
    reads = (one.key for job in jobs for one in job.inputs if one.key not in written)
    tables = (
        output.key
        for job in jobs
        for output in job.outputs
        if job.identity or (output.location and output.location.kind == "DATABASE")
    )
    return list(dict.fromkeys(reads)), list(dict.fromkeys(tables))
