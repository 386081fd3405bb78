"""Transforms that read or write files."""

from hop_lineage_provider.lineage.pipelines.context import Rule

RULES: dict[str, Rule] = {}
