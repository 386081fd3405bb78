"""What there is to say about one node, as labelled facts."""

from hop_lineage_provider.core.view import ViewNode
from hop_lineage_provider.render.cards import type_of

Facts = dict[str, str]


def sections_of(node: ViewNode) -> dict[str, Facts]:
    """Empty values and empty sections are left out."""
    sections = {"Identity": _identity(node), "Hop identity": _hop_identity(node), "Location": _location(node)}
    filled = {
        title: {label: value for label, value in facts.items() if value} for title, facts in sections.items()
    }
    return {title: facts for title, facts in filled.items() if facts}


def _identity(node: ViewNode) -> dict[str, str | None]:
    exported = node.job.exported_at if node.job else None
    also = [key.id for key in node.dataset.symlinks] if node.dataset else []
    return {
        "Id": node.key.id,
        "Kind": node.key.kind,
        "Layer": node.layer,
        "Namespace": node.key.namespace,
        "Name": node.key.name,
        "Also known as": ", ".join(also),
        "Exported": exported.isoformat(" ", "seconds") if exported else None,
    }


def _hop_identity(node: ViewNode) -> dict[str, str | None]:
    if node.job is None or node.job.identity is None:
        elsewhere = node.dataset.elsewhere if node.dataset else None
        return {"Model file": elsewhere.model_file, "Table type": type_of(node)} if elsewhere else {}
    identity = node.job.identity
    return {
        "Model layer": identity.layer,
        "Model name": identity.model_name,
        "Logical name": identity.logical_name,
        "Aliases": ", ".join(f"{alias.model_name}/{alias.logical_name}" for alias in node.job.aliases),
        "Physical table": identity.physical_table_name,
        "Model file": identity.model_filename,
        "Table type": identity.table_type,
        "Integration mode": identity.integration_mode,
        "Catalog connection": identity.catalog_connection,
        "Resource group": identity.resource_group,
        "Target database": identity.target_database,
    }


def _location(node: ViewNode) -> dict[str, str | None]:
    location = node.dataset.location if node.dataset else None
    if location is None:
        return {}
    return {
        "Kind": location.kind,
        "Connection": location.connection_name,
        "Schema": location.schema_name or location.iceberg_namespace,
        "Table": location.table_name or location.iceberg_table_name,
        "Folder": location.folder,
        "Files": location.include_file_mask,
        "URI": location.uri,
        "Catalog key": location.catalog_key,
        "Catalog connection": location.catalog_connection,
    }
