"""Records what the SQL script of a transform or an action reads and writes."""

from collections.abc import Hashable, Iterable, Sequence

from hop_lineage_provider.hop.project.paths import as_text
from hop_lineage_provider.lineage.pipelines.context import Transform, decided_by
from hop_lineage_provider.lineage.pipelines.file_names import file_dataset
from hop_lineage_provider.lineage.pipelines.queries import database_of, record_sql, script_dialect
from hop_lineage_provider.lineage.pipelines.storing import checked
from hop_lineage_provider.lineage.relation import Origin, Relation
from hop_lineage_provider.lineage.rows import Field, Rows
from hop_lineage_provider.lineage.sql.parsing import TableName
from hop_lineage_provider.lineage.sql.statements import read_script


def run_script(
    transform: Transform,
    sql: str,
    parameters: Sequence[Field] = (),
    deciding: Iterable[Origin] = (),
    *,
    substituted: bool = False,
) -> list[Rows]:
    """Follows a script on the transform's connection, and gives what it writes.

    :param parameters: What each `?` stands for. With `substituted`, they are pasted into the text.
    :param deciding: What decides how often the script runs.
    """
    datasets, deciding = _Datasets(transform), tuple(deciding)
    record_sql(transform, sql, datasets.database.dialect)
    script = read_script(
        sql,
        datasets.database.dialect or script_dialect(sql),
        datasets,
        lambda doubt: transform.warn(*doubt),
        parameters,
        substituted=substituted,
    )
    transform.read(script.read)
    for relation, rows in script.writes:
        transform.write(relation, decided_by(rows, deciding))
    return [rows for _, rows in script.writes]


class _Datasets:
    def __init__(self, transform: Transform) -> None:
        self.database = database_of(transform)
        self._transform = transform
        self._datasets = transform.context.datasets

    def address(self, name: TableName) -> Hashable:
        return self.database.address(name)

    def table(self, name: TableName) -> Relation:
        checked(self._transform, str(name))
        return self._datasets.table(self.database, name)

    def table_rows(self, name: TableName) -> Rows:
        checked(self._transform, str(name))
        return self._datasets.table_rows(self.database, name)

    def file(self, path: str, columns: Sequence[str]) -> Relation:
        key, location = file_dataset(as_text(self._datasets.project.home), path, "CSV")
        checked(self._transform, key.name)
        relation = self._datasets.other(key, location)
        if columns:
            self._datasets.note_layout(relation, columns)
        return relation
