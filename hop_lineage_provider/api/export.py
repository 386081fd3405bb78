"""Sends the project's lineage to one or more targets."""

import uuid
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from hop_lineage_provider.api.workspace import Workspace
from hop_lineage_provider.backends.protocol import Delivery, Ownership, Receipt
from hop_lineage_provider.core.errors import InputError, ServiceError
from hop_lineage_provider.core.lineage import Lineage
from hop_lineage_provider.core.names import Namespaces
from hop_lineage_provider.core.warning import LineageWarning, refuse_warnings
from hop_lineage_provider.events.writing import export_events
from hop_lineage_provider.hop.metadata import GROUP


@dataclass(frozen=True)
class ExportResult:
    export_run_id: str
    event_count: int
    receipts: tuple[Receipt, ...]
    warnings: tuple[LineageWarning, ...]

    @property
    def errors(self) -> list[str]:
        return [error for receipt in self.receipts for error in receipt.errors]

    def to_json(self) -> dict[str, Any]:
        return {
            "exportRunId": self.export_run_id,
            "eventCount": self.event_count,
            "targets": [
                {
                    "target": one.target,
                    "delivered": one.delivered,
                    "unchanged": one.unchanged,
                    "removed": one.removed,
                }
                for one in self.receipts
            ],
            "warnings": [warning.to_json() for warning in self.warnings],
            "errors": self.errors,
        }


def export_lineage(
    workspace: Workspace, to: Sequence[str] = (), *, load_times: bool = True, strict: bool = False
) -> ExportResult:
    """Everything is derived before anything is sent. One target's failure does not stop the others.

    :param to: Folders, OpenLineage URLs or backends' names. The settings' `published` is written as well.
    :param load_times: Stamp each event with its table's last load time, if the project has an OPS database.
    :param strict: Send nothing if there is any warning.
    """
    settings = workspace.settings
    if not to and not settings.published:
        raise InputError("NO_TARGET", "Name a folder, a URL or a backend to export to.")
    groups = workspace.project.metadata.names(GROUP)
    if len(groups) > 1 and not (settings.group or settings.models):
        raise InputError("GROUP_NEEDED", f"The project has several groups. Name one of: {', '.join(groups)}.")
    targets = [workspace.backend(name) for name in dict.fromkeys(to)]
    wanted = [target.namespaces for target in targets] + (
        [workspace.namespaces] if settings.published else []
    )
    lineages = {one: _prepared(workspace, one, load_times, strict) for one in dict.fromkeys(wanted)}
    run_id = str(uuid.uuid4())
    receipts = []
    for target in targets:
        lineage = lineages[target.namespaces]
        events = export_events(lineage.jobs.values(), run_id)
        delivery = Delivery(events, run_id, _ownership(workspace, target.namespaces), lineage.all_warnings())
        try:
            receipts.append(target.deliver(delivery))
        except ServiceError as error:
            receipts.append(Receipt(target.where, errors=(str(error),)))
    if settings.published:
        from hop_lineage_provider.api.published import publish

        publish(workspace, lineages[workspace.namespaces])
    warnings = [warning for lineage in lineages.values() for warning in lineage.all_warnings()]
    warnings += [warning for receipt in receipts for warning in receipt.warnings]
    return ExportResult(
        run_id, len(lineages[wanted[0]].jobs), tuple(receipts), tuple(dict.fromkeys(warnings))
    )


def _prepared(workspace: Workspace, namespaces: Namespaces, load_times: bool, strict: bool) -> Lineage:
    lineage = workspace.lineage(namespaces)
    for warning in lineage.all_warnings():
        # A name like ${PREFIX}orders would stay in the target for good.
        if warning.code == "UNRESOLVED_VARIABLE":
            raise InputError(warning.code, warning.message)
    if strict:
        refuse_warnings(lineage.all_warnings())
    if not load_times:
        return lineage
    from hop_lineage_provider.api.load_times import stamp_load_times

    return stamp_load_times(workspace, lineage)


def _ownership(workspace: Workspace, namespaces: Namespaces) -> Ownership | None:
    if workspace.settings.models:
        return None
    group = workspace.selection().group
    return Ownership(namespaces.job_namespace(workspace.project.key), group.name if group else None)
