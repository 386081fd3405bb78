"""Sends the project's lineage to one or more targets."""

import uuid
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from hop_lineage_provider.backends.protocol import Delivery, Receipt, Replaced, Target
from hop_lineage_provider.core import codes
from hop_lineage_provider.core.errors import InputError, ServiceError
from hop_lineage_provider.core.lineage import Lineage
from hop_lineage_provider.core.names import Namespaces
from hop_lineage_provider.core.warning import LineageWarning, refuse_warnings
from hop_lineage_provider.core.wording import some_of
from hop_lineage_provider.events.batches import batch_events, loaded_model
from hop_lineage_provider.hop.project.metadata import GROUP
from hop_lineage_provider.hop.project.project import HOP_SUFFIXES, PIPELINE_SUFFIXES
from hop_lineage_provider.workspace.workspace import Workspace

_ERRORS_SHOWN = 50


@dataclass(frozen=True)
class ExportResult:
    export_run_id: str
    event_count: int
    receipts: tuple[Receipt, ...]
    warnings: tuple[LineageWarning, ...]
    dry_run: bool = False
    #: What the first target was sent.
    lineage: Lineage | None = field(default=None, repr=False)

    @property
    def errors(self) -> list[str]:
        return [error for receipt in self.receipts for error in receipt.errors]

    def error(self) -> ServiceError | None:
        message = "Not everything arrived:\n  " + some_of(self.errors, _ERRORS_SHOWN, "\n  ")
        return ServiceError("EXPORT_FAILED", message) if self.errors else None

    def lines(self) -> list[str]:
        """For people: what each target got."""
        lines = []
        would = "would be " if self.dry_run else ""
        for one in self.receipts:
            counts = {"unchanged": one.unchanged, "failed": one.failed, f"{would}removed": len(one.removed)}
            rest = "".join(f", {count} {what}" for what, count in counts.items() if count)
            lines.append(f"{one.delivered} of {self.event_count} events {would}sent to {one.target}{rest}")
            lines += (f"  {would}removed: {name}" for name in one.removed)
        return lines

    def to_json(self) -> dict[str, Any]:
        return {
            "exportRunId": self.export_run_id,
            "eventCount": self.event_count,
            "dryRun": self.dry_run,
            "targets": [
                {
                    "target": one.target,
                    "delivered": one.delivered,
                    "unchanged": one.unchanged,
                    "failed": one.failed,
                    "removed": len(one.removed),
                }
                for one in self.receipts
            ],
            "removedJobs": sorted({name for one in self.receipts for name in one.removed}),
            "warnings": [warning.to_json() for warning in self.warnings],
            "errors": self.errors,
        }


def export_lineage(
    workspace: Workspace,
    to: Sequence[str] = (),
    *,
    load_times: bool = True,
    strict: bool = False,
    resend: bool = False,
    prune: bool = False,
    dry_run: bool = False,
) -> ExportResult:
    """Derives the lineage, then sends it to each target. One target's failure does not stop the others.

    :param to: Folders, OpenLineage URLs or backends' names. The settings' `published` is written as well.
    :param load_times: Stamp each event with its table's last load time, if the project has an OPS database.
    :param strict: Send nothing if there is any warning.
    :param resend: Also send the jobs that a server already holds unchanged.
    :param prune: Remove from servers our jobs of this namespace that the group no longer has, and those
        of groups that the project no longer has.
    :param dry_run: Only say what would be sent and removed.
    """
    targets = _targets(workspace, to, prune)
    published = workspace.settings.published and not dry_run
    wanted = [target.namespaces for target in targets]
    wanted += [workspace.namespaces] if published or not wanted else []
    lineages = {one: _prepared(workspace, one, load_times, strict) for one in dict.fromkeys(wanted)}
    run_id = str(uuid.uuid4())
    receipts: dict[Target, Receipt] = {}
    for target in sorted(targets, key=lambda target: target.keeps_receipts):
        lineage = lineages[target.namespaces]
        replaces = _replaced(workspace, target.namespaces, lineage)
        delivery = Delivery(
            batch_events(
                lineage.jobs.values(), run_id, whole=replaces is not None, task=f"Sending to {target.where}"
            ),
            run_id,
            replaces,
            lineage.all_warnings(),
            lineage,
            skip_unchanged=not resend,
            prune=prune,
            dry_run=dry_run,
            posted=tuple(one for sent_to, one in receipts.items() if not sent_to.keeps_receipts),
        )
        receipts[target] = deliver(target, delivery, len(lineage.jobs))
    if published:
        from hop_lineage_provider.publishing.folder import publish

        publish(workspace, lineages[workspace.namespaces])
    warnings = [warning for lineage in lineages.values() for warning in lineage.all_warnings()]
    warnings += [warning for receipt in receipts.values() for warning in receipt.warnings]
    first = lineages[wanted[0]]
    in_order = tuple(receipts[target] for target in targets)
    return ExportResult(run_id, len(first.jobs), in_order, tuple(dict.fromkeys(warnings)), dry_run, first)


def deliver(target: Target, delivery: Delivery, event_count: int) -> Receipt:
    """A target that fails as a whole gives a receipt too."""
    try:
        return target.deliver(delivery)
    except ServiceError as error:
        return Receipt(target.label, failed=event_count, errors=(str(error),))


def _targets(workspace: Workspace, to: Sequence[str], prune: bool) -> list[Target]:
    settings = workspace.settings
    if not to and not settings.published:
        raise InputError("NO_TARGET", "Name a folder, a URL or a backend to export to.")
    if prune and settings.models:
        raise InputError("BAD_VALUE", "Pruning needs a whole group: single models do not show what is gone.")
    groups = workspace.project.metadata.names(GROUP)
    if len(groups) > 1 and not (settings.group or settings.models):
        raise InputError("GROUP_NEEDED", f"The project has several groups. Name one of: {', '.join(groups)}.")
    return [workspace.target(name) for name in dict.fromkeys(to)]


def _prepared(workspace: Workspace, namespaces: Namespaces, load_times: bool, strict: bool) -> Lineage:
    lineage = workspace.lineage(namespaces)
    for warning in lineage.all_warnings():
        # A name like ${PREFIX}orders would stay in the target for good.
        if warning.code in codes.STOPS_EXPORT and not warning.advisory:
            raise InputError(warning.code, warning.message)
    if strict:
        refuse_warnings(lineage.all_warnings())
    if not load_times:
        return lineage
    from hop_lineage_provider.api.load_times import stamp_load_times

    return stamp_load_times(workspace, lineage)


def _replaced(workspace: Workspace, namespaces: Namespaces, lineage: Lineage) -> Replaced | None:
    if workspace.settings.models:
        return None
    project = workspace.project
    models = {f"${{PROJECT_HOME}}/{name}" for name in project.file_names(*HOP_SUFFIXES)}
    return Replaced(
        namespaces.job_namespace(project.key),
        project.key,
        workspace.group_name(namespaces),
        project.group_names,
        frozenset(models.difference(map(loaded_model, lineage.jobs.values()))),
        frozenset(project.portable(project.home / file) for file in unread_pipelines(lineage)),
    )


def unread_pipelines(lineage: Lineage) -> set[str]:
    """The broken pipelines and workflows, by their paths in the project."""
    files = (one.file for one in lineage.all_warnings() if one.code in codes.BROKEN_FILE)
    return {file for file in files if file and file.lower().endswith(PIPELINE_SUFFIXES)}
