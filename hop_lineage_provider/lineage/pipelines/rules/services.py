"""Transforms that read or write topics, collections, directories and mail."""

import re

from hop_lineage_provider.core.job import Flow
from hop_lineage_provider.lineage.pipelines.context import Rule, Transform, appended, decided_by
from hop_lineage_provider.lineage.pipelines.queries import sql_rows
from hop_lineage_provider.lineage.pipelines.rules import apis, catalog, neo4j
from hop_lineage_provider.lineage.pipelines.service_shapes import (
    FIELD_IN_QUERY,
    Receives,
    Sends,
    Service,
    all_facts,
)
from hop_lineage_provider.lineage.pipelines.shapes import Adds, new_rows, rule
from hop_lineage_provider.lineage.pipelines.storing import (
    Columns,
    column_of,
    facts,
    reading,
    store,
    stored_as,
)
from hop_lineage_provider.lineage.rows import Field, Rows, rows_of
from hop_lineage_provider.lineage.sql.parsing import TableName

_CQL_TABLE = re.compile(r'\bFROM\s+([\w."]+)', re.IGNORECASE)


def kafka_records(transform: Transform) -> Rows:
    """The rows that a Kafka consumer hands to its sub-pipeline."""
    options, topics = transform.options, _KAFKA.datasets(transform)
    reading(transform, topics)
    parts = ("key", "message", "topic", "partition", "offset", "timestamp")
    # Older files list the names in this order.
    older = dict(zip(parts, options.texts("OutputField"), strict=False))
    names = (
        (options.text(f"{part}Field/outputName") or older.get(part, ""), part) for part in (*parts, "headers")
    )
    return appended(Rows(), (Field(name, column_of(topics, part)) for name, part in names))


def _mongo_input(transform: Transform, rows: Rows) -> Rows:
    whole = transform.options.flag("output_json", default=True) or not transform.options.has(
        "mongo_fields/mongo_field"
    )
    fixed = "document=json_field_name" if whole else ""
    return Receives(_MONGO, "mongo_fields/mongo_field", "field_name", "field_path", fixed, "json_query")(
        transform, rows
    )


def _mongo_output(transform: Transform) -> Rows:
    fields, keys = [], []
    for one in transform.options.each("mongo_fields/mongo_field"):
        name = one.text("incoming_field_name")
        last = name if one.flag("use_incoming_field_name_as_mongo_field_name") else ""
        fields.append(stored_as(transform, ".".join(filter(None, (one.text("mongo_doc_path"), last))), name))
        keys += [name] if one.flag("update_match_field") else []
    for collection in _MONGO.datasets(transform):
        store(
            transform,
            collection,
            Rows(tuple(fields)) if fields else transform.rows,
            transform.origins(keys, Flow.JOIN),
        )
    return transform.rows


def _cassandra_input(transform: Transform) -> Rows:
    """CQL's select list is SQL's. Its other clauses are not, and are left out."""
    cql = transform.options.text("cql_select_query")
    table = _CQL_TABLE.search(cql)

    def find_table(name: TableName) -> Rows:
        return rows_of([_CASSANDRA.named(transform, name.name)])

    if table and re.search(r"\bWHERE\b", cql[table.end() :], re.IGNORECASE):
        transform.warn("APPROXIMATE_LINEAGE", "the columns by which its CQL picks rows are not followed")
    rows = sql_rows(transform, cql[: table.end()] if table else "", None, find_table)
    return decided_by(rows, transform.origins(FIELD_IN_QUERY.findall(cql), Flow.FILTER))


def _redis_keys(transform: Transform, rows: Rows) -> Rows:
    """A key that is no field's name is a constant."""
    names = [
        name for name in transform.options.texts("fields/field/redis_key") if transform.rows.listed(name)
    ]
    return decided_by(rows, transform.origins(names, Flow.JOIN))


def _big_query_input(transform: Transform, rows: Rows) -> Rows:
    if not (sql := transform.options.text("query")):
        return Receives(_BIG_QUERY, name="new_name|name")(transform, rows)
    return sql_rows(
        transform,
        sql,
        "bigquery",
        lambda name: rows_of([_BIG_QUERY.named(transform, str(name._replace(database="")))]),
    )


_KAFKA = Service(
    "kafka", "directBootstrapServers|bootstrap_servers", "topic|topics", ("topicInField", "topicField")
)
_MONGO = Service("mongodb", "connection", "collection|mongo_collection")
_CASSANDRA = Service("cassandra", "connection", "table")
_SALESFORCE = Service("salesforce", "salesforce_connection|targeturl", "module")
_LDAP = Service("ldap", "host", "searchbase", default="directory")
_REDIS = Service("redis", "connection", "", default="keys")
_SHEET = Service("gsheets", "spreadsheetKey", "worksheetId")
_BIG_QUERY = Service("bigquery", "project_id", "dataset_id table_id")
_JMS = Service("jms", "connection", "destination")
_EVENT_HUB = Service("eventhubs", "namespace", "event_hub_name")
_PUB_SUB = Service("pubsub", "", "topic|subscription")
_SALESFORCE_WRITE = Sends(_SALESFORCE, Columns("fields/field", "name", "field", or_all=False))

