"""Three installs, each made the way that some user would.

wheel: with pip, into an existing Airflow that is the oldest we support.
sdist: with uv, into an existing Airflow that is the newest.
git:   from a git URL, into an empty environment.
"""

import shutil
from functools import cache
from types import SimpleNamespace

import pytest

from tests.support.environments import UV, Environment, output_of
from tests.support.git import commit
from tests.support.samples import ROOT

_STRAYS = (".venv/stray.py", ".demo/stray.db", "ui/node_modules/stray/index.js", "stray-notes.txt")


@pytest.fixture(scope="session")
def repository(tmp_path_factory):
    """The checkout as it is now, committed or not, with the litter of a working day."""
    copy = tmp_path_factory.mktemp("repository")
    names = output_of("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=ROOT)
    for name in names.split("\0"):
        if (ROOT / name).is_file():
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, copy / name)
    commit(copy)
    for name in _STRAYS:
        (copy / name).parent.mkdir(parents=True, exist_ok=True)
        (copy / name).touch()
    return copy


@pytest.fixture(scope="session")
def built(repository, tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    output_of(UV, "build", "--sdist", "--wheel", "--out-dir", folder, repository, cwd=folder)
    return SimpleNamespace(wheel=next(folder.glob("*.whl")), sdist=next(folder.glob("*.tar.gz")))


@pytest.fixture(scope="session")
def install(repository, built, tmp_path_factory):
    """Gives an environment by its kind. `.before` is what it held first, `.project` what `demo` wrote."""

    @cache
    def made(kind):
        new = Environment(tmp_path_factory.mktemp(kind))
        pins = ROOT / ("constraints-oldest.txt" if kind == "wheel" else "constraints.txt")
        if kind != "git":
            new.uv_pip("install", "--constraints", pins, "apache-airflow")
        new.before = new.versions()
        if kind == "wheel":
            new.pip("install", "--no-compile", built.wheel)
        elif kind == "sdist":
            new.uv_pip("install", built.sdist)
        else:
            new.uv_pip("install", "--constraints", pins, f"git+{repository.as_uri()}")
        new.project = new.folder / "sample"
        new.run("hop-lineage", "demo", new.project)
        return new

    return made
