"""The lineage of a project's own files: derived once for each group and naming, and offered as a source."""

import threading
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial

from hop_lineage_provider.backends.protocol import Source
from hop_lineage_provider.core.collecting import age_live_objects, freeze_live_objects, seldom_collecting
from hop_lineage_provider.core.dataset import Mark
from hop_lineage_provider.core.errors import InputError, SeedNotFoundError
from hop_lineage_provider.core.lineage import Lineage
from hop_lineage_provider.core.names import Namespaces, NodeKey
from hop_lineage_provider.core.question import DatasetSeed, JobSeed, Question, TableSeed
from hop_lineage_provider.core.warning import LineageWarning
from hop_lineage_provider.graph.seeds import SeedSearch, find_seed, table_seed
from hop_lineage_provider.hop.models.files import LOADED_SUFFIXES, ModelFiles, Selection
from hop_lineage_provider.hop.policy import POLICY_FILE, Policy, read_policy
from hop_lineage_provider.hop.project.metadata import GROUP
from hop_lineage_provider.hop.project.project import PIPELINE_SUFFIXES
from hop_lineage_provider.lineage.derived import Derived
from hop_lineage_provider.workspace.keeping import Keeper, Wanted
from hop_lineage_provider.workspace.settings import Settings
from hop_lineage_provider.workspace.snapshots import Snapshot
from hop_lineage_provider.workspace.tags import by_table, catalog_tags, tagged

_MANY_JOBS = 2_000


class ModelLineage:
    def __init__(self, models: ModelFiles, chosen: Sequence[str], keeper: Keeper, *, lasting: bool) -> None:
        """
        :param chosen: Model files to take instead of a group.
        :param lasting: It is the first that a server opens of this project.
        """
        self._lasting = lasting
        self.models = models
        self.keeper = keeper
        self._chosen = tuple(chosen)
        self._lock = threading.RLock()
        self._selections: dict[tuple[str | None, tuple[str, ...]], Selection] = {}
        self._snapshots: dict[Wanted, Snapshot] = {}

    def selection(self, group: str | None) -> Selection:
        selection = self._readable_selection(group, self._chosen)
        if selection.errors:
            raise self.models.every_error(selection.errors)
        return selection

    def lineage(self, namespaces: Namespaces, group: str | None, *, whole: bool = True) -> Lineage:
        """:param whole: A broken file is an error. Otherwise it is a warning, unless no model is left."""
        wanted = self._wanted(namespaces, group)
        snapshot = self._derived(wanted)
        if whole and snapshot.broken:
            with self._lock:
                errors = self.keeper.errors(wanted, partial(self._readable_selection, *wanted[1:]))
            raise self.models.every_error(errors)
        return snapshot.lineage

    def group_of(self, namespaces: Namespaces, group: str | None) -> str | None:
        """The one group of that lineage's models, if there is exactly one."""
        return self._derived(self._wanted(namespaces, group)).derived.group

    def _wanted(self, namespaces: Namespaces, group: str | None) -> Wanted:
        # With one group, naming it or not is the same question.
        is_only = self.models.project.metadata.names(GROUP) == [group] and not self._chosen
        return Wanted(namespaces, None if is_only else group, self._chosen)

    def _readable_selection(self, group: str | None, chosen: tuple[str, ...]) -> Selection:
        with self._lock, seldom_collecting():
            if (group, chosen) not in self._selections:
                self._selections[group, chosen] = self.models.select(group, chosen)
            return self._selections[group, chosen]

    def _derived(self, wanted: Wanted) -> Snapshot:
        with self._lock, seldom_collecting():
            if wanted not in self._snapshots:
                select = partial(self._readable_selection, *wanted[1:])
                snapshot = self.keeper.snapshot(wanted, select, partial(self._finished, wanted))
                self._snapshots[wanted] = snapshot
                if len(snapshot.derived.jobs) > _MANY_JOBS:
                    freeze_live_objects() if self._lasting else age_live_objects()
            return self._snapshots[wanted]

    def _finished(self, wanted: Wanted, derived: Derived) -> tuple[Lineage, Derived]:
        """The lineage under its final names, with its marks and the catalog's tags.

        Jobs that an edit did not reach have theirs already. They keep them, so that they need not be copied.
        """
        project, policy, warnings = self.models.project, Policy(), derived.all_warnings()
        try:
            policy = read_policy(project.watched(project.home / POLICY_FILE))
        except InputError as error:
            message = f"The policy's marks are missing: {error.message}"
            warnings += (LineageWarning("POLICY_NOT_READ", message, POLICY_FILE),)
        plain = Lineage(derived.jobs, warnings)
        named = self._named(plain, wanted.namespaces)
        masked = [one for unit in sorted(derived.masked) for one in derived.masked[unit]]
        lineage = tagged(named, self._marks(wanted, named, policy, masked), catalog_tags(project, named))
        return lineage, replace(derived, jobs=list(lineage.jobs.values())) if named is plain else derived

    def _marks(
        self, wanted: Wanted, lineage: Lineage, policy: Policy, masked: Sequence[tuple[NodeKey, Mark]]
    ) -> dict[NodeKey, list[Mark]]:
        marks: dict[NodeKey, list[Mark]] = {}
        if (wanted.group or wanted.models) and (
            policy.marks or self.models.project.metadata.names("masking-pattern")
        ):
            # A mark may come from a model that is not among these.
            with suppress(InputError):
                datasets = self._derived(Wanted(wanted.namespaces, None, ())).lineage.datasets
                marks = {key: list(one.marks) for key, one in datasets.items() if one.marks}
        if marks or masked or policy.marks:
            from hop_lineage_provider.graph.marks import follow_marks, stored_marks

            lineage = tagged(lineage, marks)
            marks |= by_table(follow_marks(lineage, policy, [*stored_marks(lineage), *masked]))
        return marks

    def names_in(self, model: str, namespaces: Namespaces, group: str | None) -> Lineage:
        """That model's jobs and tables, without columns or inputs. The others are only checked for damage."""
        from hop_lineage_provider.lineage.derive import derive_names

        with self._lock:
            selection = self.models.select(group, self._chosen, stem=model)
            return self._named(derive_names(self.models, selection, namespaces), namespaces)

    def _named(self, lineage: Lineage, namespaces: Namespaces) -> Lineage:
        if namespaces.naming != "openlineage":
            return lineage
        from hop_lineage_provider.events.naming import with_conventional_names
        from hop_lineage_provider.lineage.databases import Databases

        advisory = not self.models.pipelines_named and any(job.identity for job in lineage.jobs.values())
        return with_conventional_names(lineage, Databases(self.models.project), advisory=advisory)


