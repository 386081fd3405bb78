"""One project in one environment: the command's shared options, or a `hop_project` connection."""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True, kw_only=True)
class Settings:
    """
    :param home: The project folder, a path or URI. Not needed to read an export folder or a URL.
    :param environment_files: Hop environment files; a relative path starts from `home`.
    :param variables: Hop variables that win over every file.
    :param project_key: Instead of the project folder's name.
    :param group: The resource definition group. Default: the only one.
    :param models: Model files, instead of a group.
    :param source: Used instead of each view's own backend.
    :param published: Where each export also writes what the Lineage page needs.
    :param ops_url: A SQLAlchemy URL, instead of the project's execution metrics profile.
    :param ops_profile: Which execution metrics profile, when the project has several.
    :param ops_timezone: The zone of the times in the OPS tables. Default: UTC.
    :param git_url: For links to model files.
    """

    home: str | None = None
    environment_files: tuple[str, ...] = ()
    variables: Mapping[str, str] = field(default_factory=dict, repr=False)
    project_key: str | None = None
    group: str | None = None
    models: tuple[str, ...] = ()
    job_namespace: str | None = None
    dataset_namespace: str | None = None
    source: str | None = None
    published: str | None = None
    ops_url: str | None = field(default=None, repr=False)
    ops_profile: str | None = None
    ops_schema: str | None = None
    ops_timezone: str | None = None
    git_url: str | None = None
