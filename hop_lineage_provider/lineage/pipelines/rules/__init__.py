"""The rule of each type of transform. Each module has one family."""

from hop_lineage_provider.lineage.pipelines.rules import (
    calls,
    constants,
    databases,
    fields,
    files,
    groups,
    joins,
    rows,
    scripts,
    services,
    sql,
    strings,
)

FAMILIES = (rows, constants, fields, strings, joins, groups, scripts, databases, files, services, sql, calls)

RULES = {name.lower(): rule for family in FAMILIES for name, rule in family.RULES.items()}
