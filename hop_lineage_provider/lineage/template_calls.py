"""A business table's `ref()`, `source()` and `this`, and what each name that they gave stands for."""

import re
from collections.abc import Callable
from typing import Any, NamedTuple

from hop_lineage_provider.hop.business_model import SqlSource, SqlTable
from hop_lineage_provider.lineage.business_lookup import BusinessLookup
from hop_lineage_provider.lineage.index import Table
from hop_lineage_provider.lineage.resolver import TableJob
from hop_lineage_provider.lineage.sql.parsing import TableName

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
