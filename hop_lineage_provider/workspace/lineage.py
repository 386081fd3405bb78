"""The lineage of a project's models, derived once for each group and set of namespaces."""

import threading
from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING

from hop_lineage_provider.core.collecting import seldom_collecting, set_aside
from hop_lineage_provider.core.lineage import Lineage
from hop_lineage_provider.core.names import Namespaces
from hop_lineage_provider.hop.models.files import ModelFiles, Selection
from hop_lineage_provider.hop.project.metadata import GROUP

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
        #: They may date from before an edit.
        self._derivations: dict[_Key, Derivation] = {}

    def after_edits(self, paths: Collection[str]) -> "ModelLineage":
        """For a project in which nothing but the content of these model files has changed."""
        later = ModelLineage(self.models.without(paths), self._chosen)
        later._derivations = dict(self._derivations)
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

        # With one group, naming it or not is the same question.
        only = self.models.project.metadata.names(GROUP)
        key = (namespaces, None if only == [group] and not self._chosen else group)
        with self._lock, seldom_collecting():
            if key not in self._lineages:
                earlier = self._derivations.get(key)
                derivation = derive(self.models, self._readable_selection(group), namespaces, earlier)
                if not earlier and self.models.project.around.watch and len(derivation.linked) > _MANY_JOBS:
                    set_aside()
                self._derivations[key] = derivation
                self._lineages[key] = self._named(derivation.lineage, namespaces)
            index = self._derivations[key].index
            if (errors := index.broken.errors) and (whole or not index.selection.files):
                raise self.models.every_error(errors)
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
