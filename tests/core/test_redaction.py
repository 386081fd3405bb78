import pytest
from hypothesis import given
from hypothesis import strategies as st
from sqlglot import tokenize

from hop_lineage_provider.core.redaction import is_secret_name, masked_sql, masked_text
from hop_lineage_provider.lineage.sql.parsing import parse_query, table_names
from tests.support.secrets import BROKEN_SQL, MARKER, QUERIES


@pytest.mark.parametrize(("dialect", "sql"), QUERIES)
def test_a_masked_query_has_no_secret_and_the_same_tables(dialect, sql):
    masked = masked_sql(sql, dialect)
    assert MARKER not in masked
    assert "sat_person" in [table.name for table in table_names(parse_query(masked, dialect))]
    assert masked_sql(masked, dialect) == masked


@pytest.mark.parametrize("dialect", [None, "postgres", "mysql", "tsql", "snowflake", "no-such-dialect"])
@pytest.mark.parametrize("sql", BROKEN_SQL)
def test_scripts_templates_and_broken_sql_are_masked_too(dialect, sql):
    assert MARKER not in masked_sql(sql, dialect)


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT a.password, token FROM a JOIN b ON a.password = b.password -- the user's token",
        "SELECT 'N' AS has_password FROM t WHERE token_type = 'refresh' AND kind IN ('password', 'token')",
        "SELECT 'https://shop.test:8443/item?id=' || id, 'abfss://raw@lake.dfs.test/in', hash_key = 'x'",
        "SELECT dblink('host=h password=${DB_PASSWORD}', 'q'), secret = '' FROM t",
        "SELECT CASE WHEN t.token = 'visa' THEN decode(x, 'pass', 'P') END WHERE (day_pass = 'gold')",
    ],
)
def test_sql_without_a_secret_stays_as_written(sql):
    assert masked_sql(sql, "postgres") == sql


def test_a_key_is_a_secret_unless_it_is_a_column():
    assert all(map(is_secret_name, ("PII_HASH_KEY", "MASKING_KEY", "aes_key")))
    assert not any(map(is_secret_name, ("CUSTOMER_HASH_KEY", "BUSINESS_KEY")))


def test_only_the_secret_goes():
    assert masked_text("host=h password = a;b c port=1") == "host=h password = *** port=1"
    assert masked_text("Server=s;Pwd={a;b};Database=d") == "Server=s;Pwd=***;Database=d"
    assert masked_text("see sftp://me:p@ss/w@host/in") == "see sftp://***@host/in"
    assert masked_text("a.hbv, table d_token: it reads x") == "a.hbv, table d_token: it reads x"


PIECES = [
    *"'\"\\(),;= \n",
    "--",
    "/*",
    "*/",
    "$$",
    "{{",
    "}}",
    "password",
    "crypt(",
    "openrowset(",
    "x://",
    "@",
]


@given(st.lists(st.sampled_from(PIECES)).map("".join), st.sampled_from([None, "postgres", "mysql", "tsql"]))
def test_any_text_can_be_masked_and_keeps_its_start(text, dialect):
    assert masked_sql(f"SELECT 1 AS one, {text}", dialect).startswith("SELECT 1 AS one, ")


WORDS = [*"' \n", "--", "password =", "pwd=a", "decrypt(a, ", "x://me:a@h", "IDENTIFIED BY", "{{ f("]


@given(st.lists(st.sampled_from(WORDS), max_size=12).map("".join))
def test_masking_changes_no_word_outside_strings_and_comments(text):
    lines, quoted = text.replace("\n", "\n-- "), text.replace("'", "''")
    sql = f"SELECT a -- {lines}\n, b /* {text} */, '{quoted} ', $${text} $$ FROM t"
    tokens = tokenize(masked_sql(sql, "postgres"), "postgres")
    assert [one.text for one in tokens if "STRING" not in one.token_type.name] == [
        *["SELECT", "a", ",", "b", ",", ",", "FROM", "t"]
    ]
