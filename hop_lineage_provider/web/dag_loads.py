"""What a Dag loads, and which tasks load a table: tasks' Hop files, found in the page's projects."""

import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from hop_lineage_provider.core.job import Job
from hop_lineage_provider.core.question import FileSeed, Question
from hop_lineage_provider.core.warning import LineageWarning
from hop_lineage_provider.core.wording import some_of
from hop_lineage_provider.graph.pipelines import files_running, pipeline_files
from hop_lineage_provider.graph.run_files import FileMatch, match_file
from hop_lineage_provider.web.host import HopTask, Host

WHOLE_DAG = "What this Dag loads"
_DECLARE = 'To say which file it runs, give it inlets=[hop_file("path/in/project.hwf")].'
_PLAIN_FILE_NAME = re.compile(r"(?:^|[/\\])([\w .-]{1,100}\.h(?:wf|pl))$", re.IGNORECASE)


class TaskLoad(NamedTuple):
    task: HopTask
    project: str
    file: str


@dataclass
class DagLoads:
    loads: list[TaskLoad] = field(default_factory=list)
    #: One for each task whose tables are unknown, or may be others.
    warnings: list[LineageWarning] = field(default_factory=list)

    def views(self, project: str) -> dict[str, Question]:
        """One of the whole Dag and, if it has several tasks that load, one of each."""
        by_task: dict[str, list[str]] = {}
        for load in self.loads:
            if load.project == project:
                by_task.setdefault(load.task.task_id, []).append(load.file)
        files = {WHOLE_DAG: [file for own in by_task.values() for file in own]} if by_task else {}
        if len(by_task) > 1:
            files |= {f"What task {task_id} loads": own for task_id, own in by_task.items()}
        return {name: _question(name, list(dict.fromkeys(own))) for name, own in files.items()}


def dag_loads(host: Host, tasks: Sequence[HopTask], used: Collection[str]) -> DagLoads:
    """:param used: The projects that the Dag's other tasks name. A file is sought there first."""
    found = DagLoads()
    for task in tasks:
        place = task.run.unknown or _place(host, task, used)
        if isinstance(place, str):
            advice = "" if task.project else f" {_DECLARE}"
            message = f"Task {task.task_id} {place}, so its tables are not shown.{advice}"
            found.warnings.append(LineageWarning("TASK_NOT_FOLLOWED", message))
            continue
        found.loads.append(place)
        if doubt := _doubt(task):
            found.warnings.append(LineageWarning("TASK_PARTLY_FOLLOWED", f"Task {task.task_id} {doubt}"))
    found.warnings = list(dict.fromkeys(found.warnings))
    return found


def tasks_loading(
    host: Host, project_id: str, jobs: Sequence[Job], may_read_dag: Callable[[str], bool]
) -> list[TaskLoad]:
    """The tasks that run any of the jobs, in the Dags that the caller may read."""
    files = {file for job in jobs for file in files_running(job)}
    found = {}
    for task in host.hop_tasks(None) if files else ():
        if match_file(task.run.path, files) and may_read_dag(task.dag_id):
            place = _place(host, task, [use.project for use in host.uses_of(task.dag_id)])
            if isinstance(place, TaskLoad) and place.project == project_id and place.file in files:
                found[task.dag_id, task.task_id] = place
    return [found[key] for key in sorted(found)]


def _place(host: Host, task: HopTask, used: Collection[str]) -> TaskLoad | str:
    """The task's project and file, or else why they are not known."""
    listed = host.project_ids()
    if task.project and task.project not in listed:
        return f"names the connection {task.project}, which [hop_lineage] projects does not list"
    # The rest of the path may hold a login.
    plain = _PLAIN_FILE_NAME.search(task.run.path)
    name = plain[1] if plain else "a file that a variable or an unusual path names"
    first = [one for one in listed if one in used]
    unread: list[str] = []
    for candidates in (
        [[task.project]] if task.project else [first, [one for one in listed if one not in first]]
    ):
        matches: dict[str, FileMatch] = {}
        named = []
        for project_id in candidates:
            try:
                project = host.project(project_id)
                match = match_file(task.run.path, project.lineage().derived(pipeline_files))
            except Exception:  # One project's trouble does not hide the others.
                unread.append(project_id)
                continue
            if match:
                matches[project_id] = match
                named += (
                    [project_id] if project.key and project.key in (task.run.project, match.folder) else []
                )
        if len(chosen := named or list(matches)) > 1:
            return f"runs {name}, which is in several projects ({some_of(chosen, 5)})"
        if chosen:
            return TaskLoad(task, chosen[0], matches[chosen[0]].file)
    trouble = f" ({some_of(unread, 5)} could not be read)" if unread else ""
    return f"runs {name}, which is not known to load anything in the listed projects{trouble}"


def _doubt(task: HopTask) -> str | None:
    if task.run.has_start_action:
        return "starts its workflow at a chosen action, so it may load only some of these tables."
    if task.run.has_parameters:
        return "passes parameters to Hop. Where one names a table, the table of its default is shown."
    return None


def _question(name: str, files: list[str]) -> Question:
    seed = FileSeed(files[0], others=tuple(files[1:]))
    return Question(seed, depth=1, include_jobs=False, name=name, description=some_of(files, 3))
