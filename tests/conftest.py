import os
import tempfile

import pytest
from hypothesis import settings

from tests.support.samples import CITY_BIKES, writable_copy

# Importing Airflow writes to its home, which must not be the developer's own.
_AIRFLOW_HOME = tempfile.TemporaryDirectory(prefix="hop-airflow-home-")
os.environ["AIRFLOW_HOME"] = _AIRFLOW_HOME.name

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@pytest.fixture
def bikes(tmp_path):
    """A copy of the city-bikes project that a test may change."""
    return writable_copy(CITY_BIKES, tmp_path)
