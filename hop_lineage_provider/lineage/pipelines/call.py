"""One call of a pipeline or a workflow, and the variables that it runs with."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, NamedTuple, TypeAlias

from hop_lineage_provider.core.redaction import is_secret_name
from hop_lineage_provider.hop.pipelines.files import Flowchart, Workflow
from hop_lineage_provider.hop.project.paths import as_text
from hop_lineage_provider.hop.project.project import Project
from hop_lineage_provider.hop.variables import is_encoded

MAX_DEPTH = 20

Kind: TypeAlias = Literal["pipeline", "workflow"]

# A value that was passed is final: a variable left in it is the caller's, and the called file may have
# another of that name. XML cannot hold these characters.
_HIDE, _SHOW = str.maketrans("$%", "\0\1"), str.maketrans("\0\1", "$%")


class Handover(NamedTuple):
    """Rows, or a variable's value, that a call of a pipeline leaves for other files."""

    call: "Call"
    #: Which of the things that it leaves.
    place: str
    #: Where only one field of the rows is taken.
    field: str = ""


#: None is a secret, or known only at run time. So is a `Handover`, which says where the value comes from.
Value: TypeAlias = str | Handover | None


@dataclass(frozen=True, eq=False, repr=False)
class Call:
    """All that decides what a file does when it is run. It holds no secret."""

    #: From the project's folder, where it is inside.
    file: str
    kind: Kind
    #: The variables of its callers, which it sees before the project's.
    inherited: Mapping[str, Value] = field(default_factory=dict)
    passed: Mapping[str, Value] = field(default_factory=dict)
    #: Whether a parameter without a default takes the caller's variable of that name.
    takes_all: bool = True
    #: Where the result rows that it starts with come from.
    rows: tuple[Handover, ...] = ()

    @classmethod
    def of(cls, file: str) -> "Call":
        """The file, run by itself."""
        return cls(file, "workflow" if file.lower().endswith(".hwf") else "pipeline")

    @cached_property
    def key(self) -> str:
        """The same for equal calls, in any process."""
        variables = (sorted(self.inherited.items()), sorted(self.passed.items()))
        parts = (self.file, self.kind, variables, self.takes_all, self.rows)
        return hashlib.sha256(ascii(parts).encode()).hexdigest()[:32]

    def __post_init__(self) -> None:
        # Computed now, so that a long chain of handovers is never followed recursively.
        _ = self.key

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Call) and other.key == self.key

    def __hash__(self) -> int:
        return hash(self.key)

    def __repr__(self) -> str:
        return f"Call({self.file!r}, {self.key})"


class Invocation(NamedTuple):
    """An action of a workflow, or a transform of a pipeline, and what it runs."""

    file: str
    action: str
    kind: Literal["pipeline", "workflow", "model", "group"]
    #: A file's path in the project, or a group's name.
    target: str
    #: Of a model, the only tables that are loaded. Empty means all.
    tables: tuple[str, ...] = ()
    #: Of a group, the suffixes of the models that are loaded.
    suffixes: tuple[str, ...] = ()
    #: Of a raw vault, only the loads from this group's feeds run. Empty means all.
    source_group: str = ""
    #: Of a workflow's action, which of the calls of that file it makes.
    call: Call | None = None


class Assignment(NamedTuple):
    """A variable that a file sets for the workflows above it."""

    name: str
    value: Value
    #: For how many of them.
    levels: int


def public(project: Project, values: Mapping[str, Value]) -> dict[str, Value]:
    """The values, with None for each secret."""

    def is_secret(name: str, value: Value) -> bool:
        named = name in project.secret_names or is_secret_name(name)
        return isinstance(value, str) and (named or is_encoded(value))

    return {name: None if is_secret(name, value) else value for name, value in values.items() if name}


class CallVariables:
    """The variables at one point of a call: its own values, and below them the project's.

    :param defaults: The parameters' defaults that apply, which may use other variables.
    """

    def __init__(
        self, project: Project, values: Mapping[str, Value], defaults: Mapping[str, str] | None = None
    ) -> None:
        self.values = values
        #: The names that were asked for, directly or through another's value.
        self.read: set[str] = set()
        self._defaults = defaults or {}
        final = {name: one.translate(_HIDE) if isinstance(one, str) else None for name, one in values.items()}
        self._variables = project.public_variables.overridden({**final, **self._defaults})

    @classmethod
    def at_start(cls, project: Project, call: Call, file: Flowchart) -> "CallVariables":
        """What is passed wins, then what the callers or the project have, then a parameter's default."""
        values = {**call.inherited, **_internal(file)}
        given = {name: value for name, value in call.passed.items() if value != ""}
        defaults = {}
        for name, default in {**dict.fromkeys(call.passed, ""), **file.parameters}.items():
            if name in given:
                continue
            known = values[name] != "" if name in values else bool(project.variables.get(name))
            if default and not known:
                defaults[name] = default
            elif not default and not (known if name in call.passed else call.takes_all):
                values[name] = ""
        secrets = {name: None for name, value in public(project, defaults).items() if value is None}
        shown = {name: value for name, value in defaults.items() if name not in secrets}
        return cls(project, {**values, **given, **secrets}, shown)

    def expand(self, text: str) -> str:
        """A secret, and a variable whose value is not known, stay as written."""
        if "$" not in text and "%" not in text:
            return text
        self.read |= self._variables.names_behind(text)
        return self._variables.expand(text).translate(_SHOW)

    def names_behind(self, text: str) -> set[str]:
        return self._variables.names_behind(text)

    def value_of(self, text: str) -> Value:
        """The text as another variable's value. One that uses a value from data comes from that data too."""
        expanded = self.expand(text)
        used = (self.values.get(name) for name in sorted(self.names_behind(text)))
        return next((one for one in used if isinstance(one, Handover)), expanded)

    def shown(self, name: str) -> str | None:
        value = self._variables.get(name)
        return value and value.translate(_SHOW)

    def handed_down(self) -> dict[str, Value]:
        """What a file that is called from here inherits."""
        return {**self.values, **{name: self.value_of(text) for name, text in self._defaults.items()}}


def _internal(file: Flowchart) -> dict[str, Value]:
    kind, word = ("Workflow", "Folder") if isinstance(file, Workflow) else ("Pipeline", "Directory")
    folder = as_text(file.path.parent)
    return {
        "Internal.Entry.Current.Folder": folder,
        f"Internal.{kind}.Filename.{word}": folder,
        f"Internal.{kind}.Filename.Name": file.path.name,
        f"Internal.{kind}.Name": file.name,
    }
