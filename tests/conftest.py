import os
import tempfile
import uuid
from contextlib import ExitStack

import pytest
from hypothesis import settings

from tests.support.airflow import shared_airflow
from tests.support.browser import chromium
from tests.support.databases import mariadb, postgres
from tests.support.marquez import REAL_URL
from tests.support.samples import CITY_BIKES, writable_copy

# Importing Airflow writes to its home, which must not be the developer's own.
_AIRFLOW_HOME = tempfile.TemporaryDirectory(prefix="hop-airflow-home-")
os.environ["AIRFLOW_HOME"] = _AIRFLOW_HOME.name
# The same for servers and for fixtures that several tests share.
os.environ["XDG_CACHE_HOME"] = os.path.join(_AIRFLOW_HOME.name, "cache")
os.environ.pop("HOP_LINEAGE_CACHE", None)

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")

_running_airflow = ExitStack()


def _uses_airflow(item):
    return item is not None and "airflow" in item.fixturenames


def pytest_itemcollected(item):
    """Keeps the tests that share a server, or a file's fixtures, in one of xdist's processes."""
    if _uses_airflow(item):
        group = "airflow"
    elif item.get_closest_marker("live") and "browser" not in item.fixturenames:
        group = "stores"
    else:
        group = item.nodeid.partition("::")[0]
    item.add_marker(pytest.mark.xdist_group(group))


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    """The slowest go first, so that the quick ones even out the processes at the end."""
    if not REAL_URL:
        items[:] = [item for item in items if not item.get_closest_marker("real_marquez")]
    items.sort(key=lambda item: (not _uses_airflow(item), not item.get_closest_marker("live")))


@pytest.hookimpl(trylast=True)
def pytest_runtest_teardown(item, nextitem):
    """An idle Airflow would take the processor from every later test."""
    if _uses_airflow(item) and not _uses_airflow(nextitem):
        _running_airflow.close()


@pytest.fixture(autouse=True)
def own_cache(tmp_path_factory, monkeypatch):
    """What one test derived must not spare another its work."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.getbasetemp() / "caches" / uuid.uuid4().hex))


@pytest.fixture(scope="session")
def airflow(tmp_path_factory):
    with _running_airflow:
        yield _running_airflow.enter_context(shared_airflow(tmp_path_factory.mktemp("site")))


@pytest.fixture(scope="session")
def postgres_server():
    with postgres() as server:
        yield server


@pytest.fixture(scope="session")
def mariadb_server():
    with mariadb() as server:
        yield server


@pytest.fixture(scope="module")
def browser():
    """Not for the session: while Playwright runs, no other test can start an event loop."""
    with chromium() as started:
        yield started


@pytest.fixture
def bikes(tmp_path):
    """A copy of the city-bikes project that a test may change."""
    return writable_copy(CITY_BIKES, tmp_path)
