"""Transforms that execute SQL statements."""

from hop_lineage_provider.core.job import Flow
from hop_lineage_provider.lineage.pipelines.context import Rule, Transform, appended
from hop_lineage_provider.lineage.pipelines.queries import database_of
from hop_lineage_provider.lineage.pipelines.sql_scripts import run_script
from hop_lineage_provider.lineage.relation import Origin
from hop_lineage_provider.lineage.rows import Field, Rows

_COUNTS = {
    "update_field": "updated",
    "insert_field": "inserted",
    "delete_field": "deleted",
    "read_field": "read",
}


def _execute(transform: Transform) -> Rows:
    options = transform.options
    sql = options.text("sql") if options.flag("replace_variables") else options.raw("sql")
    if not options.flag("execute_each_row"):
        # It runs when the pipeline starts, reads no input, and gives one row of counts.
        written = run_script(transform, sql)
        counts = _counts(transform, _deciding(written))
        if not transform.inputs:
            return appended(Rows(), counts)
        # Hop still announces the input's fields, but none of their values arrives.
        return appended(Rows(tuple(Field(one.name, (), one.type) for one in transform.rows.fields)), counts)
    arguments = [transform.field(entry.raw("name")) for entry in options.each("arguments/argument")]
    substituted = not options.flag("set_params")
    if substituted and sql.count("?") > len(arguments):
        cause = f"its SQL has {sql.count('?')} question marks, and it has {len(arguments)} arguments for them"
        transform.warn("SQL_NOT_UNDERSTOOD", cause)
        arguments += [Field("?")] * (sql.count("?") - len(arguments))
    written = run_script(transform, sql, arguments, transform.rows.row_origins, substituted=substituted)
    return appended(transform.rows, _counts(transform, _deciding(written)))


def _execute_row(transform: Transform) -> Rows:
    database_of(transform)
    name = transform.options.raw("sql_field")
    cause = (
        f"its SQL comes from the field {name or '(none)'} at run time, so what it reads and writes is missing"
    )
    transform.warn("OPAQUE_SQL", cause)
    return appended(transform.rows, _counts(transform, transform.origins([name], Flow.CONDITIONAL)))


def _deciding(written: list[Rows]) -> tuple[Origin, ...]:
    return tuple(dict.fromkeys(origin for rows in written for origin in rows.row_origins))


def _counts(transform: Transform, origins: tuple[Origin, ...]) -> list[Field]:
    return [
        Field(transform.options.raw(option), origins, "Integer", f"the number of rows {verb}")
        for option, verb in _COUNTS.items()
    ]


RULES = {"ExecSql": Rule(_execute), "ExecSqlRow": Rule(_execute_row)}
