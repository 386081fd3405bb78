"""Business tables: their columns and inputs are whatever their rendered SQL says."""

from typing import NamedTuple

from hop_lineage_provider.core.job import Query
from hop_lineage_provider.core.redaction import without_passwords
from hop_lineage_provider.lineage.business_lookup import BusinessLookup
from hop_lineage_provider.lineage.databases import Database
from hop_lineage_provider.lineage.queries import ParsedSql, warn_unread
from hop_lineage_provider.lineage.relation import Knowledge
from hop_lineage_provider.lineage.rows import Rows
from hop_lineage_provider.lineage.sql.parsing import TableName, UnreadableSqlError
from hop_lineage_provider.lineage.table import Table
from hop_lineage_provider.lineage.template_calls import TemplateCalls
from hop_lineage_provider.lineage.templates import TemplateRenderer
from hop_lineage_provider.lineage.warehouse import Warehouse


class _Rendered(NamedTuple):
    sql: ParsedSql
    calls: TemplateCalls
    database: Database


class BusinessSqlRules:
    def __init__(self, warehouse: Warehouse, lookup: BusinessLookup) -> None:
        self._warehouse = warehouse
        self._lookup = lookup
        self._renderers: dict[str, TemplateRenderer] = {}
        self._rendered: dict[Table, _Rendered] = {}

    def needs(self, table: Table, database: Database | None = None) -> list[Table]:
        """Renders the table's `sql_query` for `database`, by default its model's target."""
        database = database or self._warehouse.databases[table.file.config.target_database]
        rendered = self._rendered[table] = self._render(table, database)
        others = (name for name in rendered.sql.tables() if rendered.calls.target_of(name) is None)
        found = (self._warehouse.model_table_at(database.address(name), table.file) for name in others)
        referred = (target for _, target in rendered.calls.targets.values() if isinstance(target, Table))
        return [*referred, *filter(None, found)]

    def rows(self, table: Table, database: Database | None = None) -> Rows:
        """What the table's template selects on `database`. The table is noted to read those rows."""
        if table not in self._rendered:
            self.needs(table, database)
        rendered = self._rendered.pop(table)

        def find_table(name: TableName) -> Rows:
            return self._find(table, rendered, name)

        named = [name for name, _ in rendered.calls.targets.values()]
        rows = rendered.sql.read(
            table, find_table, (one for name in named for one in find_table(name).relations)
        )
        table.read_rows(rows)
        return rows

    def fill(self, table: Table) -> None:
        parsed = self._rendered[table].sql.tree is not None
        rows = self.rows(table)
        for output in rows.fields:
            if table.relation.column(output.name):
                table.warn("DUPLICATE_COLUMN", f"its SQL gives two columns the name {output.name}")
            table.copy(output.name, output)
        if not rows.whole:
            table.relation.knowledge, table.passes_on = Knowledge.PARTIAL, rows
            if parsed:
                unknown = ", ".join(source.label for source in rows.unlisted if source.expected)
                table.warn("UNKNOWN_COLUMNS", f"it selects * from {unknown}, whose columns are not known")

    def _find(self, table: Table, rendered: _Rendered, name: TableName) -> Rows:
        source = rendered.calls.target_of(name)
        if isinstance(source, Table):
            return self._warehouse.rows_of_table(table, source)
        named = source and source.database_name
        database = self._warehouse.databases[named] if named else rendered.database
        return self._warehouse.physical_rows(table, database, name, declared=source is not None)

    def _render(self, table: Table, database: Database) -> _Rendered:
        definition, dialect = table.definition, database.dialect
        calls = TemplateCalls(table, self._lookup, dialect)
        try:
            sql = without_passwords(self._renderer(table).render(definition.sql_query, calls.names()))
            parsed = ParsedSql.of(table, sql, dialect)
        except UnreadableSqlError as error:
            warn_unread(table, error)
            calls.make_literal_ones()
            sql, parsed = without_passwords(definition.sql_query), ParsedSql(None, dialect)
        table.query = Query(sql, dialect, getattr(definition, "materialization", None))
        return _Rendered(parsed, calls, database)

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
            self._renderers[chosen] = TemplateRenderer(libraries, project.shown_variable)
        return self._renderers[chosen]
