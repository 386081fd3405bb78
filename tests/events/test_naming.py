import pytest

from hop_lineage_provider.core.dataset import Location
from hop_lineage_provider.core.errors import InputError
from hop_lineage_provider.events.naming import conventional_name
from hop_lineage_provider.graph.index import index_of
from hop_lineage_provider.lineage.databases import Databases
from hop_lineage_provider.lineage.sql.parsing import TableName
from tests.support.projects import SmallProject, business_table, codes_of, hub, satellite


@pytest.fixture
def small(tmp_path):
    return SmallProject(tmp_path)


def named(small, plugin, **settings):
    small.connection("DW", plugin, **settings)
    small.model("vault.hdv", hub("Hub_A"))
    [output] = small.job("Hub_A", naming="openlineage").outputs
    return output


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
    output = named(small, plugin, **settings)
    assert output.key[1:] == (namespace, name)
    assert (output.location.hop_namespace, output.location.hop_name) == ("DW", "Hub_A")


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("postgresql://h/x?currentSchema=Vault,public", "postgres://h:5432 x.vault.hub_a"),
        ("postgresql://h/x?ssl=true&currentSchema=%22Vault%22", "postgres://h:5432 x.Vault.hub_a"),
        ("postgresql://h:6,i:7/x?options=-c%20search_path=$user,vault", "postgres://h:6 x.vault.hub_a"),
        ("snowflake://o-a.snowflakecomputing.com/?db=x&schema=raw", "snowflake://o-a X.RAW.HUB_A"),
        ("db2://h:5/X:currentSchema=raw;", "db2://h:5 X.RAW.HUB_A"),
        ("sqlserver://H\\Blue;databaseName=x", "mssql://h/blue x.dbo.Hub_A"),
        ("sqlserver://h;instanceName=blue;database=x", "mssql://h/blue x.dbo.Hub_A"),
        ("sqlserver://h\\blue:1500;databaseName=x", "mssql://h:1500 x.dbo.Hub_A"),
        ("sqlserver://;serverName=h;portNumber=1500;databaseName=x", "mssql://h:1500 x.dbo.Hub_A"),
        ("jtds:sqlserver://h:1433/x;instance=blue", "mssql://h/blue x.dbo.Hub_A"),
        ("mysql:loadbalance://h,i/x", "mysql://h:3306 x.Hub_A"),
        ("oracle:thin:@h:7/svc", "oracle://h:7 svc.HUB_A"),
        ("oracle:thin:@h:sid", "oracle://h:1521 sid.HUB_A"),
        ("oracle:thin:me/pw@tcps://h/svc:pooled?x=1", "oracle://h:1521 svc.HUB_A"),
        (
            "oracle:thin:@(DESCRIPTION=(ADDRESS=(HOST=h)(PORT=7))(CONNECT_DATA=(SID=s)))",
            "oracle://h:7 s.HUB_A",
        ),
        ("oracle:thin:@an_alias", "DW Hub_A"),
    ],
)
def test_a_manual_url_gives_the_server_database_and_schema(small, url, expected):
    assert " ".join(named(small, "GENERIC", manualUrl=f"jdbc:{url}").key[1:]) == expected


@pytest.mark.parametrize(
    ("plugin", "settings", "expected"),
    [
        ("POSTGRESQL", {"port": "-1"}, "postgres://db:5432 dw.public.hub_a"),
        ("MSSQLNATIVE", {"port": "-1", "instanceName": "blue"}, "mssql://db/blue dw.dbo.Hub_A"),
        ("MSSQLNATIVE", {"instanceName": "MSSQLSERVER"}, "mssql://db:1433 dw.dbo.Hub_A"),
        ("ORACLE", {"databaseName": "/svc", "username": "edw"}, "oracle://db:1521 svc.EDW.HUB_A"),
        ("ORACLE", {"databaseName": "/svc", "connectionType": "SERVICE_NAME"}, "oracle://db:1521 svc.HUB_A"),
    ],
)
def test_fields_are_read_as_hop_reads_them(small, plugin, settings, expected):
    assert " ".join(named(small, plugin, **settings).key[1:]) == expected


