"""A view as SVG, Markdown, Mermaid and HTML."""

import json

import pytest
from lxml import etree, html
from markdown_it import MarkdownIt

from hop_lineage_provider.core.view import LoadState, LoadTime
from hop_lineage_provider.core.warning import LineageWarning
from hop_lineage_provider.render.view_html import offline_html
from hop_lineage_provider.render.view_page import view_page
from hop_lineage_provider.render.view_svg import view_svg
from hop_lineage_provider.render.view_text import view_markdown, view_mermaid
from tests.support.views import table, view_of, with_node

AWKWARD = ['<b>"x"&amp;</b>', "</script><!--", "a|b *c* `d` [e](f) _g_", "```", "end", "顧客", "a\\"]
VAULT = {"hub_a": ["crm"], "sat_a": ["crm", "hub_a"], "lnk_a": ["hub_a"], "bv_a": ["sat_a"], "d_a": ["bv_a"]}


def cards(view):
    root = etree.fromstring(view_svg(view).encode())
    return {card.get("data-id"): card for card in root.iterfind(".//*[@data-id]")}


def texts(card):
    return ["".join(text.itertext()) for text in card.iterfind(".//{*}text")]


def test_a_card_names_its_table_type_and_layer_and_the_seed_is_marked():
    drawn = cards(view_of(VAULT))
    assert texts(drawn[table("sat_a").id]) == ["sat_a", "Satellite · DV"]
    assert texts(drawn[table("d_a").id]) == ["d_a", "Dimension · DM", "SEED"]


def test_every_kind_has_an_icon_of_its_own():
    icons = {card.find("{*}path").get("d") for card in cards(view_of({**VAULT, "f_a": ["d_a"]})).values()}
    assert len(icons) == 8


@pytest.mark.parametrize(
    ("load", "text", "tone"),
    [
        (LoadTime(LoadState.MEASURED, 20_001, 10_000, slow=True), "slow 20s / 10s", "slow"),
        (LoadTime(LoadState.MEASURED, 20_000, 10_000), "20s / 10s", "normal"),
        (LoadTime(LoadState.FAILED, 20_000), "failed", "failed"),
        (LoadTime(LoadState.NOT_MEASURED), "not measured", "muted"),
        (LoadTime(LoadState.MEASURED, 45_000, origin="export"), "45s export", "muted"),
    ],
)
def test_a_badge_says_its_state_in_words_too(load, text, tone):
    card = cards(with_node(view_of(VAULT), "sat_a", load=load))[table("sat_a").id]
    assert texts(card)[-1] == text
    assert tone in card.get("class").split()


def test_a_partial_answer_says_so_in_every_format():
    view = view_of(VAULT, warnings=(LineageWarning("BADSQL", "bv a does not parse"),))
    view = with_node(view, "hub_a", cut_upstream=3)
    assert "+3" in texts(cards(view)[table("hub_a").id])
    for render in (view_svg, view_markdown, view_mermaid):
        assert "bv a does not parse" in render(view)
        assert "3 more" in render(view)


def test_a_long_name_keeps_both_ends_and_is_whole_in_the_hover_text():
    name = "start" + "x" * 300 + "end"
    card = cards(view_of({"hub_a": [name]}))[table(name).id]
    assert texts(card)[0].startswith("start")
    assert texts(card)[1].endswith("end")
    assert len(texts(card)[0]) < 60
    assert card.findtext("{*}title").startswith(name)


def test_the_svg_needs_nothing_that_only_browsers_have():
    svg = view_svg(view_of(VAULT))
    assert "var(" not in svg
    assert "foreignObject" not in svg


def test_names_stay_text_in_svg():
    drawn = cards(view_of({"hub_a": [*AWKWARD, "bell\x07"]}))
    assert [texts(drawn[table(name).id])[0] for name in AWKWARD] == AWKWARD


def test_names_stay_text_in_markdown():
    page = html.fromstring(
        MarkdownIt("gfm-like", {"linkify": False}).render(view_markdown(view_of({"hub_a": AWKWARD})))
    )
    assert set(AWKWARD) <= {row[0].text for row in page.iterfind(".//tbody/tr")}
    assert len(page.findall(".//pre")) == 1


def test_names_stay_text_in_mermaid():
    lines = view_mermaid(view_of({"hub_a": AWKWARD}, jobs=False)).splitlines()
    labels = [line.split('["', 1)[1].removesuffix('"]') for line in lines if "<br>" in line]
    assert len(labels) == len(AWKWARD) + 1
    assert not set("".join(labels).replace("<br>", "")) & set('<>"`[]|\\')
    assert sum("-->" in line for line in lines) == len(AWKWARD)


def test_names_stay_text_in_the_offline_file():
    page = html.fromstring(offline_html(view_page(view_of({"hub_a": AWKWARD}, AWKWARD[1]))))
    graph = json.loads(page.get_element_by_id("graph").text)
    assert set(AWKWARD) <= {node["name"] for node in graph["nodes"]}
    assert len(page.findall(".//script")) == 2
