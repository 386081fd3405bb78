"""Lines up the columns of UNION, INTERSECT and EXCEPT."""

from collections.abc import Callable, Sequence
from functools import cache
from itertools import groupby

from sqlglot import exp

from hop_lineage_provider.core.job import Flow
from hop_lineage_provider.lineage.rows import Field, Rows, Unlisted, merged
from hop_lineage_provider.lineage.sql.scope import Doubt, Scope


def combined(operation: exp.SetOperation, scope: Scope, read: Callable[[exp.Expr], Rows]) -> Rows:
    """Each operator matches columns in its own way. A run of alike ones is handled at once."""
    steps = [operation]
    while isinstance(steps[-1].this, exp.SetOperation) and not steps[-1].this.args.get("with_"):
        steps.append(steps[-1].this)
    rows = read(steps[-1].this)
    for by_name, run in groupby(reversed(steps), lambda step: bool(step.args.get("by_name"))):
        branches = [rows]
        for step in run:
            branch = read(step.expression)
            if isinstance(step, exp.Except):
                scope.decide_rows(scope.whole_row(branch, "after EXCEPT").origins_as(Flow.FILTER))
            else:
                branches.append(branch)
            if by_name and any(step.args.get(key) for key in ("on", "kind", "side")):
                left = _by_name(branches[: -1 if branches[-1] is branch else None], scope)
                branches = [_narrowed(_by_name(branches, scope), left, branch, step, scope)]
        rows = _by_name(branches, scope) if by_name else _by_position(branches, scope)
    return rows


def _by_position(branches: Sequence[Rows], scope: Scope) -> Rows:
    first = branches[0]
    aligned = [
        rows for rows in branches[1:] if first.whole and rows.whole and len(rows.fields) == len(first.fields)
    ]
    if len(aligned) < len(branches) - 1:
        scope.report(
            Doubt("SQL_NOT_UNDERSTOOD", "its SQL has a union of queries whose columns cannot be lined up")
        )
    columns = zip(first.fields, *(rows.fields for rows in aligned), strict=True)
    return Rows(tuple(_merged(column[0].name, column, scope) for column in columns), unlisted=first.unlisted)


def _by_name(branches: Sequence[Rows], scope: Scope) -> Rows:
    @cache
    def field(name: str) -> Field:
        scope.statement.spend(len(branches))
        # A branch that lists its columns gives NULL for one that it lacks.
        found = [f for rows in branches for f in (rows.listed(name) if rows.whole else rows.candidates(name))]
        return _merged(name, found, scope)

    names: dict[str, str] = {}
    for rows in branches:
        names |= {one.name.lower(): one.name for one in rows.fields if one.name.lower() not in names}
    unknown = [source.label for rows in branches for source in rows.unlisted if source.expected]
    unlisted = (Unlisted(unknown[0], field),) if unknown else branches[0].unlisted
    return Rows(tuple(map(field, names.values())), unlisted=unlisted)


def _narrowed(rows: Rows, left: Rows, right: Rows, step: exp.SetOperation, scope: Scope) -> Rows:
    """BigQuery can keep only the shared columns, the left ones, or those that it lists."""
    if listed := step.args.get("on"):
        scope.statement.visit(*listed)
        found = (scope.only(rows.candidates(one.name), one.name, one.name) for one in listed)
        return Rows(tuple(filter(None, found)))
    sides = [left] if step.side == "LEFT" else [left, right] if step.kind == "INNER" else []
    fields = (f for f in rows.fields if all(side.listed(f.name) or not side.whole for side in sides))
    return Rows(tuple(fields), unlisted=rows.unlisted)


def _merged(name: str, fields: Sequence[Field], scope: Scope) -> Field:
    scope.statement.spend(
        sum(1 + len(field.origins) + len((field.members or Rows()).fields) for field in fields)
    )
    return merged(name, fields)
