import pytest

from hop_lineage_provider.core.wording import badge_duration, report_duration


@pytest.mark.parametrize(
    ("milliseconds", "badge", "report"),
    [
        (0, "0s", "0.0s"),
        (999, "0s", "1.0s"),
        (59_949, "59s", "59.9s"),
        (59_999, "59s", "1m 0.0s"),
        (130_100, "2m 10s", "2m 10.1s"),
        (3_605_000, "1h 0m 5s", "1h 5.0s"),
        (93_600_000, "26h 0m 0s", "26h 0.0s"),
    ],
)
def test_durations(milliseconds, badge, report):
    assert (badge_duration(milliseconds), report_duration(milliseconds)) == (badge, report)
