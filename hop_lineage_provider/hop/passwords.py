"""Hop's stored passwords, which are obfuscated rather than encrypted."""

from hop_lineage_provider.core.errors import InputError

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
