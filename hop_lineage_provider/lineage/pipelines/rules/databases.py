"""Transforms that read or write a database."""

from hop_lineage_provider.lineage.pipelines.context import Rule

RULES: dict[str, Rule] = {}
