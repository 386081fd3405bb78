"""Files that users have stored must open, whole, in every later release. Never edit the samples."""

import pytest

from hop_lineage_provider.core.errors import FileError
from hop_lineage_provider.core.names import Layer
from hop_lineage_provider.core.question import Direction, Question, TableSeed
from hop_lineage_provider.hop.accepted_changes import read_accepted
from hop_lineage_provider.hop.variables import Variables
from hop_lineage_provider.hop.view_file import read_view
from tests.support.projects import write
from tests.support.samples import ROOT

STORED = ROOT / "tests" / "stored"


def test_a_saved_view():
    assert read_view(STORED / "view-1.hlv", Variables({})) == Question(
        TableSeed("f_trips", Layer.DM, "trips"),
        Direction.BOTH,
        depth=8,
        include_jobs=False,
        layers=frozenset({Layer.SOURCE, Layer.DM, Layer.PIPELINE}),
        backend="Models",
        group="bikes",
        name="view-1",
        description="Where trips come from",
        model_filename="${PROJECT_HOME}/models/trips.hdm",
    )


def test_accepted_changes(tmp_path):
    [one] = read_accepted(STORED / "accepted-1.toml")
    assert (one.type, one.table, one.column, one.reason) == (
        "FIELD_REMOVED",
        "sat_member",
        "email",
        "Erased on request",
    )
    with pytest.raises(FileError, match="version"):
        read_accepted(write(tmp_path / "later.toml", "version = 2"))
