"""Transforms that read or write a database."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from hop_lineage_provider.core.errors import HopLineageError
from hop_lineage_provider.core.files import read_text
from hop_lineage_provider.core.job import Flow
from hop_lineage_provider.core.redaction import safe_url
from hop_lineage_provider.hop.project.catalog import type_name
from hop_lineage_provider.lineage.pipelines.context import (
    Rule,
    Transform,
    appended,
    decided_by,
    overwritten,
    without,
)
from hop_lineage_provider.lineage.pipelines.queries import database_of, query_rows, table_name
from hop_lineage_provider.lineage.pipelines.shapes import Adds, Shape, new_rows, rule
from hop_lineage_provider.lineage.pipelines.storing import (
    Columns,
    facts,
    is_followed,
    is_on,
    named_by_field,
    option,
    store,
    stored_as,
    warn_unnamed,
)
from hop_lineage_provider.lineage.relation import Origin
from hop_lineage_provider.lineage.rows import Field, Rows, opaque_rows
from hop_lineage_provider.lineage.sql.parsing import TableName

_SORTED_BY = re.compile(r"""(?:^|,)\s*["`\[]?([^\W\d]\w*)["`\]]?\s*(?=,|$|(?i:asc|desc|nulls))""")
#: The ways to fill a dimension's column that take no field.
_DIMENSION_STAMPS = {
    "dateinsertedorupdated": "the time of the last change",
    "dateinserted": "the time of the insert",
    "dateupdated": "the time of the last update",
    "lastversion": "whether it is the last version",
}


@dataclass(frozen=True)
class Table:
    """The options that name a transform's table."""

    schema: str = "schema|lookup/schema"
    table: str = "table|lookup/table"
    connection: str = "connection"

    def name(self, transform: Transform) -> TableName | None:
        options = transform.options
        schema, table = option(options, self.schema), option(options, self.table)
        if options.flag("tablename_in_field"):
            return TableName(named_by_field(transform, "table", options.text("tablename_field")), schema)
        if not table:
            warn_unnamed(transform, "table")
            return None
        if options.flag("partitioning_enabled"):
            table += "_" + named_by_field(transform, "table's suffix", options.text("partitioning_field"))
            return TableName(table, schema)
        return table_name(transform, schema, table)

    def rows(self, transform: Transform) -> Rows:
        """The table's rows, which are recorded as read."""
        database, name = database_of(transform, self.connection), self.name(transform)
        return (
            transform.read(transform.context.datasets.table_rows(database, name)) if name else opaque_rows()
        )

    def write(self, transform: Transform, rows: Rows, picking: Sequence[Origin] = ()) -> None:
        database = database_of(transform, self.connection)
        if name := self.name(transform):
            store(transform, transform.context.datasets.table(database, name), rows, picking)


TABLE = Table()


@dataclass(frozen=True)
class Loads:
    """Writes a table, and passes its input on."""

    columns: Columns
    table: Table = TABLE
    #: How the fields that it compares with the table's keys pick the rows.
    keys: Flow = Flow.JOIN
    #: It only changes rows that are there, so the table's own keys decide too.
    reads_keys: bool = False

    def __call__(self, transform: Transform, rows: Rows) -> Rows:
        options, written = transform.options, self.columns.of(transform)
        choosing = [options.text("operation_order_field")]
        if options.flag("partitioning_enabled"):
            choosing.append(options.text("partitioning_field"))
        if options.flag("tablename_in_field"):
            choosing.append(options.text("tablename_field"))
            if written is transform.rows and not options.flag("tablename_in_table", default=True):
                written = without(written, choosing[-1:])
        picking = transform.origins(_key_fields(transform), self.keys) + transform.origins(
            choosing, Flow.FILTER
        )
        if self.reads_keys:
            picking += transform.origins(
                options.texts("lookup/key/field"), self.keys, self.table.rows(transform)
            )
        self.table.write(transform, written, picking)
        return rows


def _key_fields(transform: Transform) -> list[str]:
    names = []
    for key in transform.options.each("lookup/key"):
        condition = key.text("condition").strip().upper()
        names += [] if condition.startswith("IS ") else [key.text("name")]
        names += [key.text("name2")] if condition == "BETWEEN" else []
    return names


def _table_input(transform: Transform) -> Rows:
    options, incoming = transform.options, transform.rows
    sql = options.raw("sql")
    if file := options.text("sql_from_file"):
        project = transform.context.datasets.project
        try:
            transform.context.datasets.depend_on(path := project.path(file))
            sql = read_text(path)
        except (HopLineageError, OSError):
            transform.warn(
                "SQL_NOT_PARSED", f"its SQL file {project.relative(safe_url(file))} cannot be read"
            )
            return transform.with_unknown_fields(Rows())
    sql = transform.context.expand(sql) if options.flag("variables_active") else sql
    if "?" in sql and not incoming.whole:
        transform.warn(
            "UNKNOWN_COLUMNS", "its input's fields are not all known, nor then what each ? stands for"
        )
    parameters = incoming.fields if incoming.whole else ()
    rows = query_rows(transform, sql, parameters, named=options.flag("use_named_parameters"))
    if options.flag("specify_fields"):
        listed = [(one.text("name"), type_name(one.text("type"))) for one in options.each("fields/field")]
        fields = (transform.field(name, rows)._replace(name=name, type=type_) for name, type_ in listed)
        rows = Rows(tuple(fields), rows.row_origins)
    return decided_by(rows, incoming.row_origins)


def _joined(rows: Rows, result: Rows) -> Rows:
    rows = replace(appended(rows, result.fields), unlisted=(*rows.unlisted, *result.unlisted))
    return decided_by(rows, result.row_origins)


def _sql(transform: Transform) -> str:
    options = transform.options
    return options.text("sql") if options.flag("replace_vars") else options.raw("sql")


def _database_join(transform: Transform) -> Rows:
    parameters = [transform.field(name) for name in transform.options.texts("parameter/field/name")]
    return _joined(transform.rows, query_rows(transform, _sql(transform), parameters))


def _dynamic_sql(transform: Transform) -> Rows:
    """The template gives the fields. The queries that run are in the rows, and may read any table."""
    field = transform.options.text("sql_fieldname")
    cause = (
        f"its queries are in the field {field}, so what they read is taken from its template and may differ"
    )
    transform.warn("NAME_AT_RUN_TIME", cause, field)
    result = query_rows(transform, _sql(transform))
    return decided_by(_joined(transform.rows, result), transform.origins([field], Flow.JOIN))


def _looked_up(transform: Transform, table: Rows, column: str, name: str, keys: tuple[Origin, ...]) -> Field:
    found = transform.field(column, table)
    return Field(name or column, (*found.origins, *keys), found.type)


def _database_lookup(transform: Transform) -> Rows:
    options, table = transform.options, TABLE.rows(transform)
    keys = transform.origins(_key_fields(transform), Flow.JOIN)
    keys += transform.origins(options.texts("lookup/key/field"), Flow.JOIN, table)
    order = transform.origins(_SORTED_BY.findall(options.text("lookup/orderby").strip()), Flow.SORT, table)
    fields = []
    for value in options.each("lookup/value"):
        found = _looked_up(transform, table, value.text("name"), value.text("rename"), keys + order)
        fields.append(found._replace(type=type_name(value.text("type")) or found.type))
    return decided_by(
        appended(transform.rows, fields), keys if options.flag("lookup/eat_row_on_failure") else ()
    )


def _procedure(transform: Transform) -> Rows:
    options, rows = transform.options, transform.rows
    database_of(transform)
    procedure = options.text("procedure")
    transform.warn("PROCEDURE_NOT_FOLLOWED", f"what the procedure {procedure} reads and writes is unknown")
    arguments = [(one.text("name"), one.text("direction").upper()) for one in options.each("lookup/arg")]
    origins = transform.origins((name for name, way in arguments if way != "OUT"), Flow.TRANSFORMATION)
    result = Field(options.text("result/name"), origins, expression=f"returned by {procedure}")
    for name in (name for name, way in arguments if way == "INOUT"):
        rows = overwritten(rows, name, result._replace(name=name))
    return appended(rows, [result, *(result._replace(name=name) for name, way in arguments if way == "OUT")])


def _natural_key(transform: Transform) -> tuple[list[Field], tuple[Origin, ...]]:
    """A dimension's key columns as they are written, and their fields as what finds a row."""
    keys = [
        stored_as(transform, one.text("lookup"), one.text("name"))
        for one in transform.options.each("fields/key")
    ]
    return keys, tuple(origin for key in keys for origin in key.origins_as(Flow.JOIN))


def _dimension(transform: Transform) -> Rows:
    options = transform.options
    updates, technical_key = options.flag("update"), options.text("fields/return/name")
    keys, finding = _natural_key(transform)
    finding += transform.origins([options.text("fields/date/name")], Flow.JOIN)
    if updates:
        finding += _write_dimension(transform, keys, finding)
    # A load that nothing follows does not count as a reader of its own table.
    table = TABLE.rows(transform) if not updates or is_followed(transform) else opaque_rows()
    compared = [*(key.name for key in keys), options.text("fields/date/from"), options.text("fields/date/to")]
    finding += transform.origins(compared, Flow.JOIN, table)
    returned = [(technical_key, options.text("fields/return/rename"))]
    returned += (
        [] if updates else [(one.text("lookup"), one.text("name")) for one in options.each("fields/field")]
    )
    return appended(
        transform.rows, [_looked_up(transform, table, *pair, finding) for pair in returned if pair[0]]
    )


def _write_dimension(
    transform: Transform, keys: list[Field], finding: tuple[Origin, ...]
) -> tuple[Origin, ...]:
    """Returns the origins of the attributes whose change makes a new version."""
    options = transform.options
    attributes, versioned = [], []
    for one in options.each("fields/field"):
        way = one.text("update").lower()
        if way in _DIMENSION_STAMPS:
            attributes.append(Field(one.text("lookup"), expression=_DIMENSION_STAMPS[way]))
        elif one.text("name"):
            attributes.append(stored_as(transform, one.text("lookup"), one.text("name")))
            versioned += [] if way in ("update", "punch through", "n") else [one.text("name")]
    changes = transform.origins(versioned, Flow.CONDITIONAL)
    key = Field(options.text("fields/return/name"), expression="a generated key")
    if options.text("fields/return/creation_method") == "field":
        key = stored_as(transform, key.name, options.text("tkSourceField", "fields/return/tkSourceField"))
    dated = transform.origins([options.text("fields/date/name")], Flow.TRANSFORMATION)
    starts = dated
    if (
        options.flag("use_start_date_alternative")
        and options.text("start_date_alternative") == "column_value"
    ):
        starts += transform.origins([options.text("start_date_field_name")], Flow.TRANSFORMATION)
    generated = (
        Field(options.text("fields/return/version"), changes, expression="the version's number"),
        Field(options.text("fields/date/from"), starts + changes, expression="the start of the version"),
        Field(options.text("fields/date/to"), dated + changes, expression="the end of the version"),
    )
    TABLE.write(transform, appended(Rows(), (key, *generated, *keys, *attributes)), finding + changes)
    return changes


def _combination(transform: Transform) -> Rows:
    options = transform.options
    keys, finding = _natural_key(transform)
    technical_key = options.text("fields/return/name")
    hashed = tuple(origin for key in keys for origin in key.origins_as(Flow.TRANSFORMATION, masking=True))
    generated = (
        Field(technical_key, expression="a generated key"),
        Field(
            options.text("crcfield") if options.flag("crc") else "", hashed, expression="a hash of the keys"
        ),
        Field(
            options.text("fields/return/last_update_field", "last_update_field"),
            expression="the time of the insert",
        ),
    )
    TABLE.write(transform, appended(Rows(), (*generated, *keys)), finding)
    table = TABLE.rows(transform) if is_followed(transform) else opaque_rows()
    finding += transform.origins((key.name for key in keys), Flow.JOIN, table)
    rows = (
        without(transform.rows, options.texts("fields/key/name"))
        if options.flag("replace")
        else transform.rows
    )
    return appended(rows, [_looked_up(transform, table, technical_key, "", finding)])


def _junk_dimension(transform: Transform) -> Rows:
    """Where it lists its keys as a combination lookup does, it is read as one."""
    if transform.options.has("fields/key") and transform.options.text("fields/return/name"):
        return _combination(transform)
    transform.warn("TRANSFORM_NOT_UNDERSTOOD", "which columns it reads and writes is not known")
    TABLE.rows(transform)
    TABLE.write(transform, Rows())
    return transform.with_unknown_fields(transform.rows)


def _terafast(transform: Transform) -> Rows:
    columns, fields = (
        transform.options.texts(f"{side}_field_list", f"{side}_field_list/{side}_field")
        for side in ("table", "stream")
    )
    written = tuple(stored_as(transform, *pair) for pair in zip(columns, fields, strict=False))
    Table("", "target_table", "connectionName|connection").write(transform, Rows(written))
    return transform.rows


def _doris(transform: Transform) -> Rows:
    """It sends one field, which holds whole rows as text, to a server that it names itself."""
    options, datasets = transform.options, transform.context.datasets
    transform.warn(
        "UNKNOWN_COLUMNS", "it sends whole rows as text, so the columns that it fills are not known"
    )
    name = table_name(transform, options.text("databaseName"), options.text("tableName"))
    table = datasets.table(datasets.database(safe_url(f"doris://{options.text('feHost')}")), name)
    store(transform, table, Rows((stored_as(transform, "", options.text("dataField")),)))
    return transform.rows


def _table_compare(transform: Transform, rows: Rows) -> Rows:
    for side in ("reference", "compare"):
        name = TableName(
            named_by_field(transform, f"{side} table", transform.options.text(f"{side}_table_field"))
        )
        transform.read(
            transform.context.datasets.table_rows(database_of(transform, f"{side}_connection"), name)
        )
    counts = ("errors", "records_reference", "records_compare", "errors_left_join", "errors_inner_join")
    return facts(**{f"nr_{count}_field": "a count" for count in (*counts, "errors_right_join")})(
        transform, rows
    )


def _jdbc_metadata(transform: Transform, rows: Rows) -> Rows:
    options = transform.options
    if options.flag("argumentSourceFields") and options.flag("removeArgumentFields"):
        rows = without(rows, options.texts("arguments/argument", "argument"))
    names = (one.text("rename", "name") for one in options.each("outputFields/outputField"))
    return appended(rows, (Field(name, expression="from the database's catalog") for name in names))


def _if_on(flag: str) -> Shape:
    """Keeps the input's fields only where this option is on."""
    return lambda transform, rows: rows if is_on(transform.options, flag) else Rows()


_SPECIFIED = Columns("fields/field", "column_name", "stream_name", when="specify_fields")
_SPECIFIED_AS_FIELDS = Columns("fields/field", "table_field", "stream_field", when="specify_fields")
_UPDATED = Columns("lookup/value", "name", "rename", or_all=False)
# These loaders save the column as `stream_name`, and the stream's field as `field_name`.
_CROSSED = Columns("mapping|fields/field", "stream_name", "field_name")

RULES: dict[str, Rule] = {
    "TableInput": Rule(_table_input),
    "DBJoin": Rule(_database_join),
    "DBLookup": Rule(_database_lookup),
    "DynamicSqlRow": Rule(_dynamic_sql),
    "DBProc": Rule(_procedure),
    "TableOutput": rule(Loads(_SPECIFIED), facts(return_field="return_keys? a generated key")),
    **dict.fromkeys(("InsertUpdate", "SynchronizeAfterMerge"), rule(Loads(_UPDATED))),
    "Update": rule(
        Loads(_UPDATED, reads_keys=True),
        Adds(
            "ignore_flag_field",
            "whether its key was found",
            conditions=("lookup/key/name",),
            when="error_ignored",
        ),
    ),
    "Delete": rule(Loads(Columns(or_all=False), keys=Flow.FILTER, reads_keys=True)),
    **dict.fromkeys(("PGBulkLoader", "MySqlBulkLoader", "MonetDBBulkLoader"), rule(Loads(_CROSSED))),
    "OraBulkLoader": rule(Loads(_CROSSED, Table("shema|schema"))),
    **dict.fromkeys(
        ("VerticaBulkLoader", "RedshiftBulkLoader", "CrateDBBulkLoader"), rule(Loads(_SPECIFIED))
    ),
    "MsSqlServerBulkLoader": rule(Loads(_SPECIFIED_AS_FIELDS)),
    "SnowflakeBulkLoader": rule(Loads(_SPECIFIED_AS_FIELDS, Table("target_schema", "target_table"))),
    "TeraFast": Rule(_terafast),
    "DorisBulkLoader": Rule(_doris),
    "DimensionLookup": Rule(_dimension),
    "CombinationLookup": Rule(_combination),
    "JunkDimension": Rule(_junk_dimension),
    "TableExists": rule(Adds("resultfieldname", "whether the table {0} exists", sources=("tablenamefield",))),
    "ColumnExists": rule(
        Adds(
            "resultfieldname", "whether the column {0} exists", sources=("columnnamefield", "tablenamefield")
        )
    ),
    "DDL": rule(new_rows, Adds("ddlOutputField", "a table's DDL")),
    "GetTableNames": rule(
        _if_on("dynamicSchema"),
        facts(
            tablenamefieldname="a table's name",
            objecttypefieldname="its type",
            issystemobjectfieldname="whether it is the system's",
            sqlcreationfieldname="its DDL",
        ),
    ),
    "JdbcMetadata": rule(_jdbc_metadata),
    "TableCompare": rule(_table_compare),
}
