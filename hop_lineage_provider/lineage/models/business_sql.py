"""Business tables: their columns and inputs are whatever their rendered SQL says, in any of its branches."""

import re
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

from hop_lineage_provider.core.job import Query
from hop_lineage_provider.hop.models.business import SqlSource, SqlTable
from hop_lineage_provider.lineage.databases import Database
from hop_lineage_provider.lineage.models.index import Table
from hop_lineage_provider.lineage.models.lookups import BusinessLookup
from hop_lineage_provider.lineage.models.resolver import Resolver, TableJob
from hop_lineage_provider.lineage.queries import ParsedSql, warn_unread
from hop_lineage_provider.lineage.relation import Knowledge
from hop_lineage_provider.lineage.rows import Field, Rows, merged
from hop_lineage_provider.lineage.sql.parsing import TableName
from hop_lineage_provider.lineage.sql.template_engine import Rendering

_PLAIN_NAME = re.compile(r"[^\W\d]\w*")
_LITERAL_CALL = re.compile(r"""\b(ref|source)\(\s*(["'])([^"']+)\2\s*(?:,\s*(["'])([^"']+)\4\s*)?\)""")
_QUOTED_WITH_BACKTICKS = ("mysql", "singlestore", "doris", "bigquery", "databricks", "hive")

#: None is a name that neither a model nor a declared source has.
Target = Table | SqlSource | None


class _Spelled(NamedTuple):
    sql: str
    name: str
    schema: str


class TemplateCalls:
    def __init__(self, job: TableJob, lookup: BusinessLookup, dialect: str | None) -> None:
        self._job = job
        self._definition: SqlTable = job.table.definition
        self._lookup = lookup
        self._quote = "`" if dialect in _QUOTED_WITH_BACKTICKS else '"'
        #: By the lower-case name that was put into the SQL.
        self.targets: dict[str, tuple[TableName, Target]] = {}

    def names(self) -> dict[str, Callable[..., Any]]:
        own = TableName(self._definition.table_name, self._definition.schema_name or "")
        return {
            "ref": self._ref,
            "source": self._source,
            "this": lambda: self._spelled(own),
            "quote": self._quoted,
        }

    def target_of(self, name: TableName) -> Target:
        return self.targets.get(str(name).lower(), (name, None))[1]

    def make_literal_ones(self) -> None:
        """For a template that cannot be rendered: those calls still say what it reads."""
        for call, _, first, _, second in _LITERAL_CALL.findall(self._definition.sql_query):
            (self._source if call == "source" and second else self._ref)(*filter(None, (first, second)))

    def _ref(self, first: str, second: str | None = None) -> _Spelled:
        target = self._lookup.ref(self._job, str(second or first), str(first) if second else None)
        # Hop writes the physical name without its schema.
        return self._noted(TableName(target.stored_name if target else str(second or first)), target)

    def _source(self, source_name: str, table_name: str) -> _Spelled:
        wanted = (source_name.lower(), table_name.lower())
        for one in getattr(self._definition, "sql_sources", ()):
            if (one.source_name.lower(), one.table_name.lower()) == wanted:
                return self._noted(TableName(one.table_name, one.schema_name or ""), one)
        return self._noted(TableName(table_name), None)

    def _noted(self, name: TableName, target: Target) -> _Spelled:
        earlier = self.target_of(name)
        if earlier and target and earlier != target:
            cause = f"two different tables are both written as {name} in its SQL, and are taken for one"
            self._job.warn("SQL_NOT_UNDERSTOOD", cause)
        self.targets[str(name).lower()] = (name, earlier or target)
        return self._spelled(name) if target else _Spelled(name.name, name.name, "")

    def _spelled(self, name: TableName) -> _Spelled:
        parts = filter(None, (name.schema, name.name))
        sql = ".".join(part if _PLAIN_NAME.fullmatch(part) else self._quoted(part) for part in parts)
        return _Spelled(sql, name.name, name.schema)

    def _quoted(self, name: str) -> str:
        return self._quote + name.replace(self._quote, self._quote * 2) + self._quote


_BRANCHES = {"incremental": "when is_incremental() is true", "variable": "in another branch of its Jinja"}


class _Rendered(NamedTuple):
    #: That of a full load, which gives the table its columns.
    sql: ParsedSql
    branches: list[Rendering]
    calls: TemplateCalls
    database: Database


