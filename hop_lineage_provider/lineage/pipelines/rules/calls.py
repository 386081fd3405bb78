"""Transforms that call another pipeline or a workflow."""

from hop_lineage_provider.lineage.pipelines.context import Rule

RULES: dict[str, Rule] = {}
