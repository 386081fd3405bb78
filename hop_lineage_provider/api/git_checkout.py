"""An earlier revision of a project, laid out in a scratch folder. The user's checkout is not touched."""

import os
import shutil
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path

from hop_lineage_provider.core.errors import InputError

_KINDS = ("hdv", "hbv", "hdm", "hsm", "hlv", "json")


def check_out(home: Path, revision: str, scratch: Path, catalogs: Sequence[Path]) -> Path:
    """The project's home at that revision. A catalog that git does not hold is taken as it is today."""
    top = Path(os.fsdecode(_git(home, "rev-parse", "--show-toplevel").rstrip(b"\r\n")))
    try:
        commit = (
            _git(home, "rev-parse", "--verify", "--end-of-options", f"{revision}^{{commit}}").decode().strip()
        )
    except InputError as error:
        message = f"git knows no revision {revision}. In a shallow clone, fetch it first."
        raise InputError("UNKNOWN_REVISION", message) from error
    tree = scratch / "tree"
    tree.mkdir()
    # An index of our own: `git archive` would apply export-ignore, and a worktree would leave traces.
    index = {"GIT_INDEX_FILE": str(scratch / "index"), "GIT_LFS_SKIP_SMUDGE": "1"}
    _git(top, "-c", "core.sparseCheckout=false", "read-tree", commit, environment=index)
    files = _git(top, "ls-files", "-z", "--", *(f":(icase)*.{kind}" for kind in _KINDS), environment=index)
    _git(top, "checkout-index", "-z", "--stdin", f"--prefix={tree}/", environment=index, given=files)
    for catalog in (catalog.resolve() for catalog in catalogs):
        if (
            catalog.is_dir()
            and catalog.is_relative_to(top)
            and not (tree / catalog.relative_to(top)).exists()
        ):
            shutil.copytree(catalog, tree / catalog.relative_to(top), copy_function=shutil.copyfile)
    return tree / home.resolve().relative_to(top)


def _git(
    folder: Path, *arguments: str, environment: Mapping[str, str] | None = None, given: bytes = b""
) -> bytes:
    try:
        done = subprocess.run(
            ["git", *arguments],
            cwd=folder,
            env={**os.environ, **(environment or {})},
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
