"""Which files in a `published` folder are a project's own. Projects and environments may share one."""

import hashlib
import os
import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress

from hop_lineage_provider.api.project_facts import environment_name
from hop_lineage_provider.api.publication_file import Manifest, PublicationFile
from hop_lineage_provider.api.settings import Settings
from hop_lineage_provider.api.workspace import Workspace
from hop_lineage_provider.core.errors import InputError
from hop_lineage_provider.core.names import DEFAULT_JOB_NAMESPACE, Namespaces
from hop_lineage_provider.core.paths import scheme_of
from hop_lineage_provider.core.text_files import well_formed
from hop_lineage_provider.hop.project_key import is_checkout_name

SUFFIX = ".lineage.zip"

#: Where Airflow keeps the checkouts of a Dag bundle.
_BUNDLE_FOLDERS = frozenset({"versions", "tracking_repo"})
_SHORT_COMMIT = re.compile(r"(?=.*\d)[0-9a-f]{4,}")
_NOT_A_FOLDER = re.compile(r"^\w+://([^/]*@)?|\?.*")


def file_name(key: str, *identity: str | None) -> str:
    digest = hashlib.sha256(repr((key, *identity)).encode()).hexdigest()[:10]
    return f"{_stem(key)}-{digest}{SUFFIX}"


def home_folders(settings: Settings) -> tuple[str, ...]:
    """From the settings alone, so that a server without the project arrives at the same."""
    home = settings.home or ""
    if not scheme_of(home) and os.path.isdir(home):
        home = os.path.abspath(home)
    return tuple(filter(None, re.split(r"[/\\]", _NOT_A_FOLDER.sub("", well_formed(home)))))


def own_files(workspace: Workspace, files: Sequence[PublicationFile]) -> list[PublicationFile]:
    """:param files: Oldest first."""
    settings = workspace.settings
    tests: list[Callable[[Manifest], bool]] = []
    if key := _likely_key(workspace):
        exact = settings.project_key or any(file.manifest.project_key == key for file in files)
        home = home_folders(settings)
        tests.append(lambda manifest: manifest.project_key == key if exact else _is_from(manifest, home))
    if (settings.home or settings.job_namespace) and _plain(settings.job_namespace or DEFAULT_JOB_NAMESPACE):
        wanted = Namespaces((settings.job_namespace or "").strip())
        tests.append(lambda manifest: manifest.job_namespace == wanted.job_namespace(manifest.project_key))
    if settings.home or environment_name(workspace):
        tests.append(lambda manifest: manifest.environment == environment_name(workspace))
    own = [file for file in files if all(test(file.manifest) for test in tests)]
    if len(owners(own)) > 1:
        own = [file for file in own if file.manifest.home == home_folders(settings)] or own
    if len(owners(own)) > 1:
        raise InputError(
            "AMBIGUOUS_PUBLICATION",
            f"Several projects or environments in the published folder fit: {'; '.join(owners(own))}. "
            "Set the project key, give each a folder of its own, or remove the files that are not wanted.",
        )
    current = (own[-1].manifest.group, *own[-1].manifest.groups) if own else ()
    return [file for file in own if file.manifest.group in current]


def may_be_own(name: str, workspace: Workspace, own: Sequence[PublicationFile]) -> bool:
    """For a file that cannot be read, going by its name."""
    if own:
        last = own[-1].manifest
        identity = (last.project_key, last.job_namespace, last.environment)
        return any(name == file_name(*identity, group) for group in (None, *last.groups))
    key = _likely_key(workspace)
    return key is None or name.removesuffix(SUFFIX).rpartition("-")[0] == _stem(key)


def owners(files: Iterable[PublicationFile]) -> list[str]:
    manifests = (file.manifest for file in files)
    return sorted(
        {" ".join(filter(None, (m.project_key, m.environment, f"as {m.job_namespace}"))) for m in manifests}
    )


def _likely_key(workspace: Workspace) -> str | None:
    key = workspace.settings.project_key or _plain("".join(home_folders(workspace.settings)[-1:]))
    if key is None and workspace.has_project:
        with suppress(InputError):
            return workspace.project.key
    return key


def _is_from(manifest: Manifest, home: tuple[str, ...]) -> bool:
    """A project whose key is not its folder's name is known by that folder's path."""
    if not home or manifest.home is None:
        return bool(home) and manifest.key_is_found
    if manifest.home == home or not (manifest.key_is_found and manifest.home):
        return manifest.home == home
    theirs = manifest.home
    named, their_named = ([name for name in path if not _is_checkout(name)] for path in (home, theirs))
    if named == their_named or named[-1:] == [manifest.project_key]:
        return True
    # Paths that differ are two projects, unless the two machines are laid out differently.
    in_bundle = [not _BUNDLE_FOLDERS.isdisjoint(path) for path in (home, theirs)]
    if home[0] == theirs[0] and in_bundle[0] == in_bundle[1]:
        return False
    if _is_checkout(home[-1]):
        return _is_checkout(theirs[-1]) and home[-1] != theirs[-1]
    return home[-1] == theirs[-1]


def _is_checkout(folder: str) -> bool:
    return folder in _BUNDLE_FOLDERS or is_checkout_name(folder) or bool(_SHORT_COMMIT.fullmatch(folder))


def _stem(key: str) -> str:
    return re.sub(r"[^A-Za-z0-9_-]", "_", key)[:60]


def _plain(text: str) -> str | None:
    """None for what only the project could spell out."""
    return None if text in ("", ".", "..") or "${" in text or "%%" in text else text
