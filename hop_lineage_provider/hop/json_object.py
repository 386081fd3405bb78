"""Typed objects from Hop's JSON."""

from collections.abc import Mapping
from typing import Annotated, Any, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError, model_validator
from pydantic.alias_generators import to_camel

from hop_lineage_provider.core.errors import FileError
from hop_lineage_provider.hop.xml_object import is_true

Flag = Annotated[bool, BeforeValidator(lambda value: is_true(value) if isinstance(value, str) else value)]


class JsonObject(BaseModel):
    """Keys are the fields' names in camel case. Null and "" give the default; unknown keys are ignored."""

    model_config = ConfigDict(
        frozen=True,
        alias_generator=to_camel,
        populate_by_name=True,
        coerce_numbers_to_str=True,
        hide_input_in_errors=True,
        defer_build=True,
    )

    @model_validator(mode="before")
    @classmethod
    def _drop_blanks(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        return {
            key: [item for item in value if item is not None] if isinstance(value, list) else value
            for key, value in data.items()
            if value is not None and value != ""
        }

    @classmethod
    def from_json(cls, data: Mapping[str, Any], file: object) -> Self:
        try:
            return cls.model_validate(data)
        except ValidationError as error:
            problem = error.errors()[0]
            key = ".".join(map(str, problem["loc"]))
            cause = problem["msg"].removeprefix("Value error, ")
            raise FileError("BAD_VALUE", file, f"{key}: {cause}" if key else cause) from error


def variant_of(part: object) -> tuple[str, dict[str, Any]]:
    """Hop writes a choice as an object with one key, the plugin's id."""
    if isinstance(part, dict):
        for plugin, settings in part.items():
            return plugin, settings if isinstance(settings, dict) else {}
    return "", {}
