import pytest

from hop_lineage_provider.core.errors import FileError
from hop_lineage_provider.hop.policy import Policy, read_policy
from tests.support.projects import write
from tests.support.samples import ROOT


def test_a_stored_policy_opens_whole():
    assert read_policy(ROOT / "tests" / "stored" / "policy-1.toml").model_dump() == {
        "version": 1,
        "fail_on": "WARNING",
        "severity": {"SQL_CHANGED": "BLOCKING", "TABLE_ADDED": "INFO"},
        "marks": {"email": ("*email*", "sat_member.contact"), "date of birth": ("born_on",)},
        "outputs": ("bv_*",),
        "rules": (
            {
                "name": "no clear email in a mart",
                "marks": ("email",),
                "layers": ("DM",),
                "tables": ("report_*",),
                "exceptions": ("d_member.email",),
                "allow_masked": False,
            },
        ),
    }


def test_no_file_or_an_empty_one_is_the_default(tmp_path):
    assert read_policy(tmp_path / "none.toml") == read_policy(write(tmp_path / "empty.toml", "")) == Policy()


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("version = 2\nnew_key = 1", "version"),
        (
            "failon = 'info'",
            "unknown key 'failon'. The keys here are version, fail_on, severity, marks, outputs, rule",
        ),
        ("fail_on = 'fatal'", "fail_on: .*'NEVER'"),
        ("[severity]\nSQL_CHANGED = 'high'", "severity.SQL_CHANGED: .*'BLOCKING'"),
        ("[severity]\nSQL_CHANGE = 'info'", "SQL_CHANGE is no type of change. Try SQL_CHANGED"),
        ("[[rule]]\nname = 'a'\nmarks = 'b'\nlayer = 'DM'", "rule.0: unknown key 'layer'"),
        ("[[rule]]\nname = 'a'\nmarks = 'b'", "needs `layers` or `tables`"),
        ("[[rule]]\nname = 'a'\nmarks = 'b'\nlayers = 'mart'", "'DM'"),
        ("[marks", "not valid TOML"),
    ],
)
def test_a_mistake_is_named(tmp_path, text, said):
    with pytest.raises(FileError, match=f"policy.toml.*{said}"):
        read_policy(write(tmp_path / "policy.toml", text), ["SQL_CHANGED", "TABLE_ADDED"])
