"""A case for each transform that reads or writes a dataset. The input is `src`, with fields a, b and c."""

from typing import NamedTuple

from tests.support.pipelines import tags

SECRET = "hunter2marker"
LOGIN = f"bob:{SECRET}@"


class Case(NamedTuple):
    types: str
    xml: str
    #: The output's fields after those of the input, with their sources.
    adds: dict | None = None
    writes: dict | None = None
    keeps: str = "a b c"
    deciding: str = ""
    codes: str = ""


def case(types, adds=None, writes=None, keeps="a b c", deciding="", codes="", **options):
    return Case(types, tags(**options), adds or {}, writes or {}, keeps, deciding, codes)


def fields(*entries):
    return {"field": [{"name": one} if isinstance(one, str) else one for one in entries]}


def plain(names):
    return dict.fromkeys(names.split(), "")


DB = {"connection": "dw"}
TABLE = {**DB, "schema": "s", "table": "t"}
ALL = {"a": "src.a", "b": "src.b", "c": "src.c"}
KEYED = {"schema": "s", "table": "t", "key": {"name": "a", "field": "id", "condition": "=", "name2": "c"}}
VALUES = {**KEYED, "value": {"name": "x", "rename": "b"}}
FOUND = "s.t.id:JOIN s.t.x src.a:JOIN"
X_FROM_B = {"s.t": {"x": "src.b"}}
RUN_TIME = "<a in main: it>"
DIMENSION = {
    "key": {"name": "a", "lookup": "id"},
    "date": {"from": "since", "to": "until"},
    "return": {"name": "tk", "rename": "key", "version": "v"},
}
IN_RANGE = "s.t.id:JOIN s.t.since:JOIN {} s.t.until:JOIN"

