"""A database connection of the project."""

from collections.abc import Callable, Mapping
from typing import Any, Self

from pydantic import Field

from hop_lineage_provider.core.redaction import LOCATING_OPTIONS, safe_url
from hop_lineage_provider.hop.jdbc import build_jdbc, with_options
from hop_lineage_provider.hop.json_object import JsonObject, variant_of
from hop_lineage_provider.hop.variables import Variables, decode_password, first_unresolved
from hop_lineage_provider.hop.xml_object import is_true

# Hop quotes a name that has one of these.
_NEEDS_QUOTES = frozenset(" ./-+,*(){}[]%@?")


class Connection(JsonObject):
    """Values are as stored: they may hold variables, and the password is encoded."""

    name: str
    plugin_id: str = "GENERIC"
    hostname: str = ""
    port: str = ""
    database_name: str = ""
    username: str = Field("", repr=False)
    password: str = Field("", repr=False)
    manual_url: str = Field("", repr=False)
    instance_name: str = ""
    warehouse: str = ""
    connection_type: str = ""
    attributes: dict[str, Any] = Field(default_factory=dict, repr=False)

    @classmethod
    def from_json(cls, data: Mapping[str, Any], file: object) -> Self:
        plugin, settings = variant_of(data.get("rdbms"))
        return super().from_json({**settings, "name": data["name"], "pluginId": plugin}, file)

    @property
    def preferred_schema(self) -> str:
        return str(self.attributes.get("PREFERRED_SCHEMA_NAME") or "")

    def plain_password(self, variables: Variables) -> str:
        setting = f"The password of connection {self.name}"
        return decode_password(variables.require(self.password, setting), setting)

    def url(self, resolve: Callable[[str], str]) -> str | None:
        """The JDBC URL with all its options, so perhaps with a password. None for an unknown type."""
        return self._url(resolve, lambda _: True)

    def public_url(self, variables: Variables) -> str | None:
        """The JDBC URL without credentials, or None when it cannot be known."""
        url = self._url(variables.expand, LOCATING_OPTIONS.__contains__)
        url = url and safe_url(url)
        return url if url and not first_unresolved(url) else None

    def quoted(self, name: str) -> str:
        """A schema's or table's name as Hop writes it in SQL, but always with double quotes."""
        if self._is_set("FORCE_IDENTIFIERS_TO_LOWERCASE"):
            name = name.lower()
        elif self._is_set("FORCE_IDENTIFIERS_TO_UPPERCASE"):
            name = name.upper()
        wanted = self._is_set("QUOTE_ALL_FIELDS") or not _NEEDS_QUOTES.isdisjoint(name)
        return f'"{name}"' if name and wanted and '"' not in name else name

    def _is_set(self, attribute: str) -> bool:
        return is_true(str(self.attributes.get(attribute) or ""))

    def _url(self, resolve: Callable[[str], str], wanted: Callable[[str], bool]) -> str | None:
        if manual := resolve(self.manual_url).strip():
            return manual
        fields = (self.hostname, self.port, self.database_name, self.instance_name, self.warehouse)
        host, port, database, instance, warehouse = (resolve(one).strip() for one in fields)
        url = build_jdbc(
            self.plugin_id.upper(),
            host,
            port,
            database,
            instance=instance,
            warehouse=warehouse,
            oracle_type=self.connection_type,
        )
        prefix = f"EXTRA_OPTION_{self.plugin_id}."
        options = {
            name.removeprefix(prefix): resolve(str(value)).strip()
            for name, value in self.attributes.items()
            if name.startswith(prefix) and wanted(name.removeprefix(prefix).lower())
            if value and value != "><EMPTY><"
        }
        return url and with_options(url, options)
