"""Export after the load tasks."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from hop_lineage_provider.core.errors import ServiceError
from hop_lineage_provider.operators.base import HopLineageOperator, brief, log_warnings, names_in

if TYPE_CHECKING:
    from airflow.sdk import Context

    from hop_lineage_provider.hooks.project import HopProjectHook


class LineageExportOperator(HopLineageOperator):
    """Sends the project's lineage as OpenLineage events, and writes the connection's `published` folder.

    :param to: Backends of the project, folders or URLs.
    :param group: The resource definition group, instead of the connection's.
    :param load_times: Stamp each event with its table's last load time.
    :param strict: Fail, and send nothing, if the lineage may be incomplete.
    """

    template_fields: Sequence[str] = (*HopLineageOperator.template_fields, "to", "group")

    def __init__(
        self,
        *,
        to: str | Sequence[str] = (),
        group: str | None = None,
        load_times: bool = True,
        strict: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.to = to
        self.group = group
        self.load_times = load_times
        self.strict = strict

    def run_on(self, hook: HopProjectHook, context: Context) -> dict[str, Any]:
        from hop_lineage_provider.api.export import export_lineage

        workspace = hook.workspace(ops=self.load_times, group=self.group)
        result = export_lineage(workspace, names_in(self.to), load_times=self.load_times, strict=self.strict)
        log_warnings(result.warnings)
        for receipt in result.receipts:
            self.log.info("%d of %d events sent to %s", receipt.delivered, result.event_count, receipt.target)
        if result.errors:
            raise ServiceError("EXPORT_FAILED", "\n  ".join(("Not everything arrived:", *result.errors)))
        return brief(result.to_json())
