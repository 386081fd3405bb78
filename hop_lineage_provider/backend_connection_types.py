"""The connection forms of the lineage backends. Plain data, no imports."""

_HOOKS = "hop_lineage_provider.hooks.backend"


def _field(label: str, description: str, kind: str = "string", **more: object) -> dict[str, object]:
    return {"label": label, "description": description, "schema": {"type": [kind, "null"], **more}}


_NAMES = {
    "job_namespace": _field("Job namespace", "Default: hop-data-vault"),
    "dataset_namespace": _field("Dataset namespace", "Default: each database connection's name"),
    "naming": _field("Dataset naming", "hop, or openlineage to join other tools' graphs"),
}
_HTTP = {
    "timeout": _field("Timeout", "Seconds for each request; default 30", "integer"),
    "retries": _field("Retries", "After a connection error, 429 or a passing 5xx; default 3", "integer"),
    "headers": _field("Headers", "A JSON object. Put keys in the password field, which Airflow hides"),
    "proxy": _field("Proxy", "Default: HTTPS_PROXY, HTTP_PROXY and NO_PROXY"),
    "ca_file": _field("CA file", "Trust these certificates instead of the usual ones"),
    "client_cert_file": _field("Client certificate file", "For mutual TLS"),
    "client_key_file": _field("Client key file", "If the key is not in the certificate's file"),
    "verify_tls": _field("Verify TLS", "Switch it off only for a trial", "boolean", default=True),
}
_KEY_HEADER = {
    "key_header": _field("Key header", "The header that takes the key as it is. Default: a Bearer token")
}
_SCHEMAS = {
    "send_schemas": _field(
        "Send schemas",
        "Switch it off if the catalogue reads the tables' columns itself",
        "boolean",
        default=True,
    )
}
_PRODUCTS = {
    "data_product_id": _field("Data product", "For the tables that the mapping does not name"),
    "data_product_name": _field("Data product's name", "Shown instead of its id"),
    "data_product_href": _field("Data product's link", "Where its name leads"),
    "output_port_id": _field("Output port", "Of that data product"),
    "output_port_name": _field("Output port's name", "Shown instead of its id"),
    "output_port_href": _field("Output port's link", "Where its name leads"),
    "products": _field("Mapping", 'A JSON object by layer, model or table: {"DM/sales": "sales-mart"}'),
    "link_by": _field("Link by", "query (the default), or facet"),
}
_URL_AND_KEY = {"host": "URL", "login": "User (for Basic login)", "password": "Token, key or password"}


def _type(
    name: str,
    hook: str,
    title: str,
    labels: dict[str, str],
    example: str,
    fields: dict[str, dict[str, object]],
) -> dict[str, object]:
    # The port stays visible: Airflow 3.3's Test button refuses a saved connection without one.
    unused = "Port (unused; any number lets the Test button work)"
    return {
        "connection-type": name,
        "hook-class-name": f"{_HOOKS}.{hook}",
        "hook-name": f"Hop lineage: {title}",
        "ui-field-behaviour": {
            "hidden-fields": [one for one in ("schema", "login", "password") if one not in labels],
            "relabeling": {"port": "Port (if not in the URL)" if "password" in labels else unused, **labels},
            "placeholders": {"host": example},
        },
        "conn-fields": {**fields, **_NAMES, **(_HTTP if "password" in labels else {})},
    }


CONNECTION_TYPES = [
    _type("hop_marquez", "LineageBackendHook", "Marquez", _URL_AND_KEY, "http://marquez:5000", _KEY_HEADER),
    _type(
        "hop_openlineage",
        "OpenLineageReceiverHook",
        "OpenLineage receiver",
        _URL_AND_KEY,
        "https://datahub/openapi/openlineage/api/v1/lineage",
        _KEY_HEADER | _SCHEMAS,
    ),
    _type(
        "hop_entropy_data",
        "EntropyDataHook",
        "Entropy Data",
        {"host": "URL (empty for the cloud)", "password": "API key"},
        "https://api.entropy-data.com",
        _PRODUCTS,
    ),
    _type(
        "hop_atlas",
        "AtlasHook",
        "Apache Atlas",
        {"host": "URL", "login": "User", "password": "Password"},
        "http://atlas:21000",
        {},
    ),
    _type(
        "hop_folder", "FolderHook", "folder", {"host": "Folder or URI"}, "s3://aws_default@bucket/lineage", {}
    ),
]
