"""The places where people keep a secret, in SQL and in a project. `MARKER` stands for it."""

from tests.support.hand_written import reader, writer
from tests.support.pipelines import tags, transform, write_pipeline
from tests.support.projects import SmallProject, business_table, dimension, hub, satellite, write, xml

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
        ("postgres", _linked("'host=h password=' || quote_literal('§')")),
        ("postgres", _linked("'host=h password='\n'§'")),
        ("postgres", _linked("'host=h password=ab' || '§'::text || '§' || ' port=1'")),
        ("postgres", _linked("concat('host=h password=', '§', '§')")),
        ("postgres", _linked("'postgresql://me:123/§@db.invalid'")),
        ("postgres", _selected("get_it('https://a.invalid/?key=§&q=' || city, 'https://a.invalid/?auth=§')")),
        ("postgres", _selected("header('Authorization', 'Basic §') || post('<password>§</password>')")),
        ("postgres", "SELECT name, city AS x FROM sat_person WHERE password = '§'"),
        ("oracle", _selected("dbms_crypto.mac(city, 1, '§')")),
        ("bigquery", _selected("AEAD.DECRYPT_STRING(FROM_BASE64('§'), city, 'a')")),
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

_CALL = f"link_to('host=h password={MARKER}')"
_TEMPLATES = {
    "library_variable": "md5(city || '{{ var('PII_SALT') }}' || '{{ var('pii_salt') | upper }}')",
    "number_variable": "id_of(city, {{ var('NUMBER_SALT') }})",
    "macro": "{{ linked() }} || '{{ pepper() }}' || '{{ var('PARTNER') }}'",
    "default": f"md5(city || '{{{{ var('OTHER_SALT', '{MARKER}1') }}}}')",
    "assigned": f"{{% set salt = '{MARKER}2' %}}md5(city || '{{{{ salt }}}}')",
    "hop_variables": "'${LOGIN} ${API_TOKEN} ${VIA} ${ENCODED} ${GIVEN} ${PARTNER_URL} {{ var('LOGIN') }}'",
    "refusing": "{{ exceptions.raise_compiler_error(var('PII_SALT')) }}",
    "incremental": f"city {{% if is_incremental() %}} FROM FROM 'password={MARKER}' {{% endif %}}",
}
NUMBER_MARKER = "770341905"


def project_full_of_secrets(folder, port):
    """With `MARKER` wherever users keep a secret. Each of its servers is at that port on loopback."""
    project = SmallProject(folder)
    server = f"me:{MARKER}@127.0.0.1:{port}"
    variables = {
        "LOGIN": MARKER,
        "API_TOKEN": MARKER,
        "VIA": "${LOGIN}",
        "ENCODED": f"Encrypted {MARKER}",
        "PARTNER_URL": f"https://{server}/in?token={MARKER}",
    }
    write(project.home / "live.json", {"variables": _named(variables)})
    write(project.home / "project-config.json", {"config": {"variables": _named({"S3_SECRET_KEY": MARKER})}})
    _connections(project, port)
    _feeds(project, server)
    _metadata(project, server)
    _models(project)
    _pipelines(project, server)
    project.view("people", seedKind="MODEL_TABLE", logicalTable="sat_person", direction="BOTH", depth=9)
    return project


def _named(values):
    return [{"name": name, "value": value} for name, value in values.items()]


def _connections(project, port):
    here = {"hostname": "127.0.0.1", "port": port, "username": "me"}
    options = {"EXTRA_OPTION_POSTGRESQL.sslpassword": MARKER, "SQL_CONNECT": f"SET app.key = '{MARKER}'"}
    project.connection("DW", password="${LOGIN}", attributes=options, **here)
    project.connection("CRM", manualUrl=f"jdbc:postgresql://127.0.0.1:{port}/crm?user=me&password={MARKER}")
    project.connection("Shop", "MYSQL", password=MARKER, **here)
    project.connection(
        "Erp", "MSSQLNATIVE", manualUrl=f"jdbc:sqlserver://127.0.0.1:{port};pwd={{a;{MARKER}}}"
    )
    project.connection("Old", "ORACLE", manualUrl=f"jdbc:oracle:thin:me/{MARKER}@127.0.0.1:{port}/old")


