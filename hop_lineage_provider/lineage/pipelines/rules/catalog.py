"""The transforms of the reference: catalog records, source models, Iceberg tables and calculations."""

from dataclasses import replace

from hop_lineage_provider.core.dataset import Location
from hop_lineage_provider.core.errors import FileError, HopLineageError
from hop_lineage_provider.core.names import dataset_key
from hop_lineage_provider.core.redaction import safe_url
from hop_lineage_provider.hop.models.files import AnyModelFile, ModelFiles
from hop_lineage_provider.lineage.databases import as_uri
from hop_lineage_provider.lineage.pipelines.context import Rule, Transform, overwritten
from hop_lineage_provider.lineage.pipelines.queries import record_sql, sql_rows
from hop_lineage_provider.lineage.pipelines.shapes import Adds, rule, stated_type
from hop_lineage_provider.lineage.pipelines.storing import checked, named_by_field, reading, warn_unnamed
from hop_lineage_provider.lineage.relation import Origin
from hop_lineage_provider.lineage.rows import Field, Rows, rows_of


def _unknown_rows(transform: Transform, code: str, cause: str) -> Rows:
    transform.warn(code, cause)
    return transform.with_unknown_fields(Rows())


def _record_rows(transform: Transform) -> Rows:
    options, datasets = transform.options, transform.context.datasets
    if options.flag("select_from_input"):
        named_by_field(transform, "record", options.text("name_field"))
        return transform.with_unknown_fields(Rows())
    namespace = options.text("namespace_value") or datasets.project.feed_namespace
    name = checked(transform, options.text("name_value"))
    try:
        catalog = datasets.project.catalog(options.text("catalog_connection") or None)
        datasets.depend_on(catalog.file_on_disk(namespace, name))
        if catalog.record(namespace, name) is None:
            transform.warn("MISSING_CATALOG_RECORD", f"the catalog has no record {namespace}/{name}", name)
        return transform.read(datasets.record_rows(catalog, namespace, name))
    except HopLineageError:
        return _unknown_rows(transform, "BAD_CATALOG_RECORD", f"its record {namespace}/{name} cannot be read")


def _model_file(transform: Transform, file: str, suffix: str) -> AnyModelFile:
    if not file.strip().lower().endswith(suffix):
        raise FileError("BAD_MODEL", file, f"it is not an {suffix} file")
    models = ModelFiles(transform.context.datasets.project)
    transform.context.datasets.depend_on(path := models.locate(file))
    return models.open(path)


def _source_model_sql(transform: Transform) -> Rows:
    datasets, file = transform.context.datasets, transform.options.text("sourceModelFilename")
    try:
        path = _model_file(transform, file, ".hsm").path
        record_sql(transform, sql := transform.options.text("sql"), None)
        return sql_rows(transform, sql, None, lambda table: datasets.source_object_rows(path, table.name))
    except HopLineageError:
        shown = datasets.project.relative(safe_url(file))
        return _unknown_rows(transform, "SOURCE_NOT_FOUND", f"its source model {shown} cannot be read")


def _iceberg(transform: Transform) -> Rows:
    options = transform.options
    uri, namespace, table = (
        safe_url(options.text("catalogUri")),
        *map(options.text, ("namespace", "tableName")),
    )
    if not table:
        warn_unnamed(transform, "table")
        return transform.with_unknown_fields(Rows())
    name = checked(transform, ".".join(filter(None, (namespace, table))))
    location = Location(
        "ICEBERG",
        catalog_uri=uri or None,
        iceberg_namespace=namespace or None,
        iceberg_table_name=table,
        uri=as_uri(f"{(uri or 'iceberg://').removesuffix('/')}/{name}"),
    )
    relation = transform.context.datasets.other(dataset_key(uri or "iceberg", name), location)
    reading(transform, [relation])
    listed = [(one.text("name"), stated_type(one)) for one in options.each("fields/field")]
    fields = tuple(Field(column, (Origin(relation, column),), type_) for column, type_ in listed)
    return Rows(fields) if fields else transform.read(rows_of([relation]))


def _calculations(transform: Transform) -> list[tuple[str, str]] | None:
    """Each new field's name and expression. None if the model that holds them cannot be read."""
    options = transform.options
    if not (file := options.text("business_vault_model_filename")):
        return [(one.text("field_name"), one.text("expression")) for one in options.each("fields/field")]
    try:
        tables = getattr(_model_file(transform, file, ".hbv").model, "tables", ())
    except HopLineageError:
        return None
    table = next((one for one in tables if one.name == options.text("scd2_table_name")), None)
    return table and [(one.name, one.expression) for one in getattr(table, "calculations", ())]


def _sql_expression(transform: Transform) -> Rows:
    calculations, rows = _calculations(transform), transform.rows
    if calculations is None:
        transform.warn("SOURCE_NOT_FOUND", "the SCD2 table that holds its calculations cannot be read")
        return transform.with_unknown_fields(rows)
    for name, expression in calculations:
        # Each sees the fields of those before it.
        visible = Rows(rows.fields, unlisted=rows.unlisted)
        sql = f"SELECT ({expression.replace(':>', '::')}\n) FROM hop_row"
        result = sql_rows(transform, sql, None, lambda _, visible=visible: visible)  # type: ignore[misc]
        field = next(iter(result.fields), Field(name))
        rows = overwritten(rows, name, field._replace(name=name, folded_name=None))
    if transform.options.flag("keep_input_fields", default=True):
        return rows
    return replace(rows, fields=tuple(rows.listed(name)[0] for name, _ in calculations if name), unlisted=())


def _unlisted_output(transform: Transform) -> Rows:
    """No rows of any dataset move, so the fields that it may add have no source."""
    return transform.with_unknown_fields(transform.rows)


RULES: dict[str, Rule] = {
    "RecordDefinitionDataInput": Rule(_record_rows),
    "SourceModelSql": Rule(_source_model_sql),
    "IcebergTableInput": Rule(_iceberg),
    "DvHashKey": rule(
        Adds("resultfieldName", "a hash of {*}", sources=("fields/field/name|fields/field",), masking=True)
    ),
    "SqlExpression": Rule(_sql_expression),
    **dict.fromkeys(
        (
            *("RecordDefinitionInput", "RecordDefinitionOutput", "RecordDefinitionDdl"),
            *("DatabaseTableMetadata", "DateDimensionGenerator"),
        ),
        Rule(_unlisted_output),
    ),
}
