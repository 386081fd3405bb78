"""The lineage of a project's models, derived once for each group and set of namespaces."""

import threading
from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING

from hop_lineage_provider.core.collecting import seldom_collecting, set_aside
from hop_lineage_provider.core.lineage import Lineage
from hop_lineage_provider.core.names import Namespaces
from hop_lineage_provider.hop.metadata import GROUP
from hop_lineage_provider.hop.model_files import ModelFiles, Selection

if TYPE_CHECKING:
    from hop_lineage_provider.lineage.derive import Derivation

_Key = tuple[Namespaces, str | None]
_MANY_JOBS = 2_000


class ModelLineage:
    def __init__(self, models: ModelFiles, chosen: Sequence[str]) -> None:
        """:param chosen: Model files to take instead of a group."""
        self.models = models
        self._chosen = chosen
        self._lock = threading.RLock()
        self._selections: dict[str | None, Selection] = {}
        self._lineages: dict[_Key, Lineage] = {}
        #: Each with the files that have been edited since.
        self._derivations: dict[_Key, tuple[Derivation, frozenset[str]]] = {}

    def after_edits(self, paths: Collection[str]) -> "ModelLineage":
        """For a project in which nothing but the content of these model files has changed."""
        later = ModelLineage(self.models.without(paths), self._chosen)
        later._derivations = {
            key: (one, edited.union(paths)) for key, (one, edited) in dict(self._derivations).items()
        }
        return later

    def selection(self, group: str | None) -> Selection:
        selection = self._readable_selection(group)
        if selection.errors:
            raise self.models.every_error(selection.errors)
        return selection

    def _readable_selection(self, group: str | None) -> Selection:
        with self._lock, seldom_collecting():
            if group not in self._selections:
                self._selections[group] = self.models.select(group, self._chosen)
            return self._selections[group]

    def lineage(self, namespaces: Namespaces, group: str | None, *, whole: bool = True) -> Lineage:
        """:param whole: A broken file is an error. Otherwise it is a warning, unless no model is left."""
        from hop_lineage_provider.lineage.derive import derive
        from hop_lineage_provider.lineage.rederive import rederive

        # With one group, naming it or not is the same question.
        only = self.models.project.metadata.names(GROUP)
        key = (namespaces, None if only == [group] and not self._chosen else group)
        with self._lock, seldom_collecting():
            if key not in self._lineages:
                selection = self._readable_selection(group)
                if key in self._derivations:
                    earlier, edited = self._derivations[key]
                    derivation = rederive(earlier, edited, self.models, selection, namespaces)
                else:
                    derivation = derive(self.models, selection, namespaces)
                    if self.models.project.around.watch and len(derivation.lineage.jobs) > _MANY_JOBS:
                        set_aside()
                self._derivations[key] = (derivation, frozenset())
                self._lineages[key] = self._named(derivation.lineage, namespaces)
            derivation = self._derivations[key][0]
            if derivation.errors and (whole or not derivation.model_names):
                raise self.models.every_error(derivation.errors)
            return self._lineages[key]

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

        return with_conventional_names(lineage, Databases(self.models.project))