class BusinessSqlRules:
    def __init__(self, resolver: Resolver, lookup: BusinessLookup) -> None:
        self._resolver = resolver
        self._lookup = lookup
        self._rendered: dict[TableJob, _Rendered] = {}

    def needs(self, job: TableJob, database: Database | None = None) -> list[Table]:
        """Renders the table's `sql_query` for `database`, by default its model's target."""
        database = database or self._resolver.database(job.config.target_database)
        rendered = self._rendered[job] = self._render(job, database)
        calls = rendered.calls
        names = rendered.sql.tables() or [name for name, _ in calls.targets.values()]
        found = (
            calls.target_of(name) or self._resolver.model_table_at(database.address(name), job.path)
            for name in names
        )
        return [one for one in found if isinstance(one, Table)]

    def rows(self, job: TableJob, database: Database | None = None) -> Rows:
        """What the table's template selects on `database`. The table is noted to read those rows."""
        if job not in self._rendered:
            self.needs(job, database)
        rendered = self._rendered.pop(job)
        return self._with_branches(job, rendered, self._read(job, rendered, rendered.sql))

    def fill(self, job: TableJob) -> None:
        rendered = self._rendered.pop(job)
        rows = self._read(job, rendered, rendered.sql)
        for output in rows.fields:
            if output.name.lower() in job.output.columns:
                job.warn("DUPLICATE_COLUMN", f"its SQL gives two columns the name {output.name}")
            job.output.copy(output.name, output)
        if not rows.whole:
            job.output.knowledge, job.output.passes_on = Knowledge.PARTIAL, rows
            if rendered.sql.tree and not any(one.code == "SQL_NOT_PARSED" for one in job.warnings):
                unknown = ", ".join(source.label for source in rows.unlisted if source.expected)
                job.warn("UNKNOWN_COLUMNS", f"it selects * from {unknown}, whose columns are not known")
        # Its columns are settled. An incremental load may read them back, even through another table.
        self._resolver.settle(job)
        for before, output in zip(rows.fields, self._with_branches(job, rendered, rows).fields, strict=True):
            if output is not before and (column := job.output.columns.get(output.name.lower())):
                job.output.columns[output.name.lower()] = column._replace(expression=output.describe())
                job.output.copy(output.name, output)

    def _with_branches(self, job: TableJob, rendered: _Rendered, rows: Rows) -> Rows:
        """An incremental load adds its edges. A branch that is not taken only names what it reads."""
        for branch in rendered.branches:
            other = self._read_branch(job, rendered, branch)
            named = (*other.referenced, *other.row_origins)
            relations = other.relations
            if branch.kind == "incremental":
                fields = tuple(_either(field, other.listed(field.name), job) for field in rows.fields)
                rows = replace(rows, fields=fields, row_origins=rows.row_origins + other.row_origins)
            elif branch.kind == "constant":
                # It cannot run as the template stands, so what it names need not exist.
                relations = tuple(one for one in relations if one.knowledge is not Knowledge.PARTIAL)
                named = tuple(o for o in named if o.relation in relations and o.relation.column(o.column))
            rows = replace(rows, relations=rows.relations + relations, referenced=rows.referenced + named)
        job.read_rows(rows)
        return rows

    def _read_branch(self, job: TableJob, rendered: _Rendered, branch: Rendering) -> Rows:
        earlier = len(job.warnings)
        rows = self._read(job, rendered, self._parse(job, branch, rendered.calls, rendered.database))
        new = [warning for warning in job.warnings[earlier:] if warning not in job.warnings[:earlier]]
        job.warnings[earlier:] = [
            warning._replace(message=f"{warning.message.removesuffix('.')} ({_BRANCHES[branch.kind]}).")
            if warning.table == job.table.name
            else warning
            for warning in new
            if branch.kind in _BRANCHES
        ]
        return rows

    def _read(self, job: TableJob, rendered: _Rendered, sql: ParsedSql) -> Rows:
        def find_table(name: TableName) -> Rows:
            return self._find(job, rendered, name)

        named = [name for name, _ in rendered.calls.targets.values()]
        return sql.read(job, find_table, (one for name in named for one in find_table(name).relations))

    def _find(self, job: TableJob, rendered: _Rendered, name: TableName) -> Rows:
        source = rendered.calls.target_of(name)
        if isinstance(source, Table):
            return self._resolver.rows_of_table(job, source)
        named = source and source.database_name
        database = self._resolver.database(named) if named else rendered.database
        return self._resolver.physical_rows(job, database, name, declared=source is not None)

    def _render(self, job: TableJob, database: Database) -> _Rendered:
        source, dialect = job.table.definition.sql_query, database.dialect
        calls = TemplateCalls(job, self._lookup, dialect)
        renderer = self._resolver.index.renderer(job.config.jinja_macro_libraries)
        full, *branches = renderer.render(source, calls.names(), dialect)
        materialization = getattr(job.table.definition, "materialization", None)
        job.query = Query(source if full.problem else full.sql, dialect, materialization)
        return _Rendered(self._parse(job, full, calls, database), branches, calls, database)

    def _parse(
        self, job: TableJob, rendering: Rendering, calls: TemplateCalls, database: Database
    ) -> ParsedSql:
        if rendering.problem is None:
            return ParsedSql.of(job, rendering.sql, database.dialect)
        warn_unread(job, rendering.problem)
        calls.make_literal_ones()
        return ParsedSql(None, database.dialect)


def _either(field: Field, others: list[Field], job: TableJob) -> Field:
    """The field with what another branch puts there, unless that is only its own stored value."""
    own = (job.table.relation.id, field.name.lower())
    new = [
        other
        for other in others
        if any(o not in field.origins and (o.relation.id, o.column.lower()) != own for o in other.origins)
    ]
    return merged(field.name, [field, *new])._replace(type=field.type) if new else field
