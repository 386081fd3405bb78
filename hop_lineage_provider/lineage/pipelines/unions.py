"""Rows that arrive over several hops, and the fields that no list names."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import zip_longest

from hop_lineage_provider.lineage.relation import Origin
from hop_lineage_provider.lineage.rows import Field, Rows, Unlisted, likeliest, merged

_OR = " | "


def union(inputs: Sequence[Rows]) -> Rows:
    """Rows from several hops. Hop lines their fields up by position, and the first hop gives the names."""
    if len(inputs) < 2:
        return inputs[0] if inputs else Rows()
    if not all(rows.whole for rows in inputs):
        # Where a position is not known, inputs that can be mixed at all have the same names.
        return union_by_name(inputs)
    columns = (list(filter(None, column)) for column in zip_longest(*(rows.fields for rows in inputs)))
    return _united(inputs, (either(column[0].name, column) for column in columns))


def union_by_name(inputs: Sequence[Rows]) -> Rows:
    names: dict[str, str] = {}
    for rows in inputs:
        for one in rows.fields:
            names.setdefault(one.name.lower(), one.name)

    def candidates(rows: Rows, name: str) -> list[Field]:
        return rows.listed(name) if rows.whole else rows.candidates(name)

    fields = (either(n, [one for rows in inputs for one in candidates(rows, n)]) for n in names.values())
    return _united(inputs, fields)


def either(name: str, fields: Sequence[Field]) -> Field:
    """One field that has the value of any of several."""
    if fields and all(one is fields[0] for one in fields):
        return fields[0]
    field = merged(name, fields or [Field(name)])
    choices = _OR.join(dict.fromkeys((field.expression or "").split(_OR)))
    return field._replace(origins=via(field.origins), expression=choices or None)


def via(origins: Iterable[Origin], transform: str = "", unless: Iterable[Origin] = ()) -> tuple[Origin, ...]:
    """Adds a transform to each origin's way. Two ways from one column become one, to keep them few."""
    ways: dict[tuple[object, ...], Origin] = {}
    for origin in origins:
        earlier = ways.get(key := origin[:4])
        steps: tuple[str, ...] = (transform,) if transform and origin not in unless else ()
        if earlier or steps:
            steps = (*(earlier.via if earlier else ()), *origin.via, *steps)
            origin = Origin(*origin[:4], tuple(dict.fromkeys(steps)))
        ways[key] = origin
    return tuple(ways.values())


def one_source(sources: Sequence[Unlisted]) -> tuple[Unlisted, ...]:
    """The sources as one, whose fields come from all of them."""
    if len(sources := likeliest(tuple(dict.fromkeys(sources)))) < 2:
        return tuple(sources)
    parts: dict[Callable[[str], Field], frozenset[str]] = {}
    for source in sources:
        for field, dropped in _parts(source):
            parts[field] = parts.get(field, dropped) & dropped
    return (sources[0]._replace(field=_Sources(tuple(parts.items()))),)


def lacking(source: Unlisted, names: Iterable[str]) -> Unlisted:
    """The source after these fields were removed from its rows."""
    removed = frozenset(name.lower() for name in names)
    return source._replace(field=_Sources(tuple((one, gone | removed) for one, gone in _parts(source))))


_Parts = tuple[tuple[Callable[[str], Field], frozenset[str]], ...]


@dataclass(frozen=True)
class _Sources:
    """Each source with the names removed from it. It is flat, so a long pipeline nests no calls."""

    parts: _Parts

    def __call__(self, name: str) -> Field:
        return either(name, [field(name) for field, dropped in self.parts if name.lower() not in dropped])


def _parts(source: Unlisted) -> _Parts:
    return source.field.parts if isinstance(source.field, _Sources) else ((source.field, frozenset()),)


def _united(inputs: Sequence[Rows], fields: Iterable[Field]) -> Rows:
    return Rows(
        tuple(fields),
        via(origin for rows in inputs for origin in rows.row_origins),
        unlisted=one_source([source for rows in inputs for source in rows.unlisted]),
    )
