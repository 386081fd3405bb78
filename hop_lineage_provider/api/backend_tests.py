"""Tests backends, each whatever became of the others."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from hop_lineage_provider.core.errors import HopLineageError, InputError, ServiceError
from hop_lineage_provider.core.files import scheme_of
from hop_lineage_provider.core.redaction import safe_url
from hop_lineage_provider.hop.project.metadata import BACKEND
from hop_lineage_provider.workspace.backends import KINDS, MODELS
from hop_lineage_provider.workspace.workspace import Workspace


@dataclass(frozen=True)
class Probe:
    name: str
    #: None for what is not a backend of the project.
    kind: str | None
    #: Whether its failure counts: it is enabled, or was asked for by name.
    enabled: bool
    message: str
    error: HopLineageError | None = None

    @property
    def ok(self) -> bool:
        return self.error is None

    def to_json(self) -> dict[str, Any]:
        found = {"name": self.name, "type": self.kind, "enabled": self.enabled, "ok": self.ok}
        return found | {"code": self.error and self.error.code, "message": self.message}


@dataclass(frozen=True)
class Probes:
    probes: tuple[Probe, ...]

    def error(self) -> HopLineageError | None:
        failed = [probe for probe in self.probes if probe.enabled and probe.error]
        if not failed:
            return None
        kind = ServiceError if any(isinstance(probe.error, ServiceError) for probe in failed) else InputError
        lines = (f"{probe.name}: {probe.error}" for probe in failed)
        return kind("BACKEND_TEST_FAILED", "\n  ".join(("Not every backend can be used:", *lines)))

    def to_json(self) -> dict[str, Any]:
        return {"ok": self.error() is None, "backends": [probe.to_json() for probe in self.probes]}


def probe_backends(workspace: Workspace, names: Sequence[str] = (), *, disabled_too: bool = False) -> Probes:
    """
    :param names: Backends' names, folders or URLs. Default: the project's enabled backends or, as for a
        view, its models if it has none.
    :param disabled_too: Without `names`, also test the disabled ones. Their failures do not count.
    """
    if names:
        return Probes(tuple(_probe(workspace, name, asked_for=True) for name in dict.fromkeys(names)))
    defined = workspace.project.metadata.names(BACKEND)
    enabled = [name for name in defined if _definition(workspace, name)[1]]
    chosen = [*(defined if disabled_too else enabled), *([] if enabled else [MODELS])]
    return Probes(tuple(_probe(workspace, name, asked_for=False) for name in chosen))


def _probe(workspace: Workspace, name: str, *, asked_for: bool) -> Probe:
    kind, enabled = _definition(workspace, name)
    shown = safe_url(name) if scheme_of(name) else safe_url(f"//{name}")[2:] if "@" in name else name
    try:
        backend = workspace.backend(name)
        return Probe(shown, kind, enabled or asked_for, f"Reached {backend.where}. {backend.test()}")
    except HopLineageError as error:
        return Probe(shown, kind, enabled or asked_for, error.message, error)


def _definition(workspace: Workspace, name: str) -> tuple[str | None, bool]:
    """Its type, and whether it is enabled. A broken file counts as enabled, so that it is not overlooked."""
    try:
        found = workspace.project.metadata.backend(name) if workspace.has_project else None
    except HopLineageError:
        found = None
    return (KINDS.get(found.plugin_id, found.plugin_id), found.enabled) if found else (None, True)