def _feeds(project, server):
    for name in ("Shop", "Erp", "Old"):
        project.feed(name.lower(), "id", connection=name, description=f"Log in with password={MARKER}")
    properties = {"api_key": {"value": MARKER}}
    files = {"folder": f"sftp://{server}/in?key={MARKER}"}
    lake = {"catalogUri": f"http://{server}/?token={MARKER}", "tableName": "t", "s3SecretKey": MARKER}
    for name, kind, record in (("files", "CSV", {}), ("lake", "ICEBERG", {"physicalIcebergTable": lake})):
        source = {"sourceType": kind, "fields": [{"name": "id"}]}
        project.feed(
            name, dvSource=source, **(record or {"physicalFile": files, "customProperties": properties})
        )
    for name, kind in (("free", "COMPOSITE"), ("filtered", "COMPOSITE"), ("masked", "MASKING")):
        source = {
            "sourceType": kind,
            "fields": [{"name": "id"}],
            "compositeGeneratedSql": f"SELECT {_CALL} AS id",
            **dict.fromkeys(("compositeSourceQueryName", "maskingSourceName"), name),
            **dict.fromkeys(
                ("compositeSourceModelFilename", "maskingSourceModelFilename"),
                "${PROJECT_HOME}/models/crm.hsm",
            ),
        }
        project.feed(name, dvSource=source, physicalTable=None)


def _metadata(project, server):
    macros = (
        f"{{% macro linked() %}}{_CALL}{{% endmacro %}}",
        f"{{% macro pepper() %}}{MARKER}3{{% endmacro %}}",
    )
    variables = {"PII_SALT": f"{MARKER}4", "NUMBER_SALT": NUMBER_MARKER, "PARTNER": f"pwd={MARKER}"}
    library = {"enabled": True, "macro": [{"jinjaSource": one} for one in macros], "var": _named(variables)}
    project.metadata("jinja-macro-library", "ours", library)
    project.metadata("masking-pattern", "hashed", {"piiClassification": "Direct", "hashSecret": MARKER})
    marquez = {"baseUrl": f"http://{server}/?key={MARKER}", "apiKey": MARKER}
    project.metadata("lineage-backend", "Marquez", {"settings": {"MARQUEZ": marquez}})
    project.metadata("execution-metrics-profile", "ops", {"enabled": True, "targetDatabaseConnection": "DW"})


def _pipelines(project, server):
    """Besides secrets, these hold data values, which must stay in their files just as well."""
    value = {"name": "constant", "type": "String", "text": MARKER}
    write_pipeline(
        project.home / "mail.hpl",
        reader(f"SELECT name, city, {_CALL} AS x, '${{PARTNER_PASSWORD}}' AS y FROM sat_person"),
        transform("add", "Constant", fields={"field": {"name": "tag", "type": "String", "nullif": MARKER}}),
        transform(
            "map",
            "ValueMapper",
            field_to_use="city",
            non_match_default=MARKER,
            fields={"field": {"source_value": MARKER, "target_value": MARKER}},
        ),
        transform(
            "keep",
            "FilterRows",
            compare={"condition": {"leftvalue": "name", "function": "=", "value": value}},
        ),
        transform(
            "call",
            "Rest",
            url=f"https://{server}/people?token={MARKER}",
            httpLogin="me",
            httpPassword=MARKER,
            result={"name": "reply"},
        ),
        transform(
            "script",
            "ScriptValueMod",
            jsScripts={"jsScript": {"jsScript_type": 0, "jsScript_script": f"var z = name + '{MARKER}';"}},
            fields={"field": {"name": "z"}},
        ),
        transform("odd", "Novel", apiKey=MARKER, anything=MARKER),
        writer("mailing"),
        parameters={"PARTNER_PASSWORD": MARKER},
    )
    write_pipeline(
        project.home / "grid.hpl",
        transform("rows", "DataGrid", fields={"field": {"name": "id"}}, data={"line": {"item": MARKER}}),
        transform("send", "TextFileOutput", file={"name": f"sftp://{server}/out/${{API_KEY}}/grid"}),
        writer("${TABLE}"),
        parameters={"API_KEY": "", "TABLE": "grid"},
    )
    calls = [
        {
            "name": f"grid {table}",
            "type": "PIPELINE",
            "filename": "${PROJECT_HOME}/grid.hpl",
            "parameters": {"parameter": _named({"API_KEY": f"{MARKER}{table}", "TABLE": table})},
        }
        for table in "ab"
    ]
    sql = f"INSERT INTO mailing (x) SELECT {_CALL} FROM sat_person; ALTER USER me PASSWORD '{MARKER}'"
    actions = [
        {"name": "start", "type": "SPECIAL", "start": True},
        *calls,
        {"name": "fill", "type": "SQL", "connection": "DW", "sql": sql},
        {"name": "fetch", "type": "SFTP", "servername": "127.0.0.1", "password": MARKER},
    ]
    hops = [
        {"from": "start", "to": one["name"], "enabled": True, "unconditional": True} for one in actions[1:]
    ]
    write(project.home / "night.hwf", tags(workflow={"actions": {"action": actions}, "hops": {"hop": hops}}))


