"""The file in which a team says which changes block, which columns are marked and where those may not go."""

import difflib
from collections.abc import Collection
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, ConfigDict, Field, model_validator

from hop_lineage_provider.core.errors import FileError
from hop_lineage_provider.core.files import AnyPath
from hop_lineage_provider.core.names import Layer
from hop_lineage_provider.hop.accepted_changes import read_toml
from hop_lineage_provider.hop.json_object import JsonObject

POLICY_FILE = "lineage-policy.toml"

_upper = BeforeValidator(lambda value: value.strip().upper() if isinstance(value, str) else value)
_listed = BeforeValidator(lambda value: [value] if isinstance(value, str) else value)
_Patterns = Annotated[tuple[str, ...], _listed]


class _Section(JsonObject):
    """Refuses unknown keys: a misspelt one would otherwise let through what it was meant to stop."""

    model_config = ConfigDict(alias_generator=None)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown(cls, data: Any) -> Any:
        known = [field.alias or name for name, field in cls.model_fields.items()]
        if isinstance(data, dict) and data.get("version", 1) == 1:
            for key in (key for key in data if key not in known):
                raise ValueError(f"unknown key {key!r}. The keys here are {', '.join(known)}.")
        return data


class Rule(_Section):
    """Marked values may not be in these layers or tables."""

    name: str
    #: Names or patterns of marks.
    marks: Annotated[_Patterns, Field(min_length=1)]
    layers: Annotated[tuple[Annotated[Layer, _upper], ...], _listed] = ()
    tables: _Patterns = ()
    #: Columns that the rule leaves alone.
    exceptions: Annotated[_Patterns, Field(alias="except")] = ()
    #: False forbids a hashed or masked value too.
    allow_masked: bool = True

    @model_validator(mode="after")
    def _needs_a_place(self) -> Self:
        if not (self.layers or self.tables):
            raise ValueError("a rule needs `layers` or `tables`.")
        return self


class Policy(_Section):
    version: Literal[1] = 1
    #: The least severity that fails the gate. None leaves that to the gate.
    fail_on: Annotated[Literal["BLOCKING", "WARNING", "INFO", "NEVER"] | None, _upper] = None
    #: By type of change, in upper case.
    severity: dict[Annotated[str, _upper], Annotated[Literal["BLOCKING", "WARNING", "INFO"], _upper]] = {}  # noqa: RUF012
    #: For each mark, its columns: `COLUMN` or `TABLE.COLUMN`, with `*` and `?`.
    marks: dict[str, _Patterns] = {}  # noqa: RUF012 - pydantic copies it
    #: Tables that are read from outside, besides the marts.
    outputs: _Patterns = ()
    rules: Annotated[tuple[Rule, ...], Field(alias="rule")] = ()


def read_policy(path: AnyPath, change_types: Collection[str] | None = None) -> Policy:
    """Without the file, the default policy.

    :param change_types: The keys that `[severity]` may have. Default: any.
    """
    policy = Policy.from_json(read_toml(path), path) if path.is_file() else Policy()
    for key in policy.severity:
        if change_types is not None and key not in change_types:
            near = difflib.get_close_matches(key, change_types, 3) or change_types
            raise FileError(
                "BAD_VALUE", path, f"severity: {key} is no type of change. Try {', '.join(near)}."
            )
    return policy
