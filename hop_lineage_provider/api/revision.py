"""Which commit a project is at, and where its files are in the team's git host."""

import re
import subprocess
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

from hop_lineage_provider.core.paths import AnyPath, scheme_of

_NAMES_A_FOLDER = re.compile(r"://[^/]+/[^/]+/.+/(blob|tree|src)/.")
_LOGIN = re.compile(r"(?<=://)[^/]*@")


class Revision(NamedTuple):
    commit: str | None = None
    #: The project's folder in the repository, with a closing slash, or empty.
    folder: str = ""


def revision_of(home: AnyPath) -> Revision:
    """Unknown if the project is not in a git checkout, or git is not installed."""
    if not isinstance(home, Path):
        return Revision()
    try:
        command = ["git", "-C", str(home), "rev-parse", "HEAD", "--show-prefix"]
        output = subprocess.run(command, capture_output=True, text=True, timeout=10, check=True).stdout
    except (OSError, subprocess.SubprocessError):
        return Revision()
    commit, _, folder = output.partition("\n")
    return Revision(commit, folder.strip("\n"))


def git_link(git_url: str | None, revision: Revision, file: str, line: int | None) -> str | None:
    """`git_url` is the repository, the project's folder in it, or a template with `{path}`."""
    if not git_url or scheme_of(git_url) not in ("http", "https"):
        return None
    if file.startswith("/") or scheme_of(file):
        return None  # It is outside the project, and so perhaps outside its repository.
    url = _LOGIN.sub("", git_url.strip()).rstrip("/")
    commit = revision.commit or "HEAD"
    if "{path}" in url:
        return (
            url.replace("{commit}", commit).replace("{line}", str(line or 1)).replace("{path}", quote(file))
        )
    if _NAMES_A_FOLDER.search(url):
        link = f"{url}/{quote(file)}"
    else:
        link = f"{url.removesuffix('.git')}/blob/{commit}/{quote(revision.folder + file)}"
    return f"{link}#L{line}" if line else link
