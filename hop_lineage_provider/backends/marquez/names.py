"""What Marquez can store, and what it can be asked for."""

import hashlib
import json
import re
from collections.abc import Iterator, Mapping
from typing import Any
from urllib.parse import quote

from hop_lineage_provider.core.errors import ServiceError
from hop_lineage_provider.core.names import NodeKey
from hop_lineage_provider.events.facets import Json
from hop_lineage_provider.events.reading import items, part, pipeline_origin, text

_ILLEGAL = re.compile(r"[^A-Za-z0-9:/_.@+-]")
_SURELY_A_MISTAKE = re.compile(r"[\x00-\x1f\x7f]|^\s*$")
_NOT_IN_A_URI = re.compile(r'[\x00-\x20"<>\\^`{|}]|%(?![0-9A-Fa-f]{2})')
_SEPARATOR = re.compile(r":(?!//|\d)")
_LONGEST = 255
_OUR_SYMLINKS = "hop_symlinks"


def stored_namespace(namespace: str) -> str:
    """As Marquez would mend it. Names in another script would all become one, so they get a suffix."""
    mended = _ILLEGAL.sub("_", namespace)
    if namespace.isascii():
        return mended
    return f"{mended}-{hashlib.sha256(namespace.encode(errors='replace')).hexdigest()[:8]}"


def spellings(namespace: str) -> set[str]:
    """Under which a namespace may be stored, whether we sent it or another producer did."""
    return {namespace, _ILLEGAL.sub("_", namespace), stored_namespace(namespace)}


def storable(event: Json) -> tuple[Json, dict[str, str]]:
    """The event as Marquez can take it, and the true name of each namespace that had to change.

    One bad namespace is stored all the same, and from then on the server fails for everyone.
    """
    if part(event, "run", "facets", "hop_lineage"):
        # A symlink is a claim on a name for good. One environment's would capture another's table.
        _move_facet(event, "symlinks", _OUR_SYMLINKS)
    named = list(_named(event))
    for entry in named:
        # A pipeline may rightly leave its connection or host to a variable that is set at run time.
        _check(entry, variables_allowed=entry is not event["job"] and bool(pipeline_origin(event)))
    if "\\u0000" in json.dumps(event).replace("\\\\", ""):
        raise _refusal("it holds a NUL character")
    for entry in named:
        source = part(entry, "facets", "dataSource")
        if uri := text(source, "uri"):
            source["uri"] = _NOT_IN_A_URI.sub(lambda match: quote(match[0]), uri)
    true_names = {entry["namespace"] for entry in named}
    changed = {name: stored_namespace(name) for name in sorted(true_names) if _ILLEGAL.search(name)}
    if not changed:
        return event, {}
    if len({changed.get(name, name) for name in true_names}) < len(true_names):
        raise _refusal(f"two of its namespaces would become one: {', '.join(sorted(true_names))}")
    mended: Json = _with_namespaces(event, changed)
    originals = {stored: name for name, stored in changed.items()}
    if ours := part(mended, "run", "facets", "hop_lineage"):
        ours["namespaces"] = originals
    return mended, originals


def as_it_was(event: Json) -> Json:
    """Undoes `storable`, so that a node has the same id on every backend."""
    _move_facet(event, _OUR_SYMLINKS, "symlinks")
    originals = part(event, "run", "facets", "hop_lineage", "namespaces")
    return _with_namespaces(event, originals) if originals else event


def node_id(key: NodeKey) -> str | None:
    """None when Marquez would split the id in the wrong place. It has no way of escaping."""
    joined = f"{key.kind}:{key.namespace}:{key.name}"
    parts = joined.split(":")
    if len(parts) != 3:
        parts = _SEPARATOR.split(joined, maxsplit=2)
    return joined if tuple(parts) == key and "#" not in joined else None


def _move_facet(event: Json, old: str, new: str) -> None:
    for dataset in (*items(event, "inputs"), *items(event, "outputs")):
        facets = part(dataset, "facets")
        if old in facets:
            facets[new] = facets.pop(old)


def _named(event: Json) -> Iterator[Json]:
    yield event["job"]
    for dataset in (*items(event, "inputs"), *items(event, "outputs")):
        yield dataset
        yield from items(dataset, "facets", "symlinks", "identifiers")


def _check(entry: Json, *, variables_allowed: bool) -> None:
    namespace, name = entry["namespace"], entry["name"]
    if _SURELY_A_MISTAKE.search(namespace) or ("${" in namespace and not variables_allowed):
        raise _refusal(f"the namespace {namespace!r} is blank, or holds a control character or a variable")
    if not name.strip():
        raise _refusal("a name is blank")
    columns = (field["name"] for field in items(entry, "facets", "schema", "fields"))
    for one in (stored_namespace(namespace), name, *columns):
        if len(one) > _LONGEST:
            raise _refusal(f"the name {one[:40]}... is longer than {_LONGEST} characters")


def _refusal(cause: str) -> ServiceError:
    return ServiceError("BAD_NAME", f"Marquez cannot store it: {cause}.")


def _with_namespaces(value: Any, names: Mapping[str, Any]) -> Any:
    if isinstance(value, list):
        return [_with_namespaces(one, names) for one in value]
    if not isinstance(value, dict):
        return value
    return {
        key: names.get(one, one)
        if key == "namespace" and isinstance(one, str)
        else _with_namespaces(one, names)
        for key, one in value.items()
    }
