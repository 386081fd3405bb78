import pytest

from hop_lineage_provider.assets import table_asset


@pytest.mark.parametrize(
    ("namespace", "name", "uri"),
    [
        ("postgres://db:5432", "dw.public.orders", "postgres://db:5432/dw/public/orders"),
        ("postgres://db:5432", "dw.sales.eu.orders", "postgres://db:5432/dw/sales.eu/orders"),
        ("postgres://db:5432", "dw.public.顧客", "postgres://db:5432/dw/public/%E9%A1%A7%E5%AE%A2"),
        ("s3://bucket", "in/a.csv", "s3://bucket/in/a.csv"),
        ("Sales DB", "a/b?#", "hop://tables/Sales%20DB/a%2Fb%3F%23"),
        ("airflow://reserved", "t", "hop://tables/airflow%3A%2F%2Freserved/t"),
    ],
)
def test_any_name_gives_an_ascii_uri(namespace, name, uri):
    assert table_asset(namespace, name).uri == uri


def test_the_name_is_shown_as_it_is_unless_the_metadata_database_is_mysql(monkeypatch):
    assert table_asset("Vault", "顧客").name == "hop://tables/Vault/顧客"
    monkeypatch.setattr("airflow.sdk.definitions.asset.SQL_ALCHEMY_CONN", "mysql://")
    assert table_asset("Vault", "顧客").name.isascii()
