"""The project's key, which is part of its job namespaces and catalog keys.

Hop takes the folder's name. A deployed checkout seldom keeps that, so the project's own files come first.
"""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import NamedTuple

from lxml import etree

from hop_lineage_provider.core.errors import FileError
from hop_lineage_provider.core.files import AnyPath, entries
from hop_lineage_provider.hop.xml_object import read_xml

_CHECKOUT_NAME = re.compile(
    r"(rev-)?[0-9a-f]{7,}|v?\d[\d._T:+-]*Z?|current|latest|repo|tracking_repo|checkout|dags|src|app|files|project|main|master",
    re.IGNORECASE,
)
_STORED_KEY = re.compile(
    r"<jobNamespace>[^</$]+/([^</$]+)</jobNamespace>|<sourceRecordNamespace>hop/([^</$]+)/sources<"
)


class ProjectKey(NamedTuple):
    value: str
    origin: str


def is_checkout_name(folder_name: str) -> bool:
    """Such as a commit, a version or `current`: it says nothing of which project is inside."""
    return bool(_CHECKOUT_NAME.fullmatch(folder_name))


def infer_key(
    folder_name: str, catalogs: Iterable[AnyPath], views_and_models: Callable[[], Iterable[AnyPath]]
) -> ProjectKey:
    filed = {
        folder.name
        for catalog in catalogs
        if (catalog / "hop").is_dir()
        for folder in entries(catalog / "hop")
        if (folder / "sources").is_dir()
    }
    if len(filed) == 1 and folder_name not in filed:
        return ProjectKey(filed.pop(), "the catalog's only key")
    # A file may have come from another project, so it counts only against a name that is surely no project's.
    if folder_name not in filed and is_checkout_name(folder_name):
        stored = {key for file in views_and_models() for key in _stored_keys(file)}
        stored = stored & filed or stored
        if len(stored) == 1:
            return ProjectKey(stored.pop(), "the namespaces in its views and models")
    return ProjectKey(folder_name or "project", "the folder's name")


def _stored_keys(file: AnyPath) -> list[str]:
    with suppress(FileError):
        text = etree.tostring(read_xml(file), encoding="unicode")
        return [job or record for job, record in _STORED_KEY.findall(text)]
    return []
