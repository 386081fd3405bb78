import pytest

from hop_lineage_provider.core.dataset import Location
from hop_lineage_provider.core.errors import InputError
from hop_lineage_provider.events.naming import conventional_name
from tests.support.projects import SmallProject, codes_of, hub, satellite


@pytest.fixture
def small(tmp_path):
    return SmallProject(tmp_path)


@pytest.mark.parametrize(
    ("plugin", "settings", "namespace", "name"),
    [
        ("POSTGRESQL", {"hostname": "DB.example"}, "postgres://db.example:5432", "dw.public.hub_a"),
        (
            "POSTGRESQL",
            {"attributes": {"PREFERRED_SCHEMA_NAME": "sales.eu"}},
            "postgres://db:5432",
            "dw.sales.eu.hub_a",
        ),
        (
            "POSTGRESQL",
            {"manualUrl": "jdbc:postgresql://me:pw@[::1]:6/x?ssl=true"},
            "postgres://[::1]:6",
            "x.public.hub_a",
        ),
        ("MARIADB", {"port": "3307"}, "mysql://db:3307", "dw.Hub_A"),
        ("MSSQLNATIVE", {"port": "1433"}, "mssql://db:1433", "dw.dbo.Hub_A"),
        ("MSSQL", {}, "mssql://db:1433", "dw.dbo.Hub_A"),
        ("SNOWFLAKE", {"hostname": "org-acct", "warehouse": "w"}, "snowflake://org-acct", "DW.PUBLIC.HUB_A"),
        ("ORACLE", {"port": "1521", "username": "edw"}, "oracle://db:1521", "dw.EDW.HUB_A"),
        (
            "REDSHIFT",
            {"hostname": "c.x1.eu-west-1.redshift.amazonaws.com"},
            "redshift://c.eu-west-1:5439",
            "dw.public.hub_a",
        ),
    ],
)
def test_a_table_is_named_by_where_it_is(small, plugin, settings, namespace, name):
    small.connection("DW", plugin, **settings)
    small.model("vault.hdv", hub("Hub_A"))
    [output] = small.job("Hub_A", naming="openlineage").outputs
    assert output.key[1:] == (namespace, name)
    assert (output.location.hop_namespace, output.location.hop_name) == ("DW", "Hub_A")


@pytest.mark.parametrize(
    ("uri", "namespace", "name"),
    [
        ("file:///data/in/a%20b.csv", "file", "/data/in/a b.csv"),
        ("s3a://bucket/in/a.csv", "s3://bucket", "in/a.csv"),
        ("hdfs://nn:8020/in", "hdfs://nn:8020", "/in"),
    ],
)
def test_a_file_is_named_by_its_path(uri, namespace, name):
    assert conventional_name(Location("CSV", folder="in", uri=uri))[1:] == (namespace, name)


def test_two_feeds_of_one_table_are_one_input_and_every_column_edge_points_at_an_input(small):
    small.feed("cities", "id", "city", table="person")
    person = hub("hub_person") | {"recordSources": {"recordSource": ["crm", "cities"]}}
    small.model("vault.hdv", person, satellite("sat_person", "hub_person", "name"))
    assert len(small.job("hub_person").inputs) == 2
    assert [one.key.name for one in small.job("hub_person", naming="openlineage").inputs] == [
        "crm.public.person"
    ]
    for job in small.workspace(naming="openlineage").lineage().jobs.values():
        assert {edge.source.dataset for edge in job.column_edges} <= {one.key for one in job.inputs}
        assert {edge.target_dataset for edge in job.column_edges} == {job.outputs[0].key}


def test_a_table_on_an_unknown_server_keeps_its_name_and_says_so(small):
    small.connection("DW", hostname="${NOT_SET}")
    lineage = small.workspace(naming="openlineage").lineage()
    assert {key.namespace for key in lineage.datasets} == {"DW", "postgres://db:5432"}
    assert "NAME_NOT_CONVENTIONAL" in codes_of(lineage)


def test_a_misspelt_naming_is_refused(small):
    with pytest.raises(InputError, match="hop or openlineage"):
        small.workspace(naming="open-lineage").lineage()