DATABASES = [
    case(
        "TableInput",
        {"x": "t.x", "second": "src.b"},
        keeps="",
        deciding="src.a:FILTER t.id:FILTER t.note:FILTER",
        **DB,
        sql="with w as (select x from t where id = ? and note <> '?') select x, ? as second from w -- ?",
    ),
    case(
        "TableInput",
        {"X": "t.x"},
        keeps="",
        deciding="src.c:FILTER t.id:FILTER",
        **DB,
        sql="select y, x from t where id = {C}",
        use_named_parameters=True,
        specify_fields=True,
        fields=fields("X"),
    ),
    case(
        "TableInput",
        {"k": "t.x:TRANSFORMATION"},
        keeps="",
        **DB,
        sql=f"select pgp_sym_decrypt(x, '{SECRET}') k from t",
    ),
    case("TableInput", keeps="", codes="SQL_NOT_PARSED", **DB, sql="select from from"),
    case("TableInput", keeps="", codes="SQL_NOT_PARSED", **DB, sql="select 1", sql_from_file="gone.sql"),
    case(
        "DBJoin",
        {"x": "t.x"},
        deciding="src.b:FILTER t.id:FILTER",
        **DB,
        sql="select x from t where id = ?",
        parameter=fields("b"),
    ),
    case(
        "DynamicSqlRow",
        {"x": "t.x"},
        deciding="src.a:JOIN",
        codes="NAME_AT_RUN_TIME",
        **DB,
        sql="select x from t",
        sql_fieldname="a",
    ),
    case(
        "DBLookup",
        {"y": FOUND},
        **DB,
        lookup={**KEYED, "value": {"name": "x", "rename": "y", "default": SECRET}},
    ),
    case(
        "DBLookup",
        {"x": f"s.t.at:SORT {FOUND}"},
        deciding="s.t.id:JOIN src.a:JOIN",
        **DB,
        lookup={**KEYED, "value": {"name": "x"}, "eat_row_on_failure": True, "orderby": "at DESC"},
    ),
    case(
        "DBProc",
        {"r": "src.a:TRANSFORMATION", "o": "src.a:TRANSFORMATION"},
        codes="PROCEDURE_NOT_FOLLOWED",
        **DB,
        result={"name": "r"},
        lookup={"arg": [{"name": "a", "direction": "IN"}, {"name": "o", "direction": "OUT"}]},
    ),
    case(
        "TableOutput",
        {"id": ""},
        {"s.t": ALL},
        **TABLE,
        fields=fields("x"),
        return_keys=True,
        return_field="id",
    ),
    case("TableOutput", writes={"s.t": ALL}, codes="UNKNOWN_CONNECTION", connection="gone", table='s."t"'),
    case("TableOutput", writes={'"${x.y}"': ALL}, codes="NAME_AT_RUN_TIME", **DB, table="${x.y}"),
    case("TableOutput", codes="NO_DATASET", **DB),
    case(
        "TableOutput",
        writes={f"s.{RUN_TIME}": {"b": "src.b", "c": "src.c", "*": "src.a:FILTER"}},
        codes="NAME_AT_RUN_TIME",
        **TABLE,
        tablename_in_field=True,
        tablename_field="a",
        tablename_in_table=False,
    ),
    case(
        "TableOutput VerticaBulkLoader RedshiftBulkLoader CrateDBBulkLoader",
        writes=X_FROM_B,
        **TABLE,
        specify_fields=True,
        fields=fields({"column_name": "x", "stream_name": "B"}),
    ),
    case(
        "MsSqlServerBulkLoader SnowflakeBulkLoader",
        writes=X_FROM_B,
        **TABLE,
        target_schema="s",
        target_table="t",
        specify_fields=True,
        fields=fields({"table_field": "x", "stream_field": "b"}),
    ),
    case(
        "PGBulkLoader MonetDBBulkLoader OraBulkLoader",
        writes=X_FROM_B,
        **TABLE,
        mapping={"stream_name": "x", "field_name": "b"},
    ),
    case("MySqlBulkLoader", writes=X_FROM_B, **TABLE, fields=fields({"stream_name": "x", "field_name": "b"})),
    case("TeraFast", writes=X_FROM_B, **DB, target_table="s.t", table_field_list="x", stream_field_list="b"),
    case(
        "DorisBulkLoader",
        writes={"s.t": {"a": "src.a"}},
        codes="UNKNOWN_COLUMNS",
        feHost="fe",
        databaseName="s",
        tableName="t",
        dataField="a",
    ),
    case("Update", writes={"s.t": {"x": "src.b", "*": "s.t.id:JOIN src.a:JOIN"}}, **DB, lookup=VALUES),
    case("InsertUpdate", writes={"s.t": {"x": "src.b", "*": "src.a:JOIN"}}, **DB, lookup=VALUES),
    case(
        "SynchronizeAfterMerge",
        writes={"s.t": {"x": "src.b", "*": "src.a:JOIN src.c:FILTER"}},
        **DB,
        lookup=VALUES,
        operation_order_field="c",
        order_insert=SECRET,
    ),
    case(
        "Delete",
        writes={"s.t": {"*": "s.t.id:FILTER src.a:FILTER src.c:FILTER"}},
        **DB,
        lookup={**KEYED, "key": {**KEYED["key"], "condition": "BETWEEN"}},
    ),
    case(
        "DimensionLookup",
        {
            "key": IN_RANGE.format("s.t.tk") + " src.a:JOIN",
            "y": "s.t.id:JOIN s.t.since:JOIN s.t.until:JOIN s.t.x src.a:JOIN",
        },
        **TABLE,
        fields={**DIMENSION, "field": {"name": "y", "lookup": "x"}},
    ),
    case(
        "DimensionLookup",
        {"key": IN_RANGE.format("s.t.tk") + " src.a:JOIN src.b:CONDITIONAL"},
        {
            "s.t": {
                **dict.fromkeys(("v", "since", "until"), "src.b:CONDITIONAL"),
                "tk": "",
                "id": "src.a",
                "x": "src.b",
                "y": "src.c",
                "last": "",
                "*": "src.a:JOIN src.b:CONDITIONAL",
            }
        },
        **TABLE,
        update=True,
        fields={
            **DIMENSION,
            "field": [
                {"name": "b", "lookup": "x", "update": "Insert"},
                {"name": "c", "lookup": "y", "update": "Punch through"},
                {"lookup": "last", "update": "LastVersion"},
            ],
        },
    ),
    case(
        "CombinationLookup JunkDimension",
        {"tk": "s.t.id:JOIN s.t.tk src.a:JOIN"},
        {"s.t": {"tk": "", "h": "src.a:TRANSFORMATION:masked", "id": "src.a", "*": "src.a:JOIN"}},
        keeps="b c",
        **TABLE,
        replace=True,
        crc=True,
        crcfield="h",
        fields=DIMENSION,
    ),
    case("TableExists", {"r": "src.a:TRANSFORMATION"}, **DB, tablenamefield="a", resultfieldname="r"),
    case("ColumnExists", {"r": "src.a:TRANSFORMATION"}, **DB, columnnamefield="a", resultfieldname="r"),
    case("DDL", plain("ddl"), keeps="", **DB, ddlOutputField="ddl"),
    case("GetTableNames", plain("t"), keeps="", **DB, tablenamefieldname="t"),
    case(
        "JdbcMetadata", plain("n"), **DB, outputFields={"outputField": {"name": "TABLE_CAT", "rename": "n"}}
    ),
    case(
        "TableCompare",
        plain("n"),
        codes="NAME_AT_RUN_TIME",
        reference_connection="dw",
        compare_connection="dw",
        nr_errors_field="n",
    ),
]

