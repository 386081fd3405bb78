import pytest

from tests.support.projects import SmallProject
from tests.support.s3 import s3


@pytest.fixture(autouse=True)
def short_pauses(monkeypatch):
    monkeypatch.setattr("hop_lineage_provider.backends.http._FIRST_PAUSE", 0.001)


@pytest.fixture
def small(tmp_path):
    return SmallProject(tmp_path)


@pytest.fixture(scope="package")
def s3_server():
    with s3() as server:
        yield server
