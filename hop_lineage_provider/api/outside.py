"""What only the surroundings know. Airflow's hooks fill it in; the command has none of it."""

from typing import TYPE_CHECKING

from hop_lineage_provider.core.paths import AnyPath, to_path

if TYPE_CHECKING:
    from hop_lineage_provider.backends.config import BackendConfig
    from hop_lineage_provider.backends.transport import Transport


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

    def transport(self, name: str) -> "Transport | None":
        return None

    def changed(self) -> bool:
        """Whether anything that it has handed out would be different now."""
        return False
