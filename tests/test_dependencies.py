import ast
import sys
import tomllib
from importlib.metadata import packages_distributions

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.support.samples import ROOT

PYPROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())
REQUIRED = [Requirement(line) for line in PYPROJECT["project"]["dependencies"]]
OPTIONAL = [
    Requirement(line) for extra in PYPROJECT["project"]["optional-dependencies"].values() for line in extra
]
DEV = [Requirement(line) for line in PYPROJECT["dependency-groups"]["dev"]]


def imported_names():
    for file in (ROOT / "hop_lineage_provider").rglob("*.py"):
        for node in ast.walk(ast.parse(file.read_text())):
            if isinstance(node, ast.Import):
                yield from (alias.name.partition(".")[0] for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and not node.level:
                yield node.module.partition(".")[0]


def pins(name):
    pinned = map(Requirement, (ROOT / name).read_text().splitlines())
    here = (pin for pin in pinned if not pin.marker or pin.marker.evaluate())
    return {pin.name: next(iter(pin.specifier)).version for pin in here}


def test_every_library_that_is_imported_is_declared():
    declared = {requirement.name for requirement in REQUIRED + OPTIONAL}
    providers = packages_distributions()
    libraries = set(imported_names()) - sys.stdlib_module_names - {"hop_lineage_provider", "airflow"}
    assert "sqlglot" in libraries
    assert {
        name for name in libraries if not declared & set(map(canonicalize_name, providers[name]))
    } == set()


@pytest.mark.parametrize("file", ["constraints.txt", "constraints-oldest.txt"])
def test_the_constraints_are_current(file):
    pinned = pins(file)
    stale = [
        str(one) for one in REQUIRED + DEV if one.name not in pinned or pinned[one.name] not in one.specifier
    ]
    assert stale == [], "Run scripts/lock"


def test_the_oldest_constraints_are_the_lower_bounds():
    bounds = {one.name: part.version for one in REQUIRED for part in one.specifier if part.operator == ">="}
    pinned = pins("constraints-oldest.txt")
    assert {one.name: pinned[one.name] for one in REQUIRED} == bounds, "Run scripts/lock"
