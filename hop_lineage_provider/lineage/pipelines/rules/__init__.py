"""The rule of each type of transform. Each module has one family."""

from hop_lineage_provider.lineage.pipelines.rules import rows

RULES = {name.lower(): rule for family in (rows,) for name, rule in family.RULES.items()}
