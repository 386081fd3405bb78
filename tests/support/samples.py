"""Where the sample projects are."""

import os
import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
CITY_BIKES = ROOT / "fixtures" / "city-bikes"
COFFEE_ROASTER = ROOT / "fixtures" / "coffee-roaster"
TABLE_TYPES = ROOT / "fixtures" / "table-types"
BRIDGES_AND_MAPS = ROOT / "fixtures" / "bridges-and-maps"

# Data Hopper EDW's own sample, and what it made of it. Not ours to ship, so read in place when present.
_OUTSIDE = ROOT.parent / "shared"
RETAIL = _OUTSIDE / "samples" / "retail-example"
RETAIL_ENVIRONMENT = RETAIL / "environments" / "local-docker-postgres.json"
REFERENCE = _OUTSIDE / "reference"
SMALL_PROJECTS = _OUTSIDE / "cases" / "models-0.15"

# In CI these tests run, and so fail, when it is missing.
needs_retail = pytest.mark.skipif(
    not (RETAIL.is_dir() and REFERENCE.is_dir()) and os.environ.get("CI") != "true",
    reason="Data Hopper EDW's retail sample is not here",
)


def writable_copy(project, folder):
    copy = Path(shutil.copytree(project, folder / project.name, copy_function=shutil.copyfile))
    for path in (copy, *copy.rglob("*")):
        if path.is_dir():
            path.chmod(0o755)
    return copy