def _models(project):
    feeds = ("shop", "erp", "old", "files", "lake", "free", "filtered", "masked")
    project.model(
        "vault.hdv",
        hub("hub_person", description=f"Ask https://me:{MARKER}@wiki.invalid, password: {MARKER}"),
        satellite("sat_person", "hub_person", "name", "city"),
        *(hub(f"hub_{feed}", feed=feed) for feed in feeds),
    )
    queries = [sql for dialect, sql in QUERIES if dialect == "postgres"] + BROKEN_SQL
    calculations = [
        {"targetFieldName": "clear", "expression": f"pgp_sym_decrypt(city, '{MARKER}')"},
        {"targetFieldName": "broken", "expression": f"(( 'pwd={MARKER}' 'pwd={MARKER}' 'a"},
    ]
    project.model(
        "rules.hbv",
        *(business_table(f"q{at}", sql) for at, sql in enumerate(queries)),
        *(business_table(name, _selected(value)) for name, value in _TEMPLATES.items()),
        business_table("unnamed", f"SELECT name, 'password={MARKER}' FROM sat_person"),
        {"name": "asked", "tableType": "SOURCE_QUERY", "sourceKind": "SQL", "sqlQuery": _selected(_CALL)},
        {
            "name": "bridged",
            "tableType": "BRIDGE",
            "weightField": "x",
            "sqlQuery": _selected(_CALL),
            "derivatives": {"derivative": {"dvTableName": "hub_person", "dvTableType": "HUB"}},
        },
        {
            "name": "history",
            "tableType": "SCD2",
            "derivatives": {"derivative": {"dvTableName": "sat_person", "dvTableType": "SATELLITE"}},
            "source_query_refs": {"source_query_ref": {"sourceQueryName": "asked"}},
            "calculations": {"calculation": calculations},
        },
    )
    project.model("mart.hdm", dimension("d_person", _selected(_CALL), "name", "x"))
    free = {"name": "free", "generationMode": "FREE_SQL", "freeSql": f"SELECT {_CALL} AS id FROM person"}
    filtered = {
        "name": "filtered",
        "drivingTableName": "person",
        "columns": {"column": {"tableName": "person", "columnName": "id"}},
        "whereClause": f"name = {_CALL}",
    }
    fields = {"field": {"name": "id", "patternName": "hashed"}}
    source = {
        "tables": {"table": {"name": "person", "databaseName": "CRM"}},
        "queries": {"query": [free, filtered]},
        "masking-sources": {
            "masking-source": {"name": "masked", "parentSourceName": "person", "fields": fields}
        },
    }
    write(project.home / "models/crm.hsm", xml("source-model", source))