@pytest.mark.parametrize(
    ("attributes", "name"),
    [
        ({"EXTRA_OPTION_POSTGRESQL.currentSchema": "Raw"}, "dw.raw.hub_a"),
        ({"EXTRA_OPTION_POSTGRESQL.currentSchema": "raw", "PREFERRED_SCHEMA_NAME": "Own"}, "dw.own.hub_a"),
        ({"QUOTE_ALL_FIELDS": "Y", "EXTRA_OPTION_POSTGRESQL.currentSchema": "Raw"}, "dw.raw.Hub_A"),
        ({"QUOTE_ALL_FIELDS": "Y", "PREFERRED_SCHEMA_NAME": "Own"}, "dw.Own.Hub_A"),
        ({"QUOTE_ALL_FIELDS": "Y", "FORCE_IDENTIFIERS_TO_UPPERCASE": "Y"}, "dw.public.HUB_A"),
        ({"QUOTE_ALL_FIELDS": "N", "PREFERRED_SCHEMA_NAME": "Raw-Vault"}, "dw.Raw-Vault.hub_a"),
    ],
)
def test_a_name_has_the_schema_and_case_that_the_database_stores(small, attributes, name):
    assert named(small, "POSTGRESQL", attributes=attributes).key.name == name


def test_hop_does_not_quote_what_only_hand_written_sql_names(small):
    small.connection("DW", attributes={"QUOTE_ALL_FIELDS": "Y"})
    small.model("rules.hbv", business_table("report", "select rate from Fx.Rates"))
    assert [one.key.name for one in small.job("report", naming="openlineage").inputs] == ["dw.fx.rates"]


@pytest.mark.parametrize(
    ("host", "account"),
    [
        ("Org-Acct.privatelink.snowflakecomputing.com", "org-acct"),
        ("xy123", "xy123.us-west-1.aws"),
        ("xy123.eu-west-1", "xy123.eu-west-1.aws"),
        ("xy123.eu-west-1.privatelink", "xy123.eu-west-1.aws"),
        ("xy123.east-us-2.privatelink", "xy123.east-us-2.azure"),
        ("xy123.europe-west4.gcp.snowflakecomputing.com", "xy123.europe-west4.gcp"),
    ],
)
def test_a_snowflake_account_has_one_name_however_it_is_reached(small, host, account):
    assert named(small, "SNOWFLAKE", hostname=host, port="443").key.namespace == f"snowflake://{account}"


def test_connections_meet_exactly_when_they_reach_one_table(small):
    small.connection("blue", "MSSQLNATIVE", instanceName="blue", databaseName="x")
    small.connection("green", "MSSQLNATIVE", instanceName="green", databaseName="x")
    small.connection("manual", "MSSQLNATIVE", manualUrl="jdbc:sqlserver://DB\\blue;databaseName=x")
    databases = Databases(small.workspace().project)
    blue, green, manual = (databases[name].address(TableName("t")) for name in ("blue", "green", "manual"))
    assert blue == manual != green


@pytest.mark.parametrize(
    ("masks", "names"),
    [
        ([r"day-\d+\.csv"], ["/in"]),
        ([r"^a\.csv$", "b.csv"], ["/in/a.csv", "/in/b.csv"]),
        ([".*csv", ".*csv"], ["/in"]),
        (["a.*", "b.*"], ["feed0", "feed1"]),
    ],
)
def test_a_mask_is_no_part_of_a_name_and_different_files_stay_apart(small, masks, names):
    feeds = [f"feed{number}" for number in range(len(masks))]
    for feed, mask in zip(feeds, masks, strict=True):
        source = {"sourceType": "CSV", "fields": [{"name": "id", "hopType": 2}]}
        small.feed(feed, dvSource=source, physicalFile={"folder": "/in", "includeFileMask": mask})
    small.model("vault.hdv", hub("hub_person") | {"recordSources": {"recordSource": feeds}})
    assert [one.key.name for one in small.job("hub_person", naming="openlineage").inputs] == names
    warned = "NAME_NOT_CONVENTIONAL" in codes_of(small.workspace(naming="openlineage").lineage())
    assert warned == (names == feeds)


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


@pytest.mark.parametrize("plugin", ["POSTGRESQL", "ORACLE", "MSSQLNATIVE", "MYSQL"])
@pytest.mark.parametrize("table", ["Hub_A", '"Hub A"', "[dw].[Hub]", "sales.Straße", '"a.B"', "`ǆ`"])
@pytest.mark.parametrize("naming", ["hop", "openlineage"])
def test_a_table_is_found_by_each_of_its_names(small, plugin, table, naming):
    small.connection("DW", plugin)
    small.model("vault.hdv", hub("hub_a", tableName=table))
    index = index_of(lineage := small.workspace(naming=naming).lineage())
    assert len(index.datasets_by_name) > len(lineage.datasets)
    assert {name: index.datasets_named(name) for name in index.datasets_by_name} == index.datasets_by_name
