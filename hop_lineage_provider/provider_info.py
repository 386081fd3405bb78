"""What Airflow lists for this provider: connection forms, settings and links. Plain data."""

from hop_lineage_provider.backend_connection_types import CONNECTION_TYPES


def _text(label: str, description: str, *, required: bool = False) -> dict[str, object]:
    return {
        "label": label,
        "description": description,
        "schema": {"type": "string" if required else ["string", "null"]},
    }


_HOP_PROJECT = {
    "connection-type": "hop_project",
    "hook-class-name": "hop_lineage_provider.hooks.project.HopProjectHook",
    "hook-name": "Hop project",
    # The port stays visible: Airflow 3.3's Test button refuses a saved connection without one.
    "ui-field-behaviour": {
        "hidden-fields": ["host", "schema", "login", "password"],
        "relabeling": {"port": "Port (unused; any number lets the Test button work)"},
        "placeholders": {},
    },
    "conn-fields": {
        "home": _text(
            "Project folder", "A path, a path relative to the Dag's bundle, or a URI", required=True
        ),
        "environment_files": _text("Environment files", "Comma-separated, relative to the project folder"),
        "variables": _text("Variables", "A JSON object of Hop variables; they win over all files"),
        "secrets": _text("Secret variables", 'A JSON object such as {"DB_PASSWORD": "connection:dwh"}'),
        "hop_config": _text("hop-config.json", "For named projects, environments and shared metadata"),
        "environment": _text("Environment", "The name of an environment in hop-config.json"),
        "parents": _text("Parent projects", "Comma-separated folders, relative to the project folder"),
        "metadata": _text("metadata.json", "A path; its objects win over the metadata folders"),
        "project_key": _text("Project key", "Default: the catalog's key, else the project folder's name"),
        "group": _text("Resource definition group", "Default: the only group"),
        "pipelines": _text("Pipelines", "Comma-separated globs, or none. Default: all but tests"),
        "job_namespace": _text("Job namespace", "Default: the backend's, else hop-data-vault"),
        "dataset_namespace": _text(
            "Dataset namespace", "Default: the backend's, else each connection's name"
        ),
        "naming": _text("Dataset naming", "hop, or openlineage to join other tools' graphs"),
        "source": _text(
            "Source", "Used instead of each view's own backend: models, a backend, folder or URL"
        ),
        "published": _text("Published folder", "Each export writes here what the Lineage page needs"),
        "ops_conn_id": _text("OPS connection", "An Airflow database connection, instead of the project's"),
        "ops_profile": _text("OPS profile", "The execution metrics profile, when the project has several"),
        "ops_schema": _text("OPS schema", "The schema of the OPS tables"),
        "ops_timezone": _text("OPS time zone", "The zone of the times in the OPS tables; default UTC"),
        "executions": _text("Executions", "An execution information location or its folder, instead of OPS"),
        "git_url": _text("Git URL", "For links to model files"),
        "cache": _text(
            "Cache", "A folder or URI that workers share, or none; default the user's cache folder"
        ),
    },
}


def describe_provider(version: str) -> dict[str, object]:
    return {
        "package-name": "hop-lineage-provider",
        "name": "Hop lineage",
        "description": "Lineage, gates and slow-load alerts for Apache Hop's pipelines and models",
        "versions": [version],
        "connection-types": [_HOP_PROJECT, *CONNECTION_TYPES],
        "extra-links": ["hop_lineage_provider.operators.links.LineageLink"],
        "triggers": [
            {
                "integration-name": "Apache Hop",
                "python-modules": [
                    "hop_lineage_provider.triggers.seed",
                    "hop_lineage_provider.triggers.upstream_freshness",
                ],
            }
        ],
        "config": {
            "hop_lineage": {
                "description": "The Lineage page",
                "options": {
                    "projects": {
                        "description": "Comma-separated ids of the hop_project connections it may open",
                        "version_added": "0.1.0",
                        "type": "string",
                        "example": "edw_dev,edw_prod",
                        "default": "hop_default",
                    },
                    "preview_rows": {
                        "description": "The most rows that Preview rows may show; 0 switches it off",
                        "version_added": "0.1.0",
                        "type": "integer",
                        "example": "50",
                        "default": "0",
                    },
                },
            }
        },
    }
