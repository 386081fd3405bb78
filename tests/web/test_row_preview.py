import pytest

from hop_lineage_provider.core.errors import ServiceError
from hop_lineage_provider.ops.connect import Timeouts, parse_url
from hop_lineage_provider.web import row_preview
from hop_lineage_provider.web.row_preview import PreviewTable, read_rows
from tests.support.databases import PASSWORD, execute, postgres

pytestmark = pytest.mark.live


@pytest.fixture(scope="module")
def url():
    with postgres() as server:
        url = server.create_database()
        execute(
            url,
            "CREATE SCHEMA Mart",
            "CREATE TABLE Mart.F_Trips AS SELECT n, '\\x01ff'::bytea AS key, NULL AS note "
            "FROM generate_series(1, 9) n",
            'CREATE TABLE "a""; DROP TABLE mart.f_trips; --" AS SELECT 1 AS n',
            "CREATE VIEW endless AS SELECT pg_sleep(600)::text",
        )
        yield parse_url(url)


def test_names_fold_as_they_did_when_hop_created_the_table(url):
    rows = read_rows(PreviewTable("dw", url, "Mart", "F_Trips"), 2)
    assert rows == (["n", "key", "note"], [["1", "01ff", None], ["2", "01ff", None]])


def test_a_name_stays_a_name(url):
    assert read_rows(PreviewTable("dw", url, None, 'a"; DROP TABLE mart.f_trips; --'), 5).rows == [["1"]]


def test_a_slow_query_is_stopped(url, monkeypatch):
    monkeypatch.setattr(row_preview, "SHORT_WAIT", Timeouts(connect=10, query=1))
    with pytest.raises(ServiceError, match=r"PREVIEW_FAILED.*timeout") as raised:
        read_rows(PreviewTable("dw", url, None, "endless"), 5)
    assert PASSWORD not in str(raised.value)
