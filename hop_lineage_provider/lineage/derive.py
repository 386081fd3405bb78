"""Models in, lineage out."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from hop_lineage_provider.core.dataset import Column
from hop_lineage_provider.core.errors import FileError
from hop_lineage_provider.core.job import Alias, Job
from hop_lineage_provider.core.lineage import Lineage
from hop_lineage_provider.core.names import Layer, Namespaces, NodeKey, job_name
from hop_lineage_provider.core.progress import tracked
from hop_lineage_provider.hop.dimensional_model import DimensionAlias
from hop_lineage_provider.hop.model_files import AnyModelFile, ModelFiles, Selection
from hop_lineage_provider.hop.vault_model import LinkedTable, VaultTable
from hop_lineage_provider.lineage.behind_feeds import tables_behind_feeds
from hop_lineage_provider.lineage.business_vault import BusinessVaultRules
from hop_lineage_provider.lineage.dimensional import DimensionalRules
from hop_lineage_provider.lineage.jobs import jobs_of
from hop_lineage_provider.lineage.model_services import ModelServices
from hop_lineage_provider.lineage.relation import Relation
from hop_lineage_provider.lineage.table import Table
from hop_lineage_provider.lineage.vault import VaultRules
from hop_lineage_provider.lineage.vault_lookup import VaultLookup
from hop_lineage_provider.lineage.warehouse import Warehouse


class Derivation(NamedTuple):
    lineage: Lineage
    #: Pairs of a model file and another that its tables were derived with the help of, by portable path.
    uses: frozenset[tuple[str, str]]
    model_names: Mapping[str, tuple[Layer, str]]
    #: Of the files that it needed, and went without.
    errors: tuple[FileError, ...] = ()


class Part(NamedTuple):
    """What some of the chosen models give."""

    jobs: list[Job]
    #: Their aliases for tables of the other models, by the table's dataset.
    aliases: dict[NodeKey, list[Alias]]


def derive(models: ModelFiles, selection: Selection, namespaces: Namespaces) -> Derivation:
    """One job for each table that is really loaded, in load order, then one for each built feed."""
    warehouse = Warehouse(models, selection, namespaces)
    jobs = derive_part(warehouse, selection.files).jobs
    lineage, errors = Lineage(jobs, warehouse.warnings), tuple(warehouse.broken.errors)
    return Derivation(lineage, warehouse.uses(), model_names(models, selection), errors)


def model_names(models: ModelFiles, selection: Selection) -> dict[str, tuple[Layer, str]]:
    """By portable path, in load order."""
    return {models.project.portable(file.path): (file.layer, file.name) for file in selection.files}


def derive_names(models: ModelFiles, selection: Selection, namespaces: Namespaces) -> Lineage:
    """Only the jobs and their outputs' names, for which no SQL, catalog or other model is read."""
    warehouse = Warehouse(models, selection, namespaces)
    tables = [table for file in selection.files for table in warehouse.tables_in(file)]
    return Lineage(jobs_of(warehouse, tables), warehouse.warnings)


def derive_part(warehouse: Warehouse, files: Sequence[AnyModelFile]) -> Part:
    vault, dimensional = VaultLookup(warehouse), DimensionalRules(warehouse)
    warehouse.rules = {
        Layer.DV: VaultRules(warehouse, vault),
        Layer.BV: BusinessVaultRules(warehouse, vault),
        Layer.DM: dimensional,
    }
    warehouse.served_rows = ModelServices(warehouse, dimensional).rows
    tables = [table for file in files for table in warehouse.tables_in(file)]
    for table in tracked(tables, "Deriving lineage"):
        warehouse.derived(table)
    aliased = {table: None for file in files for table in _record_aliases(file, vault, dimensional)}
    tables += sorted(
        tables_behind_feeds(warehouse, tables),
        key=lambda table: job_name(table.file.layer, table.file.name, table.name),
    )
    _link_feeds_to_model_tables(warehouse, tables)
    own = set(files)
    return Part(
        jobs_of(warehouse, tables), {one.relation.key: one.aliases for one in aliased if one.file not in own}
    )


def _record_aliases(file: AnyModelFile, vault: VaultLookup, dimensional: DimensionalRules) -> Iterable[Table]:
    """Gives the tables that got one. A pointer that leads nowhere matters to its users, and they say so."""
    for definition in file.model.tables:
        target = None
        if isinstance(definition, LinkedTable):
            found = vault.find(None, file, definition.name, VaultTable)
            target = found.table if found else None
        elif isinstance(definition, DimensionAlias):
            target = dimensional.find(None, file, definition.name)
        if target:
            target.aliases.append(Alias(file.layer, file.name, definition.name))
            yield target


def _link_feeds_to_model_tables(warehouse: Warehouse, readers: Sequence[Table]) -> None:
    """A feed over one of the warehouse's own tables is another name for it, and so are its fields."""
    same: dict[Relation, Table] = {}
    for feed in list(warehouse.feeds):
        table = warehouse.chosen_table_at(feed.address) if feed.address else None
        if table is None or table.relation.key == feed.relation.key:
            continue
        relation, same[feed.relation] = feed.relation, warehouse.derived(table)
        stored = {
            name: table.relation.column(relation.stored_names.get(name, name)) for name in relation.columns
        }
        relation.columns = {
            name: Column(column.name, column.type) for name, column in stored.items() if column
        }
        relation.symlinks, relation.knowledge = (table.relation.key,), table.relation.knowledge
    for reader in readers if same else ():
        for relation in same.keys() & reader.inputs.keys():
            warehouse.note_use(reader.file, same[relation].file)
