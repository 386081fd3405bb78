"""A project's place in git: its commit, its links, and its earlier revisions."""

import os
import re
import shutil
import subprocess
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

from hop_lineage_provider.core.errors import InputError
from hop_lineage_provider.core.files import AnyPath, scheme_of
from hop_lineage_provider.hop.policy import POLICY_FILE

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


_SUFFIXES = (".hdv", ".hbv", ".hdm", ".hsm", ".json", ".hpl", ".hwf", ".sql", ".properties")
_PATTERNS = tuple(f":(icase)*{suffix}" for suffix in (*_SUFFIXES, POLICY_FILE))


class Checkout(NamedTuple):
    """A project at some revision."""

    home: Path
    #: By a path of today, the file that is read instead.
    stand_ins: dict[str, Path]


def check_out(
    home: Path, revision: str, scratch: Path, folders: Sequence[Path], read: Collection[Path]
) -> Checkout:
    """What git does not hold is taken as it is today: `folders`, and all outside the repository.

    :param folders: Such as catalogs and parent projects.
    :param read: The files that the project reads today, in it or not.
    """
    top, commit = _top(home), _commit(home, revision)
    tree, names = _check_out(top, commit, scratch, _kinds(top, read))
    for folder in (folder.resolve() for folder in folders):
        if folder.is_dir() and folder.is_relative_to(top) and not (tree / folder.relative_to(top)).exists():
            shutil.copytree(folder, tree / folder.relative_to(top), copy_function=shutil.copyfile)
    # A path that starts with `..` must lead from the copy to where it leads from the project.
    outside = [one for one in (*folders, *read) if not one.is_relative_to(top)]
    for real, copy in zip(top.parents, tree.parents, strict=False):
        below = (one.relative_to(real) for one in outside if real in one.parents)
        for name in {one.parts[0] for one in below}:
            with suppress(OSError):
                (copy / name).symlink_to(real / name)
    # These are for whatever names a file by its whole path.
    return Checkout(tree / home.resolve().relative_to(top), {str(top / name): tree / name for name in names})


def check_out_edits(
    home: Path,
    revision: str,
    scratch: Path,
    catalogs: Sequence[Path],
    read: Iterable[str],
    beside: Iterable[Path],
) -> Checkout | None:
    """Only the files that were edited since that revision, each as it was. Much quicker than `check_out`.

    None unless edits inside the project are all that has happened to it.

    :param read: The paths in the project of all the files that count.
    :param beside: Those that count outside the project.
    """
    top, commit = _top(home), _commit(home, revision)
    folder = f"{home.resolve().relative_to(top).as_posix()}/".removeprefix("./")
    # Any other letter than H is a file whose changes git does not look for.
    tracked = _names(_git(top, "ls-files", "-z", "-v", "--stage", "--", *_PATTERNS))
    changes = _names(
        _git(top, "diff", "-z", "--name-status", "--no-renames", commit, "--", *_kinds(top, beside))
    )
    # A link is read under another name than the one that git tells an edit by.
    edited, held = changes[1::2], {line.partition("\t")[2] for line in tracked if line.startswith("H 100")}
    if set(changes[::2]) - {"M"} or any(line[0] != "H" for line in tracked):
        return None
    inside = (f"{folder}{one.relative_to(home).as_posix()}/" for one in catalogs if one.is_relative_to(home))
    unheld = tuple(one for one in inside if not any(name.startswith(one) for name in held))
    unknown = (name for name in read if folder + name not in held and not (folder + name).startswith(unheld))
    if any((home / name).is_file() for name in unknown):
        return None
    if not all(name.startswith(folder) and not (top / name).is_symlink() for name in edited):
        return None
    tree, _ = _check_out(top, commit, scratch, edited, exactly=True)
    return Checkout(home, {str(home / name.removeprefix(folder)): tree / name for name in edited})


def _kinds(top: Path, read: Iterable[Path]) -> list[str]:
    """As git's patterns: the usual kinds, and those of these files. SQL may be in a file of any name."""
    odd = {one.resolve() for one in read if one.suffix.lower() not in _SUFFIXES and one.is_file()}
    return [*_PATTERNS, *(f":(literal){one.relative_to(top)}" for one in odd if one.is_relative_to(top))]


def _top(home: Path) -> Path:
    return Path(os.fsdecode(_git(home, "rev-parse", "--show-toplevel").rstrip(b"\r\n")))


def _commit(home: Path, revision: str) -> str:
    try:
        return (
            _git(home, "rev-parse", "--verify", "--end-of-options", f"{revision}^{{commit}}").decode().strip()
        )
    except InputError as error:
        message = f"git knows no revision {revision}. In a shallow clone, fetch it first."
        raise InputError("UNKNOWN_REVISION", message) from error


def _check_out(
    top: Path, commit: str, scratch: Path, paths: Sequence[str], *, exactly: bool = False
) -> tuple[Path, Sequence[str]]:
    """The copy of `top`, and the files in it.

    :param exactly: The paths are names of files. Otherwise they are patterns.
    """
    # Under the same whole path, so that the folders around it can be the same too.
    tree = scratch / "tree" / top.relative_to(top.anchor)
    tree.mkdir(parents=True)
    # An index of our own: `git archive` would apply export-ignore, and a worktree would leave traces.
    index = {"GIT_INDEX_FILE": str(scratch / "index"), "GIT_LFS_SKIP_SMUDGE": "1"}
    _git(top, "-c", "core.sparseCheckout=false", "read-tree", commit, environment=index)
    names = paths if exactly else _names(_git(top, "ls-files", "-z", "--", *paths, environment=index))
    files = b"".join(os.fsencode(name) + b"\0" for name in names)
    _git(top, "checkout-index", "-z", "--stdin", f"--prefix={tree}/", environment=index, given=files)
    return tree, names


def _names(listing: bytes) -> list[str]:
    return os.fsdecode(listing).split("\0")[:-1]


def _git(
    folder: Path, *arguments: str, environment: Mapping[str, str] | None = None, given: bytes = b""
) -> bytes:
    try:
        done = subprocess.run(
            ["git", *arguments],
            cwd=folder,
            env={**os.environ, "GIT_OPTIONAL_LOCKS": "0", **(environment or {})},
            input=given,
            capture_output=True,
        )
    except OSError as error:
        raise InputError("GIT_FAILED", f"git cannot be run: {error.strerror}") from error
    if done.returncode:
        raise InputError(
            "GIT_FAILED", f"git failed in {folder}: {done.stderr.decode(errors='replace').strip()}"
        )
    return done.stdout