RULES: dict[str, Rule] = {
    **apis.RULES,
    **catalog.RULES,
    **neo4j.RULES,
    "BeamKafkaConsume": rule(new_rows, Receives(_KAFKA, fixed="key=key_field message=message_field")),
    **dict.fromkeys(
        ("KafkaProducerOutput", "BeamKafkaProduce"),
        rule(Sends(_KAFKA, fixed="key=keyField|key_field message=messageField|message_field")),
    ),
    "JmsConsumer": rule(
        new_rows,
        Receives(
            _JMS,
            fixed="body=body_field key=key_field destination=destination_field id=message_id_field "
            "timestamp=timestamp_field",
        ),
    ),
    "JmsProducer": rule(Sends(_JMS, fixed="body=body_field key=key_field")),
    "AzureListener": rule(
        new_rows,
        Receives(_EVENT_HUB, fixed="message=output_field"),
        all_facts(
            "about the event",
            "partition_id_field offset_field sequence_number_field host_field enqueued_time_field",
        ),
    ),
    "AzureWriter": rule(Sends(_EVENT_HUB, fixed="message=message_field")),
    "BeamSubscribe": rule(new_rows, Receives(_PUB_SUB, fixed="message=message_field")),
    "BeamPublish": rule(Sends(_PUB_SUB, fixed="message=message_field")),
    "MongoDbInput": rule(new_rows, _mongo_input),
    "MongoDbOutput": Rule(_mongo_output),
    "MongoDbDelete": rule(Sends(_MONGO, keys="fields/field/incoming_field_1 fields/field/incoming_field_2")),
    "CassandraInput": Rule(_cassandra_input),
    "CassandraOutput": rule(Sends(_CASSANDRA, Columns())),
    "RedisInput": rule(
        Receives(_REDIS, name="value_field", column="value_field"),
        _redis_keys,
    ),
    "RedisOutput": rule(
        Sends(
            _REDIS,
            Columns("fields/field", "stream_field", "stream_field", or_all=False),
            "key=key_field value=value_field hash_key=hash_key_field hash_value=hash_value_field",
            constants=True,
        )
    ),
    "BeamBQInput": rule(new_rows, _big_query_input),
    "BeamBQOutput": rule(Sends(_BIG_QUERY, Columns())),
    "GoogleSheetsInput": rule(new_rows, Receives(_SHEET)),
    "GoogleSheetsOutput": rule(Sends(_SHEET, Columns())),
    "GoogleAnalytics": rule(
        new_rows,
        Receives(
            Service("analytics", "ga_property_id", "", default="report"),
            name="output_field",
            column="feed_field",
        ),
    ),
    "SplunkInput": rule(
        new_rows,
        Receives(
            Service("splunk", "connection", "", default="search"),
            "returns/return",
            "return_name",
            "return_splunk_name",
        ),
    ),
    "SalesforceInput": rule(
        new_rows,
        Receives(_SALESFORCE, column="field"),
        facts(
            targeturl_field="include_targeturl? the server's URL",
            module_field="include_module? the object's name",
            sql_field="include_sql? the query",
            **{"timstamp_field|timestamp_field": "include_Timestamp? the server's time"},
            rownum_field="include_rownum? the row's number",
            deletion_date_field="include_deletion_date? when it was deleted",
        ),
    ),
    **dict.fromkeys(
        ("SalesforceInsert", "SalesforceUpsert"),
        rule(_SALESFORCE_WRITE, facts(salesforceIDFieldName="a generated key")),
    ),
    "SalesforceUpdate": rule(_SALESFORCE_WRITE),
    "SalesforceDelete": rule(Sends(_SALESFORCE, keys="DeleteField")),
    "LDAPInput": rule(Receives(_LDAP, column="attribute"), facts(rownum_field="rownum? the row's number")),
    "LDAPOutput": rule(Sends(_LDAP, _SALESFORCE_WRITE.columns, keys="dnFieldName")),
    "ODataInput": rule(new_rows, Receives(Service("odata", "url", "entity_set"), column="path")),
    "MailInput": rule(Receives(Service("mail", "connection_name|servername", "imapfolder", default="INBOX"))),
    "Mail": rule(
        Sends(
            Service("mail", "connectionName", "", default="sent"),
            fixed="to=destination cc=destinationCc bcc=destinationBCc subject=subject body=comment "
            "attachment=attachContentField",
        ),
        Adds(
            "message_output_field",
            "the message",
            sources=("subject", "comment"),
            when="include_message_in_output",
        ),
    ),
}