FILE = {"name": "${PROJECT_HOME}/in/f.x"}
OUT = {"name": "${PROJECT_HOME}/out/f", "extention": "x"}
X = {"x": "in/f.x.x"}
NAMED_BY_A = {"x": f"{RUN_TIME}.x src.a:CONDITIONAL"}
LISTED = "short_filename path type exists ishidden isreadable iswriteable lastmodifiedtime size extension"

FILES = [
    case("CSVInput", {**X, "n": ""}, keeps="", filename="in/f.x", fields=fields("x"), rownum_field="n"),
    case("CSVInput", NAMED_BY_A, keeps="", codes="NAME_AT_RUN_TIME", filename_field="a", fields=fields("x")),
    case(
        "CSVInput",
        X,
        keeps="",
        filename="in\\f.x",
        ignoreFields=True,
        schemaDefinition="layout",
        fields=fields("y"),
    ),
    case(
        "CSVInput",
        keeps="",
        codes="MISSING_METADATA UNKNOWN_COLUMNS",
        filename="f",
        ignoreFields=True,
        schemaDefinition="gone",
    ),
    case(
        "CSVInput",
        {"x": "d/f.x"},
        keeps="",
        filename=f"sftp://{LOGIN}host/d/f?sig={SECRET}",
        fields=fields("x"),
    ),
    case(
        "TextFileInput2 TextFileInput ExcelInput JsonInput JsonNormalizeInput getXMLData "
        "PropertyInput LoadFileInput",
        {**X, "short": "", "uri": ""},
        keeps="",
        file=FILE,
        fields=fields({"name": "x", "ifnull": SECRET}),
        uriNameFieldName="uri",
        shortFileFieldName="short",
    ),
    case(
        "TextFileInput2 YamlInput",
        {"x": "in/f.x.x more/.*.x", "file": ""},
        keeps="",
        file={"name": ["in/f.x", "more"], "filemask": ["", ".*"]},
        fields=fields("x"),
        include=True,
        include_field="file",
        rownum_field="off",
    ),
    case(
        "TextFileInput2",
        {"x": "in/(a+)+.x"},
        keeps="",
        codes="BAD_FILE_MASK",
        files={"file": {"name": "in", "filemask": "(a+)+"}},
        fields=fields("x"),
    ),
    case(
        "JsonInput",
        {"x": "in/f.x.name", "y": "in/f.x.$.p.id", "z": "in/f.x.$.q[...].id"},
        keeps="",
        file=FILE,
        fields=fields(
            {"name": "x", "path": "$.rows[*].name"},
            {"name": "y", "path": "$.p.id"},
            {"name": "z", "path": f"$.q[?(@.k=='{SECRET}')].id"},
        ),
    ),
    case(
        "JsonInput getXMLData YamlInput",
        {"x": "src.a:TRANSFORMATION"},
        keeps="b c",
        deciding="src.a:FILTER",
        IsInFields=True,
        valueField="a",
        XmlField="a",
        YamlField="a",
        removeSourceField=True,
        fields=fields({"name": "x", "path": "$.p", "xpath": f"p[@k='{SECRET}']"}),
    ),
    case(
        "XMLInputStream",
        {"v": "in/f.x.v"},
        keeps="",
        filename="in/f.x",
        includeXmlDataValueField=True,
        xmlDataValueField="v",
        xmlPathField="off",
    ),
    case(
        "ParquetFileInput",
        {"y": NAMED_BY_A["x"]},
        codes="NAME_AT_RUN_TIME",
        filename_field="a",
        fields=fields({"source_field": "x", "target_field": "y"}),
    ),
    case("AvroFileInput", NAMED_BY_A, codes="NAME_AT_RUN_TIME", data_filename_field="a", output_field="x"),
    case("SASInput", NAMED_BY_A, codes="NAME_AT_RUN_TIME", accept_field="a", field={"name": "x"}),
    case("CubeInput", keeps="", codes="UNKNOWN_COLUMNS", file=FILE),
    case("VCardInput", X, keeps="", files={"file": FILE}, field={"hop_field": "x"}),
    case("Tika", {**X, "u": ""}, keeps="", files={"file": FILE}, **{"content-field": "x", "uri-field": "u"}),
    case("BeamInput", X, keeps="", input_location="in/f.x", file_description_name="layout"),
    case("SparkFileInput", X, keeps="", file_path="in/f.x", fields=fields("x")),
    case("GetFilesRowsCount", X, keeps="", file=FILE, rows_count_fieldname="x"),
    case(
        "GetFileNames",
        {
            "filename": "in/f.x.(file name)",
            **dict.fromkeys(LISTED.split(), "in/f.x.(file name):TRANSFORMATION"),
            "uri": "in/f.x.(file name)",
            "rooturi": "in/f.x.(file name):TRANSFORMATION",
        },
        keeps="",
        file=FILE,
    ),
    case(
        "GetSubFolders",
        {
            name: "in/.*.(file name)" + ":TRANSFORMATION" * (name != "uri")
            for name in (
                *("folderName", "short_folderName", "path", "ishidden", "isreadable", "iswriteable"),
                *("lastmodifiedtime", "uri", "rooturi", "childrens"),
            )
        },
        keeps="",
        file={"name": "in"},
    ),
    case("FileExists FileLocked", {"r": "src.a:TRANSFORMATION"}, filenamefield="a", resultfieldname="r"),
    case(
        "FileMetadataPlugin",
        plain(
            "charset delimiter enclosure field_count skip_header_lines skip_footer_lines header_line_present"
        )
        | plain("name type length precision mask decimal_symbol grouping_symbol"),
    ),
    case("TextFileOutput XMLOutput CubeOutput SQLFileOutput", writes={"out/f.x": ALL}, file=OUT),
    case(
        "TextFileOutput",
        writes={"out/f_{date}_{copy}.x.gz": {"b": "src.b"}},
        file={**OUT, "add_date": True, "split": True},
        compression="GZip",
        fields=fields({"name": "b", "nullif": SECRET}),
    ),
    case(
        "TextFileOutput",
        writes={RUN_TIME: {**ALL, "*": "src.a:FILTER"}},
        codes="NAME_AT_RUN_TIME",
        file=OUT,
        fileNameInField=True,
        fileNameField="a",
    ),
    case(
        "TypeExitExcelWriterTransform XMLOutput JsonOutput EnhancedJsonOutput",
        writes={"out/f.x": {"x": "src.b"}},
        file=OUT,
        fields=fields({"name": "b", "title": "x", "element": "x"}),
    ),
    case(
        "JsonOutput",
        {"j": "src.b:TRANSFORMATION"},
        operation_type="outputvalue",
        outputValue="j",
        fields=fields("b"),
    ),
    case(
        "EnhancedJsonOutput",
        {"j": "src.b:TRANSFORMATION"},
        keeps="a",
        deciding="src.a:GROUP_BY",
        operation_type="outputvalue",
        outputValue="j",
        fields=fields("b"),
        key_fields={"key_field": {"key_field_name": "a"}},
    ),
    case(
        "AdvancedXMLOutput",
        {"doc": "src.b:TRANSFORMATION"},
        {"out/f.x": {"x": "src.b"}},
        operation_type="both",
        output_xml_field="doc",
        file=OUT,
        tree={"name": "r", "children": {"node": {"name": "x", "mapped_field": "b", "default_value": SECRET}}},
    ),
    case(
        "VCardOutput",
        writes={"out/f.x": {"fn": "src.b"}},
        file=OUT,
        field={"hop_field": "b", "property": "fn"},
    ),
    case(
        "ParquetFileOutput",
        writes={"f-{copy}.parquet.snappy": {"x": "src.b"}},
        filename_base="f",
        filename_include_copy=True,
        compression_codec="SNAPPY",
        fields=fields({"source_field": "b", "target_field": "x"}),
    ),
    case(
        "AvroOutput",
        writes={"f": {"x": "src.b"}},
        filename="f",
        fields=fields({"name": "b", "avroname": "$.x"}),
    ),
    case(
        "PropertyOutput",
        writes={"out/f.x": {"key": "src.a", "value": "src.b"}},
        file=OUT,
        keyfield="a",
        valuefield="b",
    ),
    case("AccessOutput", writes={"f.mdb": ALL}, filename="f.mdb"),
    case(
        "BinaryFileOutput",
        writes={RUN_TIME: {"b": "src.b", "*": "src.a:FILTER"}},
        codes="NAME_AT_RUN_TIME",
        filenamefield="a",
        binaryfield="b",
    ),
    case("BeamOutput SparkFileOutput", writes={"out/{part}": ALL}, output_location="out", file_path="out/"),
    case(
        "ProcessFiles ZipFile ChangeFileEncoding SFTPPut", codes="NAME_AT_RUN_TIME", sourcefilenamefield="a"
    ),
    case("ProcessFiles", operation_type="delete", sourcefilenamefield="a"),
]

