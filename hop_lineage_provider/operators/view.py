"""Evaluate a view, and keep its graph and picture."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from hop_lineage_provider.core.warning import refuse_warnings
from hop_lineage_provider.operators.base import HopLineageOperator, brief, log_warnings, names_in

if TYPE_CHECKING:
    from airflow.sdk import Context

    from hop_lineage_provider.hooks.project import HopProjectHook

_MAX_LOGGED_NODES = 500


class LineageViewOperator(HopLineageOperator):
    """Evaluates a saved view and prints it in the task's log.

    :param view: The view's file stem, or its path in the project.
    :param source: Instead of the view's own backend: `models`, a backend, a connection, a folder or a URL.
    :param output: Paths or URIs. One ending in .json, .svg, .html, .md, .mmd or .txt is a file of that
        format; any other is a folder, which gets `<view>.json` and `<view>.svg`.
    :param strict: Fail if the lineage may be incomplete.
    """

    template_fields: Sequence[str] = (*HopLineageOperator.template_fields, "view", "source", "output_path")

    def __init__(
        self,
        *,
        view: str,
        source: str | None = None,
        output: str | Sequence[str] | None = None,
        strict: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.view = view
        self.source = source
        # `output` itself is taken: it is every operator's XCom.
        self.output_path = output
        self.strict = strict

    def run_on(self, hook: HopProjectHook, context: Context) -> dict[str, Any]:
        from hop_lineage_provider.api.view_formats import format_view, save_view
        from hop_lineage_provider.api.views import evaluate_view

        workspace = hook.workspace(source=self.source)
        view = evaluate_view(workspace, self.view)
        log_warnings(view.warnings)
        if self.strict:
            refuse_warnings(view.warnings)
        if len(view.nodes) <= _MAX_LOGGED_NODES:
            self.log.info("%s", format_view(workspace, view, "text"))
        slow = (node.key.name for node in view.nodes if node.dataset and node.load and node.load.slow)
        return brief(
            {
                "view": view.question.name,
                "source": view.source,
                "seed": view.seed.id,
                "nodeCount": len(view.nodes),
                "edgeCount": len(view.edges),
                "slow": list(slow),
                "files": [
                    file for place in names_in(self.output_path) for file in save_view(workspace, view, place)
                ],
                "warnings": [warning.to_json() for warning in view.warnings],
            }
        )
