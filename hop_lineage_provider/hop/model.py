"""What the four kinds of model file have in common."""

from typing import Annotated, Any

from pydantic import model_validator

from hop_lineage_provider.hop.xml_object import Tag, XmlObject


class ModelTable(XmlObject):
    #: The logical name, by which the models refer to the table.
    name: str = ""
    #: The physical name.
    table_name: str = ""
    table_type: str = ""
    #: Its type is none that we know, so only what all tables of its layer have was read.
    unknown_type: bool = False
    description: str | None = None

    @model_validator(mode="before")
    @classmethod
    def _one_name_serves_as_both(cls, values: dict[str, Any]) -> dict[str, Any]:
        either = values.get("name") or values.get("table_name", "")
        return {"name": either, "table_name": either, **values}


class Model(XmlObject):
    name: str = ""
    description: str | None = None
    name_sync_with_filename: Annotated[bool, Tag("name_sync_with_filename")] = False
    configuration_name: str | None = None
    #: The older, inline form, by lower-case tag.
    configuration: dict[str, str | None] = {}  # noqa: RUF012 - pydantic copies it
