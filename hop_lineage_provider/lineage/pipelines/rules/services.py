"""Transforms that read or write topics, collections and APIs."""

from hop_lineage_provider.lineage.pipelines.context import Rule

RULES: dict[str, Rule] = {}
