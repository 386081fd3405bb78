"""The rule of each type of transform. Each module has one family."""

from hop_lineage_provider.lineage.pipelines.rules import calls, databases, files, rows, services

FAMILIES = (rows, databases, files, services, calls)

RULES = {name.lower(): rule for family in FAMILIES for name, rule in family.RULES.items()}
