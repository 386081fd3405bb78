"""One project in one environment: the command's shared options, or a `hop_project` connection."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from hop_lineage_provider.core.files import AnyPath, to_path

if TYPE_CHECKING:
    from hop_lineage_provider.backends.config import BackendConfig
    from hop_lineage_provider.backends.sending import Transport


@dataclass(frozen=True, kw_only=True)
class Settings:
    """
    :param home: The project folder, a path or URI. Not needed to read an export folder or a URL.
    :param environment_files: Hop environment files; a relative path starts from `home`.
    :param variables: Hop variables that win over every file.
    :param secrets: The same, for values that must never be shown. A name may be a resolver's `#{...}`.
    :param hop_config: A `hop-config.json` or its folder. `home` may then be a project's name, or be left out.
    :param environment: The name of an environment in `hop_config`.
    :param parents: Folders of the parent project, its parent and so on, instead of `hop_config`.
    :param metadata: A `metadata.json`, as a path or as its text. It wins over the metadata folders.
    :param project_key: Instead of the one that the project shows, by default its folder's name.
    :param group: The resource definition group. Default: the only one.
    :param models: Model files, instead of a group.
    :param naming: Of datasets: `hop`, or `openlineage` for that convention. Default: the backend's, or `hop`.
    :param source: Used instead of each view's own backend.
    :param published: Where each export also writes what the Lineage page needs.
    :param ops_url: A SQLAlchemy URL, instead of the project's execution metrics profile.
    :param ops_profile: Which execution metrics profile, when the project has several.
    :param ops_timezone: The zone of the times in the OPS tables. Default: UTC.
    :param executions: An execution information location of the project, or its folder, instead of OPS.
    :param git_url: For links to model files.
    :param pipelines: Globs of the `.hpl` and `.hwf` files to read, or `none`. Default: all but tests.
    :param cache: A folder or URI in which derived lineage is kept, or `none`. Default: `HOP_LINEAGE_CACHE`,
        else the user's cache folder.
    """

    home: str | None = None
    environment_files: tuple[str, ...] = ()
    variables: Mapping[str, str] = field(default_factory=dict, repr=False)
    secrets: Mapping[str, str] = field(default_factory=dict, repr=False)
    hop_config: str | None = None
    environment: str | None = None
    parents: tuple[str, ...] = ()
    metadata: str | None = field(default=None, repr=False)
    project_key: str | None = None
    group: str | None = None
    models: tuple[str, ...] = ()
    job_namespace: str | None = None
    dataset_namespace: str | None = None
    naming: str | None = None
    source: str | None = None
    published: str | None = None
    ops_url: str | None = field(default=None, repr=False)
    ops_profile: str | None = None
    ops_schema: str | None = None
    ops_timezone: str | None = None
    git_url: str | None = None
    pipelines: tuple[str, ...] = ()
    executions: str | None = None
    cache: str | None = field(default=None, repr=False)


class Connections:
    """Resolves the paths and backend names that a project does not define. Airflow has a subclass."""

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
        """Whether a connection that was used has been edited since."""
        return False
