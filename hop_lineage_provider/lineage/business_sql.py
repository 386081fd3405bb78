"""Business tables: their columns and inputs are whatever their rendered SQL says."""

import re
from dataclasses import dataclass, field

from hop_lineage_provider.core.job import Query
from hop_lineage_provider.hop.business_model import SqlSource, SqlTable
from hop_lineage_provider.lineage.business_lookup import BusinessLookup
from hop_lineage_provider.lineage.queries import ParsedSql, warn_unread
from hop_lineage_provider.lineage.relation import Knowledge
from hop_lineage_provider.lineage.rows import Rows
from hop_lineage_provider.lineage.sql.parsing import TableName, UnreadableSqlError
from hop_lineage_provider.lineage.table import Table
from hop_lineage_provider.lineage.templates import TemplateRenderer
from hop_lineage_provider.lineage.warehouse import Warehouse

_PLAIN_NAME = re.compile(r"[^\W\d]\w*")
_LITERAL_CALL = re.compile(r"""\b(ref|source)\(\s*(["'])([^"']+)\2\s*(?:,\s*(["'])([^"']+)\4\s*)?\)""")


@dataclass
class _Rendered:
    """What `ref()` and `source()` resolved to, by the lower-case name that they put into the SQL."""

    sql: ParsedSql
    refs: dict[str, Table] = field(default_factory=dict)
    sources: dict[str, SqlSource] = field(default_factory=dict)


class BusinessSqlRules:
    def __init__(self, warehouse: Warehouse, lookup: BusinessLookup) -> None:
        self._warehouse = warehouse
        self._lookup = lookup
        self._renderers: dict[str, TemplateRenderer] = {}
        self._rendered: dict[Table, _Rendered] = {}

    def needs(self, table: Table) -> list[Table]:
        rendered = self._rendered[table] = self._render(table, table.definition)
        database = self._warehouse.databases[table.file.config.target_database]
        others = (
            name for name in rendered.sql.tables() if _key(name) not in (*rendered.refs, *rendered.sources)
        )
        found = (self._warehouse.model_table_at(database.address(name), table.file) for name in others)
        return [*rendered.refs.values(), *filter(None, found)]

    def fill(self, table: Table) -> None:
        rendered = self._rendered.pop(table)

        def find_table(name: TableName) -> Rows:
            return self._find(table, rendered, name)

        named = [*map(TableName, rendered.refs), *map(_name_of, rendered.sources.values())]
        rows = rendered.sql.read(
            table, find_table, (one for name in named for one in find_table(name).relations)
        )
        table.read_rows(rows)
        for output in rows.fields:
            if table.relation.column(output.name):
                table.warn("DUPLICATE_COLUMN", f"its SQL gives two columns the name {output.name}")
            table.copy(output.name, output)
        if not rows.whole:
            table.relation.knowledge = Knowledge.PARTIAL
            if rendered.sql.tree is not None:
                unknown = ", ".join(source.label for source in rows.unlisted if source.expected)
                table.warn("UNKNOWN_COLUMNS", f"it selects * from {unknown}, whose columns are not known")

    def _find(self, table: Table, rendered: _Rendered, name: TableName) -> Rows:
        if target := rendered.refs.get(_key(name)):
            return self._warehouse.rows_of_table(table, target)
        source = rendered.sources.get(_key(name))
        database = self._warehouse.databases[
            (source and source.database_name) or table.file.config.target_database
        ]
        return self._warehouse.physical_rows(table, database, name, declared=source is not None)

    def _render(self, table: Table, definition: SqlTable) -> _Rendered:
        dialect = self._warehouse.databases[table.file.config.target_database].dialect
        rendered = _Rendered(ParsedSql(None, dialect))
        quote = "`" if dialect in ("mysql", "singlestore", "doris", "bigquery") else '"'

        def spelled(name: TableName) -> str:
            parts = filter(None, (name.schema, name.name))
            return ".".join(
                part if _PLAIN_NAME.fullmatch(part) else f"{quote}{part}{quote}" for part in parts
            )

        def ref(*names: str, **_version: object) -> str:
            target = self._lookup.ref(table, str(names[-1]), str(names[0]) if len(names) > 1 else None)
            if target is None or target.relation.location is None:
                return str(names[-1])
            physical = TableName(target.relation.location.table_name or target.name)
            rendered.refs[_key(physical)] = target
            return spelled(physical)

        def source(source_name: str, table_name: str) -> str:
            for one in definition.sql_sources:
                if (one.source_name.lower(), one.table_name.lower()) == (
                    source_name.lower(),
                    table_name.lower(),
                ):
                    rendered.sources[_key(_name_of(one))] = one
                    return spelled(_name_of(one))
            return table_name

        this = spelled(TableName(definition.table_name, definition.schema_name or ""))
        try:
            sql = self._renderer(table).render(
                definition.sql_query, {"ref": ref, "source": source, "this": this}
            )
        except UnreadableSqlError as error:
            warn_unread(table, error)
            for call, _, first, _, second in _LITERAL_CALL.findall(definition.sql_query):
                (source if call == "source" and second else ref)(*filter(None, (first, second)))
            table.query = Query(definition.sql_query, dialect)
        else:
            rendered.sql = ParsedSql.of(table, sql, dialect)
            table.query = Query(sql, dialect)
        return rendered

    def _renderer(self, table: Table) -> TemplateRenderer:
        chosen: str = table.file.config.jinja_macro_libraries
        if chosen not in self._renderers:
            names = {name.strip().lower() for name in chosen.split(",")} - {""}
            project = self._warehouse.project
            libraries = [
                library
                for library in project.metadata.macro_libraries()
                if library.enabled and (not names or library.name.lower() in names)
            ]
            self._renderers[chosen] = TemplateRenderer(libraries, project.public_variables.get)
        return self._renderers[chosen]


def _name_of(source: SqlSource) -> TableName:
    return TableName(source.table_name, source.schema_name or "")


def _key(name: TableName) -> str:
    return ".".join(filter(None, (name.database, name.schema, name.name))).lower()
