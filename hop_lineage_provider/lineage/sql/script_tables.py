"""The tables of a script, as its statements create, fill, rename and drop them."""

from bisect import bisect
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field, replace
from typing import Protocol

from hop_lineage_provider.lineage.relation import Origin, Relation
from hop_lineage_provider.lineage.rows import Field, Rows, merged, opaque_rows
from hop_lineage_provider.lineage.sql.limits import check_width
from hop_lineage_provider.lineage.sql.parsing import TableName


class ScriptDatasets(Protocol):
    """Finds the datasets that a script names."""

    def address(self, name: TableName) -> Hashable:
        """Equal for two names of one table."""

    def table(self, name: TableName) -> Relation: ...

    def table_rows(self, name: TableName) -> Rows: ...

    def file(self, path: str, columns: Sequence[str]) -> Relation:
        """`columns` are the names that a reader gives the file's columns, by position."""


@dataclass
class Table:
    #: The name that it has when the script ends. None if it does not outlast the script.
    stored: TableName | None
    #: All its columns in order, if the script defines them.
    columns: list[str] | None = None
    #: The columns that the database fills.
    generated: Sequence[str] = ()
    #: What a temporary table holds.
    rows: Rows = field(default_factory=Rows)


class ScriptTables:
    def __init__(
        self, datasets: ScriptDatasets, warn: Callable[[str, str], None], spend: Callable[[int], None]
    ) -> None:
        self.writes: list[tuple[Relation, Rows]] = []
        #: The levels that USE or a search path put above a bare name.
        self.default = TableName("")
        #: What the script's IF and WHILE have tested so far. None before the first.
        self.conditions: tuple[Origin, ...] | None = None
        #: The number of the step that is being followed.
        self.step = 0
        self._datasets = datasets
        self._warn = warn
        self._spend = spend
        self._tables: dict[Hashable, Table] = {}
        self._moves: dict[Hashable, list[tuple[int, TableName | None]]] = {}

    def expect_move(self, step: int, old: TableName, new: TableName | None) -> None:
        """Announces a renaming or a drop, so that a table can be written under its last name."""
        self._moves.setdefault(self._datasets.address(old), []).append((step, new))

    def create(self, name: TableName, columns: list[str] | None, *, temporary: bool = False) -> Table:
        check_width(len(columns or ()))
        temporary = temporary or name.name[:1] in "#@" or name.schema.lower() == "pg_temp"
        table = self._tables[self._key(name)] = Table(None if temporary else self._last_name(name), columns)
        return table

    def move(self, old: TableName, new: TableName | None) -> None:
        known = self._tables.pop(self._key(old), None)
        if new is None:
            return
        table = self._tables[self._key(new)] = known or Table(self._qualified(old))
        last = self._last_name(new)
        if table.stored and last and self._key(last) != self._key(table.stored):
            rows = self.rows(new)
            table.stored = last
            self.write(new, rows)

    def get(self, name: TableName) -> Table:
        if self._key(name) not in self._tables and name.name[:1] in "#@":
            self._warn(
                "SQL_NOT_UNDERSTOOD", f"the temporary table {name} is made elsewhere, and not followed"
            )
            self.create(name, None).rows = opaque_rows()
        return self._tables.get(self._key(name)) or Table(self._qualified(name))

    def rows(self, name: TableName) -> Rows:
        table = self.get(name)
        self._spend(len(table.columns or ()))
        if table.stored is None:
            if table.columns is None:
                return table.rows
            fields = (next(iter(table.rows.candidates(one)), Field(one)) for one in table.columns)
            return replace(table.rows, fields=tuple(fields), unlisted=())
        if table.columns is None:
            return self._datasets.table_rows(table.stored)
        relation = self._datasets.table(table.stored)
        columns = (Field(one, (Origin(relation, one),), relation.type_of(one)) for one in table.columns)
        return Rows(tuple(columns), relations=(relation,))

    def write(self, name: TableName, rows: Rows) -> None:
        """Adds rows or, if they have no fields, deletes some."""
        table = self.get(name)
        if table.stored:
            self.store(self._datasets.table(table.stored), rows)
            return
        old = table.rows
        fields = {one.name.lower(): one for one in old.fields}
        for one in rows.fields:
            earlier = old.candidates(one.name)
            fields[one.name.lower()] = merged(one.name, [*earlier, one]) if earlier else one
        deciding = dict.fromkeys((*old.row_origins, *rows.row_origins, *(self.conditions or ())))
        self._spend(len(deciding) + sum(1 + len(one.origins) for one in fields.values()))
        table.rows = Rows(tuple(fields.values()), tuple(deciding), unlisted=old.unlisted + rows.unlisted)

    def update(self, name: TableName, rows: Rows, *, every_row: bool) -> None:
        table = self.get(name)
        if table.stored:
            self.write(name, rows)
            return
        if every_row and self.conditions is None:
            emptied = {one.name.lower(): Field(one.name) for one in rows.fields}
            kept = [emptied.pop(one.name.lower(), one) for one in table.rows.fields]
            table.rows = replace(table.rows, fields=(*kept, *emptied.values()))
        # What picks the rows to update bears on these columns alone.
        picking = tuple(origin for origin in rows.row_origins if origin not in table.rows.row_origins)
        self.write(name, Rows(tuple(one._replace(origins=one.origins + picking) for one in rows.fields)))

    def empty(self, name: TableName) -> None:
        if self.conditions is None:
            self.get(name).rows = Rows()
        self.write(name, Rows())

    def store(self, relation: Relation, rows: Rows) -> None:
        if not rows.whole:
            sources = ", ".join(source.label for source in rows.unlisted)
            cause = f"every column of {sources} is written to {relation.key.name}, and not all are known"
            self._warn("UNKNOWN_COLUMNS", cause)
        deciding = tuple(dict.fromkeys((*rows.row_origins, *(self.conditions or ()))))
        self._spend(len(deciding) + len(rows.fields))
        self.writes.append((relation, Rows(rows.fields, deciding, unlisted=rows.unlisted)))

    def _last_name(self, name: TableName) -> TableName | None:
        step = self.step
        while True:
            self._spend(1)
            moves = self._moves.get(self._datasets.address(name), [])
            if (at := bisect(moves, step, key=lambda move: move[0])) == len(moves):
                return self._qualified(name)
            step, new = moves[at]
            if new is None:
                return None
            name = new

    def _qualified(self, name: TableName) -> TableName:
        return TableName(
            name.name, name.schema or self.default.schema, name.database or self.default.database
        )

    def _key(self, name: TableName) -> Hashable:
        is_local = name.name[:1] in "#@" or name.schema.lower() == "pg_temp"
        return self._datasets.address(self._qualified(TableName(name.name) if is_local else name))
