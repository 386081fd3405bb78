"""Builds JDBC URLs as Hop does, and takes them apart. No other module knows their forms."""

import re
from collections.abc import Mapping
from typing import NamedTuple
from urllib.parse import parse_qsl, quote

# By Hop's plugin id, for the URLs of the form `//host:port/database`.
_SUBPROTOCOLS = {
    **{name.upper(): name for name in ("redshift", "mariadb", "singlestore", "clickhouse", "db2")},
    **dict.fromkeys(("POSTGRESQL", "GREENPLUM", "COCKROACHDB"), "postgresql"),
    **dict.fromkeys(("VERTICA", "VERTICA5"), "vertica"),
    **dict.fromkeys(("MYSQL", "DORIS"), "mysql"),
    "MSSQL": "jtds:sqlserver",
    "HOPSOURCEMODEL": "hop-hsm",
}
_USUAL_PORTS = {
    "postgresql": "5432",
    "redshift": "5439",
    "mysql": "3306",
    "mariadb": "3306",
    "singlestore": "3306",
    "clickhouse": "8123",
    "sqlserver": "1433",
    "oracle": "1521",
    "db2": "50000",
    "vertica": "5433",
}
_SNOWFLAKE_DOMAIN = ".snowflakecomputing.com"

_START = re.compile(r"jdbc:(?P<jtds>jtds:)?(?P<product>[\w-]+):(?P<rest>.*)", re.IGNORECASE | re.DOTALL)
_HOST = r"(?P<host>\[[^]]*]|[^:/;?,\\]*)(?:\\(?P<instance>[^:/;?]*))?(?::(?P<port>[^:/;?,]*))?"
# Of several hosts, the first counts.
_ADDRESS = re.compile(
    r"(?:\w*:?//(?:https?://)?(?:(?P<user>[^:@/;?]*):?(?P<password>[^@/;?]*)@)?"
    rf"{_HOST}[^/;?]*/?)?(?P<database>[^;?]*?)(?P<options>(?:[;?]|:(?=\w+=)).*)?",
    re.DOTALL,
)
_ORACLE_ADDRESS = re.compile(rf"(?:(?:tcps?:)?//)?{_HOST}(?:,[^/]*)?[:/](?P<database>[^:/?]+).*", re.DOTALL)
_SEMICOLON_OPTION = re.compile(r";\s*([^=;]+)=(?:\{((?:[^}]|\}\})*)\}|([^;]*))")
_SEARCH_PATH = re.compile(r"search_path=(\S+)")


class JdbcUrl(NamedTuple):
    """A part that the URL does not give is empty."""

    #: The subprotocol in lower case, such as `postgresql`.
    product: str
    host: str
    port: str
    database: str
    #: SQL Server's named instance, where that and not the port chooses the server.
    instance: str
    #: By lower-case name. A login in the address is here as `user` and `password`.
    options: Mapping[str, str]

    @property
    def server(self) -> str:
        """The same for every URL of one server: `host:port`, or `host/instance`."""
        host = self.host.lower()
        if self.product == "snowflake":
            return host.removesuffix(_SNOWFLAKE_DOMAIN)
        if host and self.instance:
            return f"{host}/{self.instance.lower()}"
        return host and host + _if_set(":", self.port or _USUAL_PORTS.get(self.product, ""))

    @property
    def schema(self) -> str:
        """Where a table without a schema is made, as written: it may be in quotes."""
        paths = [self.options.get(name, "") for name in ("currentschema", "schema", "searchpath")]
        paths += _SEARCH_PATH.findall(self.options.get("options", ""))
        schemas = (one.strip() for path in paths for one in path.split(","))
        return next((one for one in schemas if one.strip('"') not in ("", "$user")), "")


def parse_jdbc(url: str) -> JdbcUrl | None:
    """None for what is no JDBC URL."""
    start = _START.fullmatch(url)
    if start is None:
        return None
    product = start["product"].lower()
    if product == "oracle":
        return _parse_oracle(start["rest"].rpartition("@")[2])
    match = _ADDRESS.fullmatch(start["rest"])
    parts = match.groupdict("") if match else {}
    written = {"user": parts["user"], "password": parts["password"], **_options(parts["options"])}
    options = {name: value for name, value in written.items() if value}

    def first(part: str, *names: str) -> str:
        return next(filter(None, (parts[part], *map(options.get, names))), "")

    port, instance = _port(first("port", "portnumber")), first("instance", "instance", "instancename")
    # Given both, Microsoft's driver goes by the port and jTDS by the instance.
    if product != "sqlserver" or (port and not start["jtds"]) or instance.upper() == "MSSQLSERVER":
        instance = ""
    database = first("database", "databasename", "database", "db", "projectid")
    return JdbcUrl(product, first("host", "servername"), port, database, instance, options)


