import pytest

from tests.support.ops_rows import OpsRows, sqlite_ops


@pytest.fixture(params=[pytest.param(name, marks=pytest.mark.live) for name in ("postgres", "mariadb")])
def server(request):
    return request.getfixturevalue(f"{request.param}_server")


@pytest.fixture
def ops(tmp_path):
    return sqlite_ops(tmp_path)


@pytest.fixture(
    params=["sqlite", *(pytest.param(name, marks=pytest.mark.live) for name in ("postgres", "mariadb"))]
)
def any_ops(request, tmp_path):
    """Empty OPS tables in each database that we can run."""
    if request.param == "sqlite":
        return sqlite_ops(tmp_path)
    return OpsRows(request.getfixturevalue(f"{request.param}_server").create_database())
