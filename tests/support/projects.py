"""Small Hop projects, written out so that a test spells out only what it is about."""

import json
from xml.sax.saxutils import escape

from hop_lineage_provider.core.errors import InputError
from hop_lineage_provider.workspace.settings import Settings
from hop_lineage_provider.workspace.workspace import Workspace

_ROOTS = {"hdv": "data-vault-model", "hbv": "business-vault-model", "hdm": "dimensional-model"}


def xml(tag, value):
    """A list repeats the tag, and a dictionary nests."""
    if isinstance(value, list):
        return "".join(xml(tag, item) for item in value)
    inner = "".join(xml(*item) for item in value.items()) if isinstance(value, dict) else escape(str(value))
    return f"<{tag}>{inner}</{tag}>\n"


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content), encoding="utf-8")
    return path


def edit(path, old, new):
    text = path.read_text(encoding="utf-8")
    assert old in text, f"{old!r} is not in {path.name}"
    path.write_text(text.replace(old, new), encoding="utf-8")


def workspace_of(home, **settings):
    return Workspace(Settings(home=str(home), **settings))


def outcome(workspace):
    """All that its own files give, or why they give nothing."""
    try:
        lineage = workspace.source().fetch()
    except InputError as error:
        return str(error)
    return list(lineage.jobs.values()), lineage.warnings, lineage.datasets


def hub(name, key="id", feed="crm", **tags):
    keys = {"name": key, "dataType": "Integer", "recordSourceName": feed}
    return {
        "name": name,
        "tableType": "HUB",
        "businessKeys": keys,
        "recordSources": {"recordSource": feed},
        **tags,
    }


def satellite(name, parent, *attributes, feed="crm", **tags):
    listed = [{"name": attribute} for attribute in attributes]
    return {
        "name": name,
        "tableType": "SATELLITE",
        "hub": parent,
        "recordSource": feed,
        "attributes": listed,
        **tags,
    }


def business_table(name, sql, **tags):
    return {"name": name, "tableType": "BUSINESS_TABLE", "sqlQuery": sql, **tags}


def dimension(name, sql, key, *attributes, **tags):
    return {
        "name": name,
        "tableType": "DIMENSION",
        "sourceSql": sql,
        "natural_keys": {"natural_key": {"fieldName": key}},
        "attributes": {"attribute": [{"fieldName": attribute} for attribute in attributes]},
        **tags,
    }


class SmallProject:
    """A hub `hub_person` and its satellite `sat_person(name, city)`, fed by `crm` on PostgreSQL."""

    def __init__(self, folder):
        self.home = folder / "small"
        write(self.home / "project-config.json", {})
        self.connection("DW")
        self.connection("CRM")
        self.feed("crm", "id", "name", "city", table="person")
        self.model("vault.hdv", hub("hub_person"), satellite("sat_person", "hub_person", "name", "city"))

    def metadata(self, kind, name, content):
        return write(self.home / "metadata" / kind / f"{name}.json", content)

    def connection(self, name, plugin="POSTGRESQL", **settings):
        self.metadata(
            "rdbms", name, {"rdbms": {plugin: {"hostname": "db", "databaseName": name.lower(), **settings}}}
        )

    def feed(self, name, *fields, table=None, connection="CRM", **record):
        source = {"sourceType": "DATABASE", "fields": [{"name": field, "hopType": 2} for field in fields]}
        stored = {"databaseMetaName": connection, "tableName": table or name}
        content = {"type": "DV_SOURCE", "dvSource": source, "physicalTable": stored, **record}
        return write(self.home / "catalog-data" / "hop" / "small" / "sources" / f"{name}.json", content)

    def model(self, file, *tables, database="DW", **tags):
        kind = file.rpartition(".")[2]
        vault = {"dataVaultModelPath": "${PROJECT_HOME}/models/vault.hdv"} if kind == "hbv" else {}
        content = {
            "configuration": {"targetDatabase": database},
            **vault,
            **tags,
            "tables": {"table": list(tables)},
        }
        return write(self.home / "models" / file, xml(_ROOTS[kind], content))

    def group(self, name, *files):
        paths = [f"${{PROJECT_HOME}}/models/{file}" for file in files]
        self.metadata("resource-definition-group", name, {"data_vault_model": paths})

    def view(self, name, **tags):
        return write(self.home / "views" / f"{name}.hlv", xml("hop-lineage-view", tags))

    def workspace(self, **settings):
        return workspace_of(self.home, **settings)

    def job(self, table, **settings):
        [job] = (
            job
            for job in self.workspace(**settings).lineage().jobs.values()
            if job.identity.logical_name == table
        )
        return job


def inputs_of(job):
    return sorted(dataset.key.name for dataset in job.inputs)


def sources_of(job):
    """Each column's direct sources, as `table.column`."""
    found = {column.name: [] for column in job.outputs[0].columns}
    for edge in job.column_edges:
        if edge.flow.direct:
            found[edge.target_column].append(f"{edge.source.dataset.name}.{edge.source.column}")
    return found


def codes_of(holder):
    return sorted({warning.code for warning in holder.warnings})