MESSAGE = {"t": {"message": "src.b"}}
URL = f"https://{LOGIN}api.example/v1/t?key={SECRET}"
ASKED = "/v1/t.response src.a:CONDITIONAL"
COMMAND = {"processfield": "a", "commandfieldname": "a", "command": SECRET}
PROPERTY = {"name": "x", "value": "b"}

SERVICES = [
    case(
        "BeamKafkaConsume BeamSubscribe AzureListener",
        {"m": "t.message"},
        keeps="",
        topic="t",
        event_hub_name="t",
        message_field="m",
        output_field="m",
    ),
    case(
        "KafkaProducerOutput BeamKafkaProduce AzureWriter BeamPublish",
        writes=MESSAGE,
        directBootstrapServers=f"{LOGIN}broker:9092",
        topic="t",
        event_hub_name="t",
        message_field="b",
    ),
    case("JmsConsumer", {"m": "t.body"}, keeps="", destination="t", body_field="m"),
    case("JmsProducer", writes={"t": {"body": "src.b"}}, destination="t", body_field="b"),
    case(
        "MongoDbInput",
        {"x": "t.p.q"},
        keeps="",
        deciding="src.a:FILTER",
        collection="t",
        output_json=False,
        json_query=f'{{k: "?{{a}}", s: "{SECRET}"}}',
        mongo_fields={"mongo_field": {"field_name": "x", "field_path": "$.p.q"}},
    ),
    case("MongoDbInput", {"j": "t.document"}, keeps="", collection="t", json_field_name="j"),
    case(
        "MongoDbOutput",
        writes={"t": {"p.b": "src.b", "*": "src.b:JOIN"}},
        mongo_collection="t",
        mongo_fields={
            "mongo_field": {
                "incoming_field_name": "b",
                "mongo_doc_path": "p",
                "use_incoming_field_name_as_mongo_field_name": True,
                "update_match_field": True,
            }
        },
    ),
    case(
        "MongoDbDelete SalesforceDelete",
        writes={"t": {"*": "src.a:FILTER"}},
        collection="t",
        module="t",
        DeleteField="a",
        fields=fields({"incoming_field_1": "a"}),
    ),
    case(
        "CassandraInput", {"x": "t.x"}, keeps="", cql_select_query="SELECT x FROM t LIMIT 5 ALLOW FILTERING;"
    ),
    case(
        "CassandraOutput GoogleSheetsOutput BeamBQOutput",
        writes={"t": ALL},
        table="t",
        worksheetId="t",
        table_id="t",
    ),
    case("BeamBQInput", {"x": "d.t.x"}, keeps="", query="select x from p.d.t"),
    case(
        "Neo4JOutput",
        writes={"Shop": {"x": "src.b"}},
        from_={"labels": {"value": "Shop"}, "properties": {"property": PROPERTY}},
        to={"labels": {"value": "Town"}, "properties": {"property": PROPERTY}, "read_only_to_node": True},
    ),
    case(
        "Neo4jGraphOutput",
        writes={"Shop": {"x": "src.b"}},
        mappings={"mapping": {"source_field": "b", "target_name": "Shop", "target_property": "x"}},
    ),
    case(
        "Neo4jCypherOutput",
        {"n": "graph.n src.b:CONDITIONAL"},
        {"graph": {"x": "src.b"}},
        codes="APPROXIMATE_LINEAGE",
        cypher=f"MERGE (s {{k: $x, s: '{SECRET}'}}) RETURN s.n AS n",
        mappings={"mapping": {"parameter": "x", "field": "b"}},
        returns={"return": {"name": "n"}},
    ),
    case(
        "RedisInput",
        {"x": "keys.x"},
        deciding="src.a:JOIN",
        fields=fields({"redis_key": "a", "value_field": "x"}),
    ),
    case("RedisOutput", writes={"keys": {"key": "", "value": "src.b"}}, key_field=SECRET, value_field="b"),
    case(
        "GoogleSheetsInput SalesforceInput ODataInput BeamBQInput",
        {"x": "t.x"},
        keeps="",
        worksheetId="t",
        module="t",
        entity_set="t",
        table_id="t",
        url=URL,
        targeturl=URL,
        fields=fields("x"),
    ),
    case(
        "SalesforceInput",
        {"x": "Lead.x"},
        keeps="",
        module="t",
        specifyQuery=True,
        query="select x, (select y from Notes) from Lead",
        fields=fields("x"),
    ),
    case("LDAPInput MailInput", {"x": "t.x"}, searchbase="t", imapfolder="t", fields=fields("x")),
    case(
        "GoogleAnalytics",
        {"x": "report.y"},
        keeps="",
        fields=fields({"feed_field": "y", "output_field": "x"}),
    ),
    case("SplunkInput", {"x": "search.x"}, keeps="", query=SECRET, returns={"return": {"return_name": "x"}}),
    case(
        "SalesforceInsert SalesforceUpsert SalesforceUpdate LDAPOutput",
        writes={"t": {"x": "src.b"}},
        module="t",
        searchBase="t",
        fields=fields({"name": "x", "field": "b"}),
    ),
    case("Mail", writes={"sent": {"to": "src.a", "body": "src.b"}}, destination="a", comment="b"),
    case(
        "Rest",
        {"r": ASKED},
        url=URL,
        result={"name": "r"},
        headers={"header": {"field": "a", "name": SECRET}},
    ),
    case("Rest", {"r": "/v1/t.response"}, connection_name="shop", url="t", result={"name": "r"}),
    case(
        "Rest",
        writes={"/hook/***": {"b": "src.b"}},
        url=f"https://h/hook/{SECRET * 2}",
        method="PUT",
        bodyField="b",
    ),
    case("Http", {"r": ASKED}, url=URL, result={"name": "r"}, lookup={"arg": {"name": "a"}}),
    case(
        "HttpPost", {"r": ASKED}, {"/v1/t": {"a": "src.a"}}, url=URL, result={"name": "r"}, requestEntity="a"
    ),
    case(
        "WebServiceLookup",
        {"r": ASKED},
        keeps="",
        wsURL=URL,
        fieldsIn=fields("a"),
        fieldsOut=fields({"name": "r", "wsName": "response"}),
    ),
    case("WebServiceAvailable", {"r": "src.a:TRANSFORMATION"}, urlField="a", resultfieldname="r"),
    case(
        "LanguageModelChat",
        plain("identifier model_type model_name finish_reason input_token_count output_token_count")
        | {**plain("total_token_count inference_time"), "output": "src.a:TRANSFORMATION"},
        inputField="a",
    ),
    case(
        "SSH ExecProcess",
        {"r": "src.a:TRANSFORMATION"},
        codes="PROCEDURE_NOT_FOLLOWED",
        **COMMAND,
        dynamicCommandField=True,
        stdOutFieldName="r",
        resultfieldname="r",
    ),
    case(
        "TokenReplacementPlugin",
        {"r": "src.b:TRANSFORMATION"},
        input_type="text",
        input_text=SECRET,
        output_type="Field",
        output_field_name="r",
        fields=fields({"field_name": "b"}),
    ),
    case("ExecInfo", plain("id"), operationType="GetExecutionIds"),
    case("MetadataInput", plain("n"), nameFieldName="n"),
    case(
        "GetServerStatus",
        plain(
            "errorMessage statusDescription serverLoad memoryFree memoryTotal cpuCores cpuProcessTime osName"
        )
        | plain(
            "osVersion osArchitecture activePipelines finishedPipelines activeWorkflows finishedWorkflows up"
        ),
        available_field="up",
        response_ns_field="",
    ),
]

