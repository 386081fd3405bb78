"""Every error that the product raises on purpose.

HopLineageError
├── GateError                  a gate said no; exit status 1
│   └── SeedNotFoundError
├── InputError                 bad input or usage; exit status 2
│   ├── FileError
│   ├── BrokenFilesError
│   ├── UnresolvedVariableError
│   └── AmbiguousNameError
└── ServiceError               a database, server or store failed; exit status 3
"""

import traceback
from collections.abc import Sequence
from pathlib import Path
from typing import Any, ClassVar


class HopLineageError(Exception):
    """The root error. `code` is stable for scripts; `message` is for people and never holds a secret."""

    exit_status: ClassVar[int]

    def __init__(self, code: str, message: str) -> None:
        # A file name that is not UTF-8 would otherwise fail whatever logs or sends the message.
        message = message.encode(errors="backslashreplace").decode()
        super().__init__(f"{code}: {message}")
        self.code = code
        self.message = message

    def __reduce__(self) -> tuple[Any, ...]:
        # Subclasses have constructors of their own, which the default would call with the joined text.
        return Exception.__new__, (type(self), *self.args), {**self.__dict__, "args": self.args}


class GateError(HopLineageError):
    exit_status = 1


class SeedNotFoundError(GateError):
    """`sought` is what was looked for, `where` the source that was asked; `near_matches` are `NodeKey`s."""

    def __init__(self, sought: str, where: str, near_matches: Sequence[Any] = (), hint: str = "") -> None:
        sentences = [f"{sought} is not in {where}.", hint]
        if near_matches:
            sentences.append("Near matches: " + ", ".join(key.id for key in near_matches))
        super().__init__("SEED_NOT_FOUND", " ".join(filter(None, sentences)))
        self.sought = sought
        self.where = where
        self.near_matches = tuple(near_matches)
        self.hint = hint


class InputError(HopLineageError):
    exit_status = 2


class FileError(InputError):
    def __init__(self, code: str, file: object, cause: str, line: int | None = None) -> None:
        super().__init__(code, f"{file}, line {line}: {cause}" if line else f"{file}: {cause}")
        self.file = str(file)
        self.line = line


class BrokenFilesError(InputError):
    """Several files at once, so that one run shows everything there is to mend."""

    def __init__(self, errors: Sequence[InputError]) -> None:
        listing = "".join(f"\n  {error}" for error in errors)
        super().__init__("BROKEN_FILES", f"{len(errors)} files cannot be read:{listing}")
        self.errors = tuple(errors)


class UnresolvedVariableError(InputError):
    def __init__(self, variable: str, setting: str) -> None:
        super().__init__(
            "UNRESOLVED_VARIABLE",
            f"{setting} needs {variable}, which has no value. "
            "Set it in an environment file or as a variable.",
        )
        self.variable = variable


class AmbiguousNameError(InputError):
    def __init__(self, name: str, choices: Sequence[str]) -> None:
        listing = "".join(f"\n  {choice}" for choice in choices)
        super().__init__("AMBIGUOUS_NAME", f"{name} could be any of:{listing}")
        self.choices = tuple(choices)


class ServiceError(HopLineageError):
    exit_status = 3


def as_product_error(error: Exception) -> HopLineageError:
    """The last resort of a command, route or task. It leaves out the error's text, which may hold secrets."""
    if isinstance(error, HopLineageError):
        return error
    if isinstance(error, FileNotFoundError | NotADirectoryError) and error.filename:
        return FileError("FILE_NOT_FOUND", error.filename, "it is not there, or went while it was being read")
    if isinstance(error, OSError):
        cause = error.strerror or type(error).__name__
        return ServiceError("IO_FAILED", f"{error.filename}: {cause}" if error.filename else cause)
    if isinstance(error, UnicodeError):
        return InputError(
            "BAD_ENCODING",
            f"A file name, an argument or a value is not UTF-8 ({_place(error)}).",
        )
    return ServiceError(
        "UNEXPECTED_ERROR", f"{type(error).__name__} {_place(error)}. Please report this as a bug."
    )


def _place(error: Exception) -> str:
    """The innermost lines of this package that the error came through."""
    package = Path(__file__).parents[1]
    places = [
        f"{file.relative_to(package).as_posix()}:{line}"
        for frame, line in traceback.walk_tb(error.__traceback__)
        if (file := Path(frame.f_code.co_filename)).is_relative_to(package)
    ]
    return "at " + (", from ".join(places[:-4:-1]) or "an unknown place")
