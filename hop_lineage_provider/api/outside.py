"""What only the surroundings know. Airflow's hooks fill it in; the command has none of it."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from hop_lineage_provider.core.paths import AnyPath, to_path

if TYPE_CHECKING:
    from hop_lineage_provider.backends.config import BackendConfig


class Outside:
    #: False where the working directory is nobody's choice, so that a bare word can only be a name.
    bare_word_may_be_folder = True
    #: Where else a backend's name is looked up, for messages.
    also_looks_in: str | None = None

    def path(self, text: str) -> AnyPath:
        """A path or URI, with the credentials that it needs."""
        return to_path(text)

    def backend(self, name: str) -> "BackendConfig | None":
        return None

    def transport(self, name: str) -> Callable[[dict[str, Any]], None] | None:
        """A way of sending one event that is set up elsewhere. It raises if the event did not arrive."""
        return None