def build_jdbc(
    plugin: str, host: str, port: str, database: str, *, instance: str, warehouse: str, oracle_type: str
) -> str | None:
    """The URL of a Hop connection with these fields. None for a type whose form is unknown."""
    port = _port(port)
    address = host + _if_set(":", port)
    if plugin in _SUBPROTOCOLS:
        named = _if_set(";instance=", instance) if plugin == "MSSQL" else ""
        return f"jdbc:{_SUBPROTOCOLS[plugin]}://{address or 'localhost'}{_if_set('/', database)}{named}"
    match plugin:
        case "MSSQLNATIVE":
            server = address if port else host + _if_set("\\", instance)
            return f"jdbc:sqlserver://{server}{_if_set(';databaseName=', database)}"
        case "ORACLE":
            return f"jdbc:oracle:thin:@{_oracle_target(address, database, oracle_type)}"
        case "SNOWFLAKE":
            account = host.lower().removesuffix(_SNOWFLAKE_DOMAIN)
            options = f"?{_if_set('warehouse=', warehouse)}{_if_set('&db=', database)}"
            return f"jdbc:snowflake://{account}{_SNOWFLAKE_DOMAIN}{_if_set(':', port)}/{options}"
        case "GOOGLEBIGQUERY":
            return f"jdbc:bigquery://{host}:{port or 443}{_if_set(';ProjectId=', database)}"
        case "H2" if address and not database.startswith("mem:"):
            return f"jdbc:h2:tcp://{address}/{database}"
        case "SQLITE" | "DUCKDB" | "H2":
            return f"jdbc:{plugin.lower()}:{'' if database == 'memory' else database}"
    return None


def with_options(url: str, options: Mapping[str, str]) -> str:
    for name, value in options.items():
        if url.startswith(("jdbc:sqlserver:", "jdbc:jtds:", "jdbc:bigquery:", "jdbc:db2:")):
            url += (
                f";{name}={{{value.replace('}', '}}')}}}" if re.search("[;{]", value) else f";{name}={value}"
            )
        else:
            url += f"{'&' if '?' in url else '?'}{name}={quote(value, safe=',${}')}"
    return url


def _options(text: str) -> dict[str, str]:
    if text.startswith("?"):
        return {name.lower(): value for name, value in parse_qsl(text[1:])}
    found = _SEMICOLON_OPTION.findall(f";{text[1:]}")
    return {name.strip().lower(): braced.replace("}}", "}") or plain for name, braced, plain in found}


def _parse_oracle(target: str) -> JdbcUrl:
    """A TNS alias has no host: only the client's tnsnames.ora knows it."""
    if target.lstrip().startswith("("):
        pairs = re.findall(r"\(\s*(\w+)\s*=\s*([^()\s]+)\s*\)", target)
        said = {name.lower(): value for name, value in reversed(pairs)}
        host, port, database = said.get("host"), said.get("port"), said.get("service_name") or said.get("sid")
    else:
        match = _ORACLE_ADDRESS.fullmatch(target.partition("?")[0])
        host, port, database = match.group("host", "port", "database") if match else ("", "", "")
    return JdbcUrl("oracle", host or "", _port(port or ""), database or "", "", {})


def _oracle_target(address: str, database: str, kind: str) -> str:
    if not address or kind in ("TNS_ALIAS", "DESCRIPTOR"):
        return database
    if kind == "SERVICE_NAME":
        return f"//{address}/{database.lstrip('/:')}"
    return f"{address}{'/' if database.startswith('/') and kind != 'SID' else ':'}{database.lstrip('/:')}"


def _port(written: str) -> str:
    """Hop saves -1 for no port."""
    return "" if re.fullmatch(r"-\d+|0+", written) else written


def _if_set(mark: str, value: str) -> str:
    return mark + value if value else ""