@dataclass(eq=False)
class ModelsSource(Source):
    """The project's files as a source. A broken file is skipped with a warning."""

    derived: ModelLineage
    settings: Settings
    namespaces: Namespaces = field()
    #: For a question that names no group.
    default_group: str | None = None
    is_export = False

    def __post_init__(self) -> None:
        self._project = self.derived.models.project
        only_pipelines = self._project.file_names(*PIPELINE_SUFFIXES) and not self._project.file_names(
            *LOADED_SUFFIXES
        )
        self.where = f"the {'pipelines' if only_pipelines else 'models'} of {self._project.key}"

    def fetch(self, question: Question | None = None) -> Lineage:
        return self.derived.lineage(self.namespaces, self._group(question), whole=False)

    def fetch_seed(self, project_key: str | None, question: Question) -> Lineage:
        """A seed that names its model is usually found in that one file. If not, all of them decide."""
        seed = self.adapt(question).seed
        named = table_seed(seed.name) if isinstance(seed, JobSeed) else seed
        if isinstance(named, TableSeed) and named.model:
            lineage = self.derived.names_in(named.model, self.namespaces, self._group(question))
            with suppress(SeedNotFoundError):
                find_seed(lineage, seed, SeedSearch(self.where, self.namespaces, project_key, exact=True))
                return lineage
        return self.fetch(question)

    def require_complete(self, question: Question | None = None) -> None:
        self.derived.lineage(self.namespaces, self._group(question))

    def adapt(self, question: Question) -> Question:
        """Drops the namespace of the view's own backend: the models are the same in every environment."""
        seed, project = question.seed, self._project
        if isinstance(seed, TableSeed) or not question.backend:
            return question
        definition = project.metadata.backend(question.backend)
        if definition is None or seed.namespace is None:
            return question
        stored = definition.dataset_namespace if isinstance(seed, DatasetSeed) else definition.job_namespace
        usual = project.variables.if_resolved(stored)
        same = seed.namespace in (usual, f"{usual}/{project.key}")
        return replace(question, seed=replace(seed, namespace=None)) if same else question

    def unread_consumers(self) -> tuple[LineageWarning, ...]:
        group, models = self.settings.group, self.settings.models
        others = [name for name in self._project.metadata.names(GROUP) if name != group]
        if not (models or (group and others)):
            return ()
        left_out = "models" if models else f"groups ({', '.join(others)})"
        return (
            LineageWarning("OTHER_MODELS_NOT_READ", f"The project's other {left_out} may read this too."),
        )

    def without_default_group(self) -> Source:
        return replace(self, default_group=None)

    def test(self) -> str:
        self.require_complete()
        return f"{len(self.fetch().jobs)} jobs."

    def _group(self, question: Question | None) -> str | None:
        return self.settings.group or (question and question.group) or self.default_group
