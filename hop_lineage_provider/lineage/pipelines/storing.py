"""What the rules of all kinds of dataset share: names known only at run time, columns read and written."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TypeVar

from hop_lineage_provider.core.errors import FileError
from hop_lineage_provider.hop.json_object import JsonObject
from hop_lineage_provider.hop.pipelines.options import Options
from hop_lineage_provider.hop.variables import first_unresolved
from hop_lineage_provider.lineage.pipelines.context import Transform, appended, decided_by
from hop_lineage_provider.lineage.pipelines.shapes import Shape
from hop_lineage_provider.lineage.relation import Origin, Relation
from hop_lineage_provider.lineage.rows import Field, Rows

T = TypeVar("T", bound=JsonObject)

_LAST_STEP = re.compile(r"""(?:^|[./@:]|\[['"])([^\W\d][\w -]*)(?:['"]\])?$""")
_FILTER = re.compile(r"\[[^\[]*[=<>(].*\]", re.DOTALL)


def option(options: Options, spellings: str) -> str:
    """An option's value. `a|b` is one option in its new and its old spelling."""
    return options.text(*spellings.split("|")).strip() if spellings else ""


def is_on(options: Options, spellings: str) -> bool:
    return bool(spellings) and options.flag(*spellings.split("|"))


def checked(transform: Transform, name: str) -> str:
    """The name of a dataset, with a warning if a variable is left in it."""
    if variable := first_unresolved(name):
        cause = f"{name} is known only at run time, since {variable} is unset or a secret"
        transform.warn("NAME_AT_RUN_TIME", cause, variable)
    return name


def named_by_field(transform: Transform, what: str, field: str) -> str:
    """Stands for a name that the rows hold. It is this transform's alone, so that it meets no other."""
    cause = f"its {what} is named by the field {field or '(none)'}, and so is known only at run time"
    transform.warn("NAME_AT_RUN_TIME", cause, field)
    return f"<{field} in {transform.context.file_name.removesuffix('.hpl')}: {transform.name}>"


def warn_unnamed(transform: Transform, what: str) -> None:
    transform.warn("NO_DATASET", f"it names no {what}")


def is_followed(transform: Transform) -> bool:
    """Whether any transform takes its output."""
    return any(hop.enabled and hop.source == transform.name for hop in transform.context.pipeline.hops)


def metadata(transform: Transform, kind: str, shape: type[T], name: str) -> T | None:
    """One of the project's metadata objects. A missing or broken one is a warning."""
    try:
        found = transform.context.datasets.project.metadata.find(kind, shape, name)
    except FileError:
        transform.warn("MISSING_METADATA", f"its {kind} {name} cannot be read", name)
        return None
    if found is None:
        transform.warn("MISSING_METADATA", f"the project does not define its {kind} {name}", name)
    return found


def reading(transform: Transform, relations: Iterable[Relation]) -> None:
    transform.read(Rows(relations=tuple(relations)))


def column_of(relations: Iterable[Relation], column: str) -> tuple[Origin, ...]:
    return tuple(Origin(relation, column) for relation in relations)


def shown_path(path: str) -> str:
    """A JSON path or an XPath without its filters, which hold data values."""
    return _FILTER.sub("[...]", path)


def columns_at(paths: Sequence[str]) -> list[str]:
    """A document's column for each path: its last step, as a writer names it, unless two paths share that."""
    shown = [shown_path(path) for path in paths]
    steps = {path: match[1] if (match := _LAST_STEP.search(path)) else path for path in shown}
    uses = Counter(step.lower() for step in steps.values())
    return [steps[path] if uses[steps[path].lower()] == 1 else path for path in shown]


def stored_as(transform: Transform, column: str, field: str) -> Field:
    """A field of the main input, under the name of the column that it fills."""
    found = transform.field(field)
    return Field(column or found.name, found.origins, found.type, found.expression)


def store(transform: Transform, relation: Relation, rows: Rows, picking: Iterable[Origin] = ()) -> None:
    """Writes the rows. What decides the input's rows, and `picking`, decide the dataset's."""
    if not rows.whole:
        sources = ", ".join(source.label for source in rows.unlisted)
        cause = f"it writes every field to {relation.key.name}, and not all those of {sources} are known"
        transform.warn("UNKNOWN_COLUMNS", cause)
    transform.write(relation, decided_by(rows, (*transform.rows.row_origins, *picking)))


@dataclass(frozen=True)
class Columns:
    """The list in which a writer pairs its dataset's columns with fields. Without one it writes all."""

    each: str = ""
    column: str = "name"
    field: str = "name"
    #: An option without which the list is ignored.
    when: str = ""
    #: False where an empty list writes nothing.
    or_all: bool = True

    def of(self, transform: Transform) -> Rows:
        options = transform.options
        listed = self.each and (not self.when or is_on(options, self.when))
        entries = options.each(*self.each.split("|")) if listed else []
        pairs = [(option(entry, self.column), option(entry, self.field)) for entry in entries]
        fields = tuple(
            stored_as(transform, column, field or column) for column, field in pairs if column or field
        )
        return Rows(fields) if fields or not self.or_all else transform.rows


def facts(**options: str) -> Shape:
    """Adds fields that come from no column. Each keyword is the option that names one, with what it is.

    `"flag? words"` adds the field only where the option `flag` is on.
    """

    def add(transform: Transform, rows: Rows) -> Rows:
        described = ((name, *text.rpartition("? ")[::2]) for name, text in options.items())
        return appended(
            rows,
            [
                Field(option(transform.options, name), expression=words)
                for name, flag, words in described
                if not flag or is_on(transform.options, flag)
            ],
        )

    return add
