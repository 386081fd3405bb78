"""What `hop-lineage demo` suggests works on the sample that it wrote."""

import re

import pytest

from tests.support.command import hop_lineage


@pytest.mark.parametrize(
    ("sample", "slow"), [("city-bikes", "sat_trip_route"), ("coffee-roaster", "dw.dim_customer")]
)
def test_the_suggested_commands_work(tmp_path, monkeypatch, sample, slow):
    said = hop_lineage("demo", tmp_path, "--sample", sample).output
    monkeypatch.chdir(tmp_path)
    assert (tmp_path / re.search(r"dags/\w+\.py", said)[0]).is_file()
    *questions, alert, _serve = re.findall(r"^  hop-lineage (.*)", said, re.M)
    assert all(hop_lineage(*question.split()).stdout for question in questions)
    assert hop_lineage(*alert.split(), status=1).stderr == f"error SLOW_LOAD: {slow}\n"
