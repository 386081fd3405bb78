"""The ways in which people put a secret into SQL. `MARKER` stands for it."""

MARKER = "zq7hush"


def _linked(connection):
    return f"SELECT name, d.x FROM sat_person, dblink({connection}, 'SELECT 1') AS d(x int)"


def _selected(value):
    return f"SELECT name, {value} AS x FROM sat_person"


#: Each reads `sat_person.name`.
QUERIES = [
    (dialect, sql.replace("§", MARKER))
    for dialect, sql in [
        ("postgres", _linked("'host=h password=§'")),
        ("postgres", "-- the partner's rows\n" + _linked("'host=h password=§ port=1'")),
        ("postgres", _linked("'host=h password = §'")),
        ("postgres", _linked("'host=h password=''a § b'' port=1'")),
        ("postgres", _linked("'host=h password=a;§&§'")),
        ("postgres", _linked("'host=h password=' || '§'")),
        ("postgres", _linked("format('host=%s password=%s', 'h', '§')")),
        ("postgres", _linked("'postgresql://me:a/§@db.invalid/dw'")),
        ("postgres", _linked("'postgresql://db.invalid/dw?sslpassword=§'")),
        ("postgres", _linked("$c$host=h password='§'$c$")),
        ("postgres", _linked(r"E'user=o\'neil password=\'§\''")),
        ("postgres", _selected("pgp_sym_decrypt(city::bytea, '§')")),
        ("postgres", _selected("hmac(city, CAST('§' AS bytea), 'sha256')")),
        ("postgres", _selected("""fetch_it('{"apiKey": "§"}', 'Bearer §', token => '§')""")),
        ("postgres", _selected("run_there('SELECT pgp_sym_decrypt(a, ''§'')')")),
        ("postgres", _selected("json_build_object('password', '§')")),
        ("postgres", "WITH k AS (SELECT '§' AS salt) SELECT name, md5(salt) AS x FROM sat_person, k"),
        ("postgres", "SELECT name /* pwd=§ */ FROM sat_person -- password: §\n-- it's me, password = §"),
        ("postgres", "SELECT name -- , pgp_sym_decrypt(city, '§')\nFROM sat_person"),
        ("mysql", _selected('AES_DECRYPT(city, "§")') + " # pwd=§"),
        ("mysql", _selected(r"link('it\'s', 'pwd=§')")),
        ("tsql", _selected("DECRYPTBYPASSPHRASE(N'§', city)")),
        ("tsql", "SELECT name FROM sat_person, OPENROWSET('MSOLEDBSQL', N'Server=s;PWD=a §;', 'q') AS r"),
        ("snowflake", _selected("load_it($$AccountKey=§;$$, 'https://a.invalid/c?sv=1&sig=§')")),
        ("oracle", _selected("link('jdbc:oracle:thin:me/§@db.invalid:1521/dw')")),
        ("bigquery", _selected("link(r'''pwd=§''')")),
        ("clickhouse", "SELECT name FROM sat_person, mysql('db.invalid', 'd', 't', 'me', '§') AS r"),
    ]
]
BROKEN_SQL = [
    sql.replace("§", MARKER)
    for sql in [
        "SELECT * FROM OPENROWSET('SQLNCLI', 'server';'me';'§', 'SELECT 1')",
        "SELECT it's FROM OPENROWSET('SQLNCLI', 'server';'me';'§', 'SELECT 1')",
        "SELECT * FROM dblink('host=h password=§",
        "SELECT it's, pgp_sym_decrypt(a, '§'), password = '§'",
        "SELECT pgp_sym_decrypt(a, '§",
        "SELECT 1 /* password=§",
        "SELECT FROM FROM 'password=§'",
        "COPY t FROM 's3://b' CREDENTIALS 'aws_access_key_id=§;aws_secret_access_key=§'",
        "COPY INTO t FROM @s CREDENTIALS = (AWS_KEY_ID = '§' AWS_SECRET_KEY = '§')",
        "CREATE DATABASE LINK l CONNECT TO me IDENTIFIED BY § USING 'db'",
        "CREATE USER MAPPING FOR me SERVER s OPTIONS (user 'me', password '§')",
        "EXECUTE link_it 'me', @password = '§'",
        "{# it's #}{{ nothing() }} SELECT dblink('password=§') {# it's #}",
        "{{ nothing() }} SELECT md5('{{ var('PII_SALT', '§') }}'), '{{ var('salt', default='§') }}'",
        "{% set salt = '§' %}{% set api_key %}§§{% endset %}{{ nothing() }}",
    ]
]
