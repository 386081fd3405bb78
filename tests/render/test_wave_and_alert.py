import lxml.html
import pytest

from hop_lineage_provider.ops.overview import read_overview
from hop_lineage_provider.ops.slow_load import SlowLoad
from hop_lineage_provider.render.alert import Alert
from hop_lineage_provider.render.wave import wave_html, wave_markdown, wave_text
from tests.support.ops_rows import Failed, sqlite_ops

MARKUP = '<img src="x">|[a](b)\x1b[31m\nnext'


@pytest.fixture
def wave(tmp_path):
    ops = sqlite_ops(tmp_path)
    for durations in ([1000, 1000, 0], [9000, Failed(10), 0]):
        ops.next_wave(f"{MARKUP}{len(ops.waves)}")
        ops.run(
            f"dm/{MARKUP}",
            dict(zip([MARKUP, "broken", "untimed"], durations, strict=True)),
            workflow_name=MARKUP,
        )
    with ops.open() as database:
        return read_overview(database)


def slow_load(table="f_sales", **fields):
    usual = {
        "layer": "DM",
        "model": "sales",
        "run_id": "r",
        "wave": "w",
        "finished_at": "2026-03-01T02:00:00",
    }
    times = {"last_ms": 9000, "baseline_ms": 3000, "baseline": "mean", "samples": 1}
    return SlowLoad(tables=[table], **usual | times | fields)


def test_html_keeps_names_as_text_and_asks_for_nothing(wave):
    page = lxml.html.fromstring(wave_html(wave).replace("\x1b", ""))
    assert not page.xpath("//img | //script | //link | //*[@src or @href]")
    assert '<img src="x">' in page.findtext(".//h1")
    assert [[bar.get("class") for bar in bars] for bars in page.find_class("bars")] == [
        ["ok", "slow"],
        ["ok", "failed"],
        ["unknown", "unknown"],
    ]


def test_markdown_and_text_keep_names_as_text(wave):
    markdown = wave_markdown(wave)
    assert "<img" not in markdown.replace("\\<img", "")
    rows = [line.replace("\\|", "") for line in markdown.splitlines() if line.startswith("| fact")]
    assert [row.count("|") for row in rows] == [12] * 3
    assert "\x1b" not in wave_text(wave)
    assert "Failed at broken" in wave_text(wave)


def test_an_alert_keeps_names_as_text():
    alert = Alert(MARKUP, [slow_load(MARKUP, marts=[MARKUP], url='https://airflow.test/?a="b"&c')])
    assert alert.subject.isprintable()
    page = lxml.html.fromstring(alert.html)
    assert (page.xpath("//img"), page.xpath("//a/@href")) == ([], [alert.url])


def test_a_storm_is_one_short_message_that_counts_what_it_leaves_out():
    marts = [f"mart_{number}" for number in range(500)]
    text = Alert("prod", [slow_load(f"table_{number}", marts=marts) for number in range(300)]).text
    assert len(text) < 3000
    assert all(part in text for part in ("300 slow loads in prod", "and 488 more", "and 283 more"))


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"limit_ms": 5000, "baseline_ms": None}, "took 9.0s, over its limit of 5.0s."),
        ({"whole_batch": True}, "Likely cause: f_sales, for which Hop wrote no row."),
        ({"rows_read": 10, "usual_rows_read": 0}, "10 read (usually 0)"),
        ({"rows_read": 10, "usual_rows_read": 10}, "10 read (as usual)"),
        ({"marts": []}, "Marts downstream: none."),
    ],
)
def test_wording(fields, words):
    assert words in Alert("prod", [slow_load(**fields)]).text
