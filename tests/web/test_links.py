from types import SimpleNamespace
from urllib.parse import parse_qsl, urlsplit

from hop_lineage_provider.core.names import Layer
from hop_lineage_provider.core.question import TableSeed
from hop_lineage_provider.operators.links import LineageLink
from hop_lineage_provider.web.links import table_link, view_link
from hop_lineage_provider.web.visit import Parameters


def test_a_relative_link_has_no_leading_slash_and_an_absolute_one_keeps_the_sub_path():
    assert view_link("a") == "plugin/hop-lineage?view=a"
    assert (
        view_link(dag_id="d", base_url="https://host/team/")
        == "https://host/team/dags/d/plugin/hop-lineage-dag"
    )


def test_awkward_names_come_back_from_a_link_unchanged():
    link = table_link("Order Lines/50%+&#", layer=Layer.DM, model="顧客", wave="a:b")
    assert "Order%20Lines%2F" in link
    address = Parameters.parse(parse_qsl(urlsplit(link).query))
    assert address.question(None).seed == TableSeed("Order Lines/50%+&#", Layer.DM, "顧客")
    assert address.wave == "a:b"


def test_a_task_links_to_its_first_view_or_else_to_its_dags_tab():
    def link(**fields):
        return LineageLink().get_link(SimpleNamespace(**fields), ti_key=SimpleNamespace(dag_id="d"))

    assert link(hop_conn_id="edw", views=["a", "b"]) == "dags/d/plugin/hop-lineage-dag?project=edw&view=a"
    assert link(hop_conn_id="edw", views=[]) == "dags/d/plugin/hop-lineage-dag?project=edw"
