"""Business tables: their columns and inputs are whatever their rendered SQL says, in any of its branches."""

from dataclasses import replace
from typing import NamedTuple

from hop_lineage_provider.core.job import Query
from hop_lineage_provider.lineage.business_lookup import BusinessLookup
from hop_lineage_provider.lineage.databases import Database
from hop_lineage_provider.lineage.queries import ParsedSql, warn_unread
from hop_lineage_provider.lineage.relation import Knowledge
from hop_lineage_provider.lineage.rows import Field, Rows, merged
from hop_lineage_provider.lineage.sql.parsing import TableName
from hop_lineage_provider.lineage.table import Progress, Table
from hop_lineage_provider.lineage.template_calls import TemplateCalls
from hop_lineage_provider.lineage.template_engine import Rendering
from hop_lineage_provider.lineage.templates import TemplateRenderer
from hop_lineage_provider.lineage.warehouse import Warehouse

_BRANCHES = {"incremental": "when is_incremental() is true", "variable": "in another branch of its Jinja"}


class _Rendered(NamedTuple):
    #: That of a full load, which gives the table its columns.
    sql: ParsedSql
    branches: list[Rendering]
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
        calls = rendered.calls
        names = rendered.sql.tables() or [name for name, _ in calls.targets.values()]
        found = (
            calls.target_of(name) or self._warehouse.model_table_at(database.address(name), table.file)
            for name in names
        )
        return [one for one in found if isinstance(one, Table)]

    def rows(self, table: Table, database: Database | None = None) -> Rows:
        """What the table's template selects on `database`. The table is noted to read those rows."""
        if table not in self._rendered:
            self.needs(table, database)
        rendered = self._rendered.pop(table)
        return self._with_branches(table, rendered, self._read(table, rendered, rendered.sql))

    def fill(self, table: Table) -> None:
        rendered = self._rendered.pop(table)
        rows = self._read(table, rendered, rendered.sql)
        for output in rows.fields:
            if table.relation.column(output.name):
                table.warn("DUPLICATE_COLUMN", f"its SQL gives two columns the name {output.name}")
            table.copy(output.name, output)
        if not rows.whole:
            table.relation.knowledge, table.passes_on = Knowledge.PARTIAL, rows
            if rendered.sql.tree is not None:
                unknown = ", ".join(source.label for source in rows.unlisted if source.expected)
                table.warn("UNKNOWN_COLUMNS", f"it selects * from {unknown}, whose columns are not known")
        # Its columns are settled. An incremental load may read them back, even through another table.
        table.progress = Progress.DONE
        for before, output in zip(
            rows.fields, self._with_branches(table, rendered, rows).fields, strict=True
        ):
            if output is not before and (column := table.relation.column(output.name)):
                table.relation.columns[output.name.lower()] = column._replace(expression=output.describe())
                table.copy(output.name, output)

    def _with_branches(self, table: Table, rendered: _Rendered, rows: Rows) -> Rows:
        """An incremental load adds its edges. A branch that is not taken only names what it reads."""
        for branch in rendered.branches:
            other = self._read_branch(table, rendered, branch)
            named = (*other.referenced, *other.row_origins, *(o for f in other.fields for o in f.origins))
            relations = other.relations
            if branch.kind == "incremental":
                fields = tuple(_either(field, other.listed(field.name), table) for field in rows.fields)
                rows = replace(rows, fields=fields, row_origins=rows.row_origins + other.row_origins)
            elif branch.kind == "constant":
                # It cannot run as the template stands, so what it names need not exist.
                relations = tuple(one for one in relations if one.knowledge is not Knowledge.PARTIAL)
                named = tuple(o for o in named if o.relation in relations and o.relation.column(o.column))
            rows = replace(rows, relations=rows.relations + relations, referenced=rows.referenced + named)
        table.read_rows(rows)
        return rows

    def _read_branch(self, table: Table, rendered: _Rendered, branch: Rendering) -> Rows:
        earlier = len(table.warnings)
        rows = self._read(table, rendered, self._parse(table, branch, rendered.calls, rendered.database))
        new = [warning for warning in table.warnings[earlier:] if warning not in table.warnings[:earlier]]
        table.warnings[earlier:] = [
            warning._replace(message=f"{warning.message.removesuffix('.')} ({_BRANCHES[branch.kind]}).")
            if warning.table == table.name
            else warning
            for warning in new
            if branch.kind in _BRANCHES
        ]
        return rows

    def _read(self, table: Table, rendered: _Rendered, sql: ParsedSql) -> Rows:
        def find_table(name: TableName) -> Rows:
            return self._find(table, rendered, name)

        named = [name for name, _ in rendered.calls.targets.values()]
        return sql.read(table, find_table, (one for name in named for one in find_table(name).relations))

    def _find(self, table: Table, rendered: _Rendered, name: TableName) -> Rows:
        source = rendered.calls.target_of(name)
        if isinstance(source, Table):
            return self._warehouse.rows_of_table(table, source)
        named = source and source.database_name
        database = self._warehouse.databases[named] if named else rendered.database
        return self._warehouse.physical_rows(table, database, name, declared=source is not None)

    def _render(self, table: Table, database: Database) -> _Rendered:
        source, dialect = table.definition.sql_query, database.dialect
        calls = TemplateCalls(table, self._lookup, dialect)
        full, *branches = self._renderer(table).render(source, calls.names(), dialect)
        materialization = getattr(table.definition, "materialization", None)
        table.query = Query(source if full.problem else full.sql, dialect, materialization)
        return _Rendered(self._parse(table, full, calls, database), branches, calls, database)

    def _parse(
        self, table: Table, rendering: Rendering, calls: TemplateCalls, database: Database
    ) -> ParsedSql:
        if rendering.problem is None:
            return ParsedSql.of(table, rendering.sql, database.dialect)
        warn_unread(table, rendering.problem)
        calls.make_literal_ones()
        return ParsedSql(None, database.dialect)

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


def _either(field: Field, others: list[Field], table: Table) -> Field:
    """The field with what another branch puts there, unless that is only its own stored value."""
    own = (table.relation, field.name.lower())
    new = [
        other
        for other in others
        if any(o not in field.origins and (o.relation, o.column.lower()) != own for o in other.origins)
    ]
    return merged(field.name, [field, *new])._replace(type=field.type) if new else field
