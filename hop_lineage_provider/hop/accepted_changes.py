"""The file in which a project accepts a change that would otherwise block."""

import tomllib
from typing import Any, Literal

from pydantic import ConfigDict

from hop_lineage_provider.core.errors import FileError
from hop_lineage_provider.core.files import AnyPath, read_text
from hop_lineage_provider.hop.json_object import JsonObject

ACCEPTED_FILE = "lineage-accepted.toml"
#: What `diff` prints for the user to replace. It is not a reason.
PLACEHOLDER = "why it is safe"


class Acceptance(JsonObject):
    # A misspelt `column` would otherwise accept more than was meant.
    model_config = ConfigDict(extra="forbid")

    type: str
    table: str
    column: str | None = None
    reason: str = "accepted"


class _AcceptedFile(JsonObject):
    model_config = ConfigDict(extra="forbid")

    version: Literal[1] = 1
    accept: tuple[Acceptance, ...] = ()


def read_accepted(path: AnyPath) -> tuple[Acceptance, ...]:
    return _AcceptedFile.from_json(read_toml(path), path).accept


def read_toml(path: AnyPath) -> dict[str, Any]:
    try:
        return tomllib.loads(read_text(path))
    except tomllib.TOMLDecodeError as error:
        raise FileError("BAD_TOML", path, f"it is not valid TOML: {error}") from error
    except (RecursionError, ValueError) as error:
        raise FileError("BAD_TOML", path, "it is nested too deeply or holds an endless number") from error
    except FileError as error:
        if error.code == "EMPTY_FILE":
            return {}
        raise
