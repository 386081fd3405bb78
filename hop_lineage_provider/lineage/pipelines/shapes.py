"""The shapes that most transforms fit, so that their rules are data.

A path that starts with `/` is read from the transform, any other from the entry of the list. `a|b` is one
option in its new and its old spelling.
"""

from collections.abc import Callable
from dataclasses import dataclass

from hop_lineage_provider.core.job import Flow
from hop_lineage_provider.hop.pipelines.options import Options
from hop_lineage_provider.hop.project.catalog import type_name
from hop_lineage_provider.lineage.pipelines.context import Rule, Transform, appended, decided_by, overwritten
from hop_lineage_provider.lineage.rows import Field, Rows

Shape = Callable[[Transform, Rows], Rows]


def rule(*shapes: Shape, info: tuple[str, ...] = ()) -> Rule:
    """A rule that applies the shapes to the main input, one after the other. With none it passes rows on."""

    def apply(transform: Transform) -> Rows:
        rows = transform.rows
        for shape in shapes:
            rows = shape(transform, rows)
        return rows

    return Rule(apply, info, inert=not shapes)


def new_rows(transform: Transform, rows: Rows) -> Rows:
    """Drops the input's fields."""
    return Rows()


@dataclass(frozen=True)
class Adds:
    """Adds a field for each entry of a list, or one field if there is no list."""

    #: The option that holds the field's name.
    name: str
    #: In words or as a formula. `{0}` is the first source's name, `{*}` all of them.
    expression: str
    each: str = "."
    #: The options that name the fields which it is computed from.
    sources: tuple[str, ...] = ()
    #: The options that name the fields which only choose its value.
    conditions: tuple[str, ...] = ()
    #: The option that holds its type.
    type: str = "type"
    fixed_type: str | None = None
    #: An option that must be on.
    when: str = ""
    flow: Flow = Flow.TRANSFORMATION
    #: How the conditions bear on it.
    condition_flow: Flow = Flow.CONDITIONAL
    masking: bool = False
    #: Where no source is named, every field is one.
    or_all: bool = False
    #: Without a name, the first source is changed where it stands.
    in_place: bool = False

    def __call__(self, transform: Transform, rows: Rows) -> Rows:
        added = []
        for entry in transform.options.each(*self.each.split("|")):
            if self.when and not _holder(transform, entry, self.when).flag(*_spellings(self.when)):
                continue
            sources = _names(transform, entry, self.sources)
            if self.or_all:
                sources = list(transform.names_or_all(sources))
            origins = transform.origins(sources, self.flow, rows, masking=self.masking)
            origins += transform.origins(_names(transform, entry, self.conditions), self.condition_flow, rows)
            name = "".join(_names(transform, entry, (self.name,))[:1]) if self.name else ""
            stated = self.fixed_type or (stated_type(entry, self.type) if self.each != "." else None)
            text = self.expression.replace("{*}", ", ".join(sources)).replace("{0}", "".join(sources[:1]))
            if name:
                added.append(Field(name, origins, stated, text))
            elif self.in_place and sources:
                old = transform.field(sources[0], rows)
                rows = overwritten(rows, old.name, Field(old.name, origins, stated or old.type, text))
        return appended(rows, added)


@dataclass(frozen=True)
class Decides:
    """The fields that these options name decide which rows go on, or in what order."""

    flow: Flow
    fields: str
    #: An option that must be on.
    when: str = ""
    #: Where no field is named, every field decides.
    or_all: bool = False

    def __call__(self, transform: Transform, rows: Rows) -> Rows:
        if self.when and not transform.options.flag(*_spellings(self.when)):
            return rows
        names = transform.options.texts(*self.fields.split("|"))
        deciding = transform.names_or_all(names) if self.or_all else names
        return decided_by(rows, transform.origins(deciding, self.flow, rows))


def stated_type(entry: Options, path: str = "type") -> str | None:
    stated = type_name(entry.text(path))
    return None if stated == "None" else stated


def _names(transform: Transform, entry: Options, paths: tuple[str, ...]) -> list[str]:
    return [name for path in paths for name in _holder(transform, entry, path).texts(*_spellings(path))]


def _holder(transform: Transform, entry: Options, path: str) -> Options:
    return transform.options if path.startswith("/") else entry


def _spellings(path: str) -> list[str]:
    return path.removeprefix("/").split("|")
