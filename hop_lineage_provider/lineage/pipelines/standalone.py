"""Walks one pipeline by itself, with no models and no other pipelines to consult."""

from hop_lineage_provider.core.dataset import Location
from hop_lineage_provider.core.names import NodeKey, dataset_key
from hop_lineage_provider.core.paths import AnyPath
from hop_lineage_provider.hop.pipelines.files import read_pipeline
from hop_lineage_provider.hop.project import Project
from hop_lineage_provider.hop.variables import Variables
from hop_lineage_provider.lineage.databases import Database, Databases
from hop_lineage_provider.lineage.pipelines.context import Effects
from hop_lineage_provider.lineage.pipelines.rules import RULES
from hop_lineage_provider.lineage.pipelines.walk import PipelineWalk
from hop_lineage_provider.lineage.relation import Knowledge, Relation
from hop_lineage_provider.lineage.rows import Rows, rows_of
from hop_lineage_provider.lineage.sql.parsing import TableName


class _Datasets:
    def __init__(self, project: Project) -> None:
        self.project = project
        self._databases = Databases(project)
        self._known: dict[object, Relation] = {}

    def database(self, connection: str) -> Database:
        return self._databases[connection]

    def table(self, database: Database, name: TableName) -> Relation:
        key = dataset_key(database.connection or "staging", str(name))
        return self._known.setdefault(
            database.address(name), Relation(key, Knowledge.PARTIAL, database.location(name))
        )

    def table_rows(self, database: Database, name: TableName) -> Rows:
        return rows_of([self.table(database, name)])

    def other(self, key: NodeKey, location: Location) -> Relation:
        return self._known.setdefault(key, Relation(key, Knowledge.PARTIAL, location))


def walk_file(project: Project, path: AnyPath) -> PipelineWalk:
    pipeline = read_pipeline(path)
    own = Variables({name: value for name, value in pipeline.parameters.items() if value})

    def expand(text: str) -> str:
        return project.public_variables.expand(own.expand(text))

    walk = PipelineWalk(pipeline, project.relative(path), expand, RULES, _Datasets(project), Effects())
    walk.run()
    return walk
