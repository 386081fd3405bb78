"""Hop's variables: `%%NAME%%`, `${NAME}` and `$[hex]`."""

import re
from collections.abc import ItemsView, Mapping

from hop_lineage_provider.core.errors import FileError, InputError, UnresolvedVariableError
from hop_lineage_provider.core.redaction import is_secret_name

_PREFIX = "Encrypted "
_AES_PREFIXES = ("AES ", "AES2 ")
_SEED = 933910847463829827159347601486730416058


def is_encoded(stored: str) -> bool:
    return stored.startswith((_PREFIX, *_AES_PREFIXES))


def decode_password(stored: str, setting: str) -> str:
    if stored.startswith(_AES_PREFIXES):
        raise InputError(
            "UNREADABLE_PASSWORD",
            f"{setting} is AES-encoded, which only Hop can read. Supply it as a variable or a connection.",
        )
    if stored.strip() == _PREFIX.strip():
        return ""
    if not stored.startswith(_PREFIX):
        return stored
    try:
        number = int(stored.removeprefix(_PREFIX), 16) ^ _SEED
        length = (~number if number < 0 else number).bit_length() // 8 + 1
        return number.to_bytes(length, "big", signed=True).decode()
    except ValueError:
        # No cause: Python's message would quote the stored value.
        raise InputError("UNREADABLE_PASSWORD", f"{setting} is not a password that Hop encoded.") from None


_MAX_NESTING = 50
_MAX_LENGTH = 10_000_000

_WINDOWS = re.compile(r"%%(.*?)%%")
_UNIX = re.compile(r"\$\{([^}]*)\}")
_HEX = re.compile(r"\$\[([0-9A-Fa-f]{2}(?:,[0-9A-Fa-f]{2})*)\]")
_RESOLVER = re.compile(r"#\{([^}:]+:[^}]*)\}")
_UNRESOLVED = re.compile(rf"{_UNIX.pattern}|%%[A-Za-z_][\w.]*%%|{_RESOLVER.pattern}")


class Variables:
    def __init__(self, values: Mapping[str, str]) -> None:
        self._values = dict(values)
        self._expanded: dict[tuple[re.Pattern[str], str], str] = {}

    def items(self) -> ItemsView[str, str]:
        """As they were set, without expanding."""
        return self._values.items()

    def get(self, name: str) -> str | None:
        value = self._values.get(name)
        return None if value is None else self.expand(value)

    def expand(self, text: str) -> str:
        """An unknown variable stays as written."""
        if "%%" in text:
            text = self._substitute(_WINDOWS, text, 0)
        if "$" in text:
            text = self._substitute(_UNIX, text, 0)
            text = _HEX.sub(lambda match: bytes.fromhex(match[1].replace(",", "")).decode("latin-1"), text)
        if "#{" in text:
            # We ask no secrets resolver; its answer can be supplied as a variable named like the reference.
            text = _RESOLVER.sub(lambda match: self._values.get(match[0], match[0]), text)
        return text

    def require(self, text: str, setting: str) -> str:
        """For a value that is needed now: an unknown variable is an error that names `setting`."""
        expanded = self.expand(text)
        if variable := first_unresolved(expanded):
            raise UnresolvedVariableError(variable, setting)
        return expanded

    def if_resolved(self, text: str | None) -> str | None:
        """For a setting that counts as unset while it is empty or has an unknown variable."""
        expanded = self.expand(text or "").strip()
        return expanded if expanded and not first_unresolved(expanded) else None

    def without_secrets(self, more_names: frozenset[str] = frozenset()) -> "Variables":
        """For text that ends up in events and on the page, where a secret must stay `${NAME}`."""
        return Variables(
            {
                name: value
                for name, value in self._values.items()
                if not (name in more_names or is_secret_name(name) or is_encoded(value) or name[:2] == "#{")
            }
        )

    def overridden(self, values: Mapping[str, str | None]) -> "Variables":
        """With these values instead of its own. None removes a variable."""
        return Variables({name: one for name, one in {**self._values, **values}.items() if one is not None})

    def names_behind(self, text: str) -> set[str]:
        """The variables that `text` uses, directly or through their values."""
        found: set[str] = set()
        pending = [text]
        while pending:
            value = pending.pop()
            for name in {*_UNIX.findall(value), *_WINDOWS.findall(value)} - found:
                found.add(name)
                pending.append(self._values.get(name, ""))
        return found

    def _substitute(self, form: re.Pattern[str], text: str, nesting: int) -> str:
        room = _MAX_LENGTH

        def value_of(match: re.Match[str]) -> str:
            nonlocal room
            name = match[1]
            if name not in self._values:
                return match[0]
            if nesting > _MAX_NESTING:
                raise InputError("VARIABLE_LOOP", f"The variable {name} is defined in terms of itself.")
            if (form, name) not in self._expanded:
                self._expanded[form, name] = self._substitute(form, self._values[name], nesting + 1)
            room -= len(self._expanded[form, name])
            if room < 0:
                raise InputError("VARIABLE_TOO_LONG", f"The variable {name} expands without bound.")
            return self._expanded[form, name]

        return form.sub(value_of, text)


def first_unresolved(text: str) -> str | None:
    match = _UNRESOLVED.search(text)
    return match[0] if match else None


def listed_variables(holder: object, file: object) -> dict[str, str | None]:
    """From the `variables` list of a JSON object. None removes a variable."""
    listed = (holder.get("variables") if isinstance(holder, dict) else None) or []
    if not isinstance(listed, list) or not all(isinstance(entry, dict) for entry in listed):
        raise FileError("BAD_VALUE", file, '"variables" should be a list of objects with "name" and "value"')
    return {
        str(entry["name"]): None if entry.get("value") is None else str(entry["value"])
        for entry in listed
        if entry.get("name")
    }