CATALOG = [
    case("RecordDefinitionDataInput", {"x": "feed.x"}, keeps="", namespace_value="hop/p", name_value="feed"),
    case("RecordDefinitionDataInput", keeps="", codes="MISSING_CATALOG_RECORD", name_value="gone"),
    case(
        "RecordDefinitionDataInput",
        keeps="",
        codes="NAME_AT_RUN_TIME",
        select_from_input=True,
        name_field="a",
    ),
    case("SourceModelSql", {"x": "t.x"}, keeps="", sourceModelFilename="m.hsm", sql="select x from t"),
    case(
        "SourceModelSql", keeps="", codes="SOURCE_NOT_FOUND", sourceModelFilename="gone.hsm", sql="select 1"
    ),
    case(
        "IcebergTableInput",
        {"x": "n.t.x"},
        keeps="",
        catalogUri=URL,
        namespace="n",
        tableName="t",
        fields=fields("x"),
    ),
    case("DvHashKey", {"h": "src.a:TRANSFORMATION:masked"}, fields=fields("a"), resultfieldName="h"),
    case(
        "SqlExpression",
        {"x": "src.a:TRANSFORMATION", "y": "src.a:TRANSFORMATION src.b:TRANSFORMATION"},
        keeps="",
        keep_input_fields=False,
        fields=fields(
            {"field_name": "x", "expression": "a :> int"}, {"field_name": "y", "expression": "x + b"}
        ),
    ),
    case("SqlExpression", codes="SOURCE_NOT_FOUND", business_vault_model_filename="gone.hbv"),
    case(
        "RecordDefinitionInput RecordDefinitionOutput RecordDefinitionDdl "
        "DatabaseTableMetadata DateDimensionGenerator"
    ),
]

CASES = [(type_, one) for one in (*DATABASES, *FILES, *SERVICES, *CATALOG) for type_ in one.types.split()]
