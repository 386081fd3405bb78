import pytest

from benchmarks.warehouses import SHAPES, grow
from tests.support.projects import workspace_of


@pytest.mark.parametrize("shape", SHAPES)
def test_a_grown_project_has_its_tables_and_no_doubts(shape, tmp_path):
    lineage = workspace_of(grow(shape, 90, tmp_path)).lineage()
    assert lineage.all_warnings() == ()
    assert sum(job.identity.layer != "SOURCE" for job in lineage.jobs.values()) == 90
