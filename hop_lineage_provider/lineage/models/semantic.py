"""Reads a project's semantic models, and works out where each entity's table is stored."""

from contextlib import suppress
from dataclasses import replace

from hop_lineage_provider.core.errors import InputError
from hop_lineage_provider.core.files import AnyPath, well_formed
from hop_lineage_provider.core.semantic import (
    Entity,
    Field,
    Relationship,
    Selection,
    SemanticModel,
    SemanticModels,
)
from hop_lineage_provider.core.warning import LineageWarning
from hop_lineage_provider.hop.models.dimensional import DimensionAlias
from hop_lineage_provider.hop.models.files import DimensionalFile, ModelFiles
from hop_lineage_provider.hop.models.semantic import (
    EntityDefinition,
    Measure,
    SelectionDefinition,
    SemanticFile,
    read_semantic_file,
)
from hop_lineage_provider.lineage.databases import Databases
from hop_lineage_provider.lineage.sql.parsing import TableName


def read_semantic_models(models: ModelFiles) -> SemanticModels:
    """No load depends on these files, so one that cannot be read is only a warning."""
    project, found, warnings = models.project, [], []
    databases = Databases(project)
    for path in project.files(".hsl"):
        file = well_formed(project.relative(path))
        try:
            reader = _Reader(models, databases, path)
            found.append(reader.model())
            if unread := ", ".join(reader.unread):
                message = f"{file} has {unread}, which we do not know, so its reports may use more columns."
                warnings.append(LineageWarning("UNKNOWN_ELEMENT", message, file))
        except InputError as error:
            message = f"A semantic model was passed over, so its reports are missing: {error.message}"
            warnings.append(LineageWarning("SEMANTIC_MODEL_NOT_READ", well_formed(message), file))
    return SemanticModels(tuple(found), tuple(warnings))


class _Reader:
    def __init__(self, models: ModelFiles, databases: Databases, path: AnyPath) -> None:
        self._models = models
        self._project = models.project
        self._databases = databases
        self._path = path
        self._file: SemanticFile = read_semantic_file(path, self._project.public_variables.expand)
        self.unread = self._file.unread

    def model(self) -> SemanticModel:
        file = self._file
        return SemanticModel(
            file.name or well_formed(self._path.stem),
            well_formed(self._project.relative(self._path)),
            tuple(self._entity(entity) for entity in file.entities),
            tuple(
                Relationship(one.from_entity, one.from_field, one.to_entity, one.to_field)
                for one in file.relationships
            ),
            tuple(map(_selection, file.selections)),
        )

    def _entity(self, definition: EntityDefinition) -> Entity:
        binding = definition.binding
        table = binding.physical_table_name or binding.table_name or definition.name
        fields = tuple(
            Field(
                one.name or column,
                column,
                _aggregation(one) if isinstance(one, Measure) else None,
                one.header,
            )
            for one in (*definition.measures, *definition.attributes)
            if (column := one.physical_column or one.name)
        )
        entity = Entity(definition.name or table, (table,), fields=fields)
        try:
            match binding.kind.upper():
                case "HDM":
                    return self._in_model(entity, definition)
                case "RDBMS":
                    connection = binding.database_meta_name or self._file.target_database
                    return self._stored(entity, connection, binding.schema_name)
                case "CATALOG":
                    return self._in_catalog(entity, binding.catalog_record_key or "")
        except InputError as error:
            return replace(entity, problem=f"its table cannot be looked up: {error.message.rstrip('.')}")
        return replace(entity, problem=f"its binding is of the unknown kind {binding.kind}")

    def _in_model(self, entity: Entity, definition: EntityDefinition) -> Entity:
        binding = definition.binding
        written = binding.model_filename or self._file.dimensional_model_filename
        if not written:
            return self._stored(entity, self._file.target_database, binding.schema_name)
        file = self._dimensional(written, self._path)
        logical, stated = binding.table_name or definition.name, binding.physical_table_name
        tables = file.model.tables
        found = [one for one in tables if stated and one.table_name.lower() == stated.lower()]
        found.sort(key=lambda one: one.name != logical)
        found += (one for one in tables if one.name == logical)
        found += (one for one in tables if logical.lower() in (one.name.lower(), one.table_name.lower()))
        table, names = next(iter(found), None), {one.name.lower() for one in found}
        if isinstance(table, DimensionAlias):
            names.add(table.table_name.lower())
            if path := table.referenced_model_filename:
                file = self._dimensional(path, file.path)
            logical = table.referenced_dimension_name
            table = next((one for one in file.model.tables if one.name == logical), None)
        if table is None:
            entity = replace(entity, problem=f"{self._project.relative(file.path)} has no table {logical}")
        elif stated and stated.lower() not in (*names, table.table_name.lower()):
            problem = f"it reads {stated}, but {table.name} is stored as {table.table_name}"
            entity = replace(entity, tables=(stated, table.table_name), problem=problem)
        else:
            entity = replace(entity, tables=(table.table_name,))
        return self._stored(entity, file.config.target_database, "")

    def _in_catalog(self, entity: Entity, key: str) -> Entity:
        namespace, _, name = key.rpartition("/")
        namespace = namespace or self._project.feed_namespace
        entity = replace(entity, catalog_key=f"{namespace}/{name}")
        records = (catalog.record(namespace, name) for catalog in self._project.catalogs())
        record = next(filter(None, records), None)
        if record is None:
            return replace(entity, problem=f"the catalog has no record {key}")
        if (stored := record.physical_table) is None:
            return entity
        connection, schema, table = (
            self._project.public_variables.expand(text or "").strip()
            for text in (stored.database_meta_name, stored.schema_name, stored.table_name or name)
        )
        return self._stored(replace(entity, tables=(table, *entity.tables)), connection, schema)

    def _stored(self, entity: Entity, connection: str | None, schema: str) -> Entity:
        """Several connections may reach one database, with or without naming the schema."""
        connections = self._project.metadata.names("rdbms")
        qualifier, _, table = entity.tables[0].rpartition(".")
        if not connection:
            return entity
        wanted = self._databases[connection].address(TableName(table, qualifier or schema))
        places: list[tuple[str, str]] = []
        for name in dict.fromkeys((connection, *connections)):
            # A broken connection is reported if a model uses it.
            with suppress(InputError):
                places += (
                    (name, one)
                    for one in dict.fromkeys(("", wanted.schema))
                    if self._databases[name].address(TableName(table, one)) == wanted
                )
        return replace(entity, places=tuple(places))

    def _dimensional(self, written: str, referrer: AnyPath) -> DimensionalFile:
        path = self._models.locate(written, referrer)
        if path.suffix.lower() != ".hdm":
            raise InputError("BAD_MODEL", f"{path.name} is not an .hdm file")
        return self._models.open(path)


def _aggregation(measure: Measure) -> str:
    stated = measure.aggregation.upper()
    return stated if stated in ("COUNT", "AVERAGE") else "SUM"


def _selection(one: SelectionDefinition) -> Selection:
    chosen = (*one.groups, *one.rows, *one.columns, *one.measures)
    fields = ((field.entity_name or one.entity_name or "", field.field_name) for field in chosen)
    return Selection(one.name or "unnamed", one.entity_name, tuple(field for field in fields if field[1]))
