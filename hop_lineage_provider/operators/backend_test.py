"""Test that the backends can be used."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Literal

from hop_lineage_provider.operators.base import HopLineageOperator, brief, names_in, one_of, settle

if TYPE_CHECKING:
    from airflow.sdk import Context

    from hop_lineage_provider.hooks.project import HopProjectHook


class LineageBackendTestOperator(HopLineageOperator):
    """Tests every backend, also after one has failed. It changes nothing in them.

    :param backends: Backends of the project, Airflow connections, folders or URLs. Default: all that are
        enabled in the project.
    :param on_failure: `fail`, with the task's retries unless the set-up itself is wrong, or `warn`.
    """

    template_fields: Sequence[str] = (*HopLineageOperator.template_fields, "backends", "on_failure")

    def __init__(
        self,
        *,
        backends: str | Sequence[str] | None = None,
        on_failure: Literal["fail", "warn"] = "fail",
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.backends = backends
        self.on_failure = on_failure

    def run_on(self, hook: HopProjectHook, context: Context) -> dict[str, Any]:
        from hop_lineage_provider.api.backend_tests import probe_backends

        on_failure = one_of("on_failure", self.on_failure, "fail", "warn")
        result = probe_backends(hook.workspace(ops=False), names_in(self.backends))
        for probe in result.probes:
            self.log.info("%s %s: %s", "ok" if probe.ok else "FAILED", probe.name, probe.message)
        return settle(context, brief(result.to_json()), result.error(), on_failure)
