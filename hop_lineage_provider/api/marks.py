"""Where does personal data go, and may it be there?"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from hop_lineage_provider.backends.protocol import Source
from hop_lineage_provider.core.dataset import MarkSource
from hop_lineage_provider.core.errors import InputError
from hop_lineage_provider.core.lineage import Lineage
from hop_lineage_provider.core.warning import LineageWarning
from hop_lineage_provider.core.wording import some_of
from hop_lineage_provider.graph.drift.changes import Change, ChangeType, Severity
from hop_lineage_provider.graph.marks import (
    MarkedColumn,
    MarkUse,
    doubts_about,
    follow_marks,
    forbidden,
    stored_marks,
    unmatched,
)
from hop_lineage_provider.graph.patterns import matches, table_name
from hop_lineage_provider.graph.pipelines import pipeline_files
from hop_lineage_provider.graph.semantic import SemanticItem, SemanticLayer
from hop_lineage_provider.hop.models.files import LOADED_SUFFIXES
from hop_lineage_provider.hop.policy import POLICY_FILE, Policy, read_policy
from hop_lineage_provider.workspace.sources import fetch
from hop_lineage_provider.workspace.workspace import Workspace


@dataclass(frozen=True)
class Marks:
    #: By mark, and then in the order of the data's way.
    columns: tuple[MarkUse, ...]
    #: With any, the answer may be partial.
    warnings: tuple[LineageWarning, ...]
    lineage: Lineage = field(repr=False)


def find_marks(
    workspace: Workspace, names: Sequence[str] = (), *, source: str | Source | None = None
) -> Marks:
    """Finds every column that a marked value flows into, and whether it is clear or masked there.

    :param names: Names or patterns of marks. Default: all.
    :param source: Default: the settings' source, else the models.
    """
    chosen, policy = workspace.source(source), policy_of(workspace)
    lineage = fetch(workspace, chosen, None).lineage
    marked = follow_marks(lineage, policy, stored_marks(lineage))
    warnings = list(unmatched(lineage, policy, marked))
    known = {name.lower(): name for name in (*policy.marks, *(one.mark for one in marked))}
    for name in (one for one in names if not matches(one, known)):
        raise InputError(
            "BAD_VALUE", f"There is no mark {name}. Marks: {', '.join(known.values()) or 'none'}."
        )
    wanted = {one for name in names or ["*"] for one in matches(name, known)}
    marked = [one for one in marked if one.mark.lower() in wanted]
    broken = [(rule.name, set(forbidden(lineage, rule, marked))) for rule in policy.rules]
    semantic = SemanticLayer(lineage, chosen.semantic_models() or workspace.semantic_models)
    columns = (
        MarkUse(one, tuple(name for name, found in broken if one in found), tuple(_showing(semantic, one)))
        for one in marked
    )
    warnings += (*doubts_about(lineage, marked), *semantic.doubts_about(one.dataset for one in marked))
    warnings += (*lineage.warnings, *not_read(workspace, chosen, lineage))
    return Marks(tuple(columns), tuple(dict.fromkeys(warnings)), lineage)


def _showing(semantic: SemanticLayer, marked: MarkedColumn) -> Iterator[SemanticItem]:
    found = [marked.ref]
    for column in found:
        found += (step.target for step in semantic.steps_from.get(column, ()) if step.flow.direct)
    return (semantic.items[item] for item in dict.fromkeys(found[1:]))


def policy_of(workspace: Workspace) -> Policy:
    return read_policy(workspace.project.home / POLICY_FILE) if workspace.has_project else Policy()


def not_read(workspace: Workspace, source: Source, lineage: Lineage) -> Iterator[LineageWarning]:
    """The project's models and pipelines that the lineage does not cover. They may read anything."""
    yield from source.unread_consumers()
    if source.is_export or not workspace.has_project or workspace.settings.models:
        return
    project, selection = workspace.project, workspace.models.select()
    read = {project.relative(file.path) for file in selection.files} | set(pipeline_files(lineage))
    read |= {project.relative(error.file) for error in selection.errors}
    files = (*map(project.relative, project.files(*LOADED_SUFFIXES)), *selection.pipelines.left_out)
    if left_out := [file for file in files if file not in read]:
        message = f"These are in no group, or are left out, and were not read: {some_of(left_out)}."
        yield LineageWarning("FILES_NOT_READ", message)


def broken_rules(
    policy: Policy, old: Lineage, new: Lineage, everything: Lineage, changes: Iterable[Change]
) -> tuple[list[Change], list[LineageWarning]]:
    """A blocking change for each column that breaks one of today's rules, and did not in the baseline.

    :param everything: `new` with the other groups, in which a pattern may match too.
    :param changes: The other changes. A renamed table or column is still the same one.
    """
    before, today = stored_marks(old), stored_marks(new)
    # Taking a masking pattern away must not take the mark away with it.
    lost = [(table, mark) for table, mark in before if mark.source is MarkSource.MASKING_PATTERN]
    marked = follow_marks(new, policy, [*today, *lost])
    # Nor does a column become a new violation by being marked, here or in another group.
    known = {mark.name for _, mark in before}
    added = (
        (table, mark)
        for table, mark in today
        if mark.source is MarkSource.MASKING_PATTERN or not (mark.name in known or table in new.producers)
    )
    earlier = follow_marks(old, policy, [*before, *added]) if policy.rules else []
    old_names = {
        (one.table, one.new if one.type is ChangeType.FIELD_RENAMED else None): one.old
        for one in changes
        if one.type in (ChangeType.TABLE_RENAMED, ChangeType.FIELD_RENAMED) and one.old
    }

    def identity(one: MarkedColumn, table: str, column: str) -> tuple[object, ...]:
        return one.mark, one.layer, one.clear, table.lower(), column.lower()

    found: dict[tuple[object, ...], Change] = {}
    for rule in policy.rules:
        had = {
            identity(one, table_name(old, one.dataset), one.column) for one in forbidden(old, rule, earlier)
        }
        # Masking a value that was clear is no new violation.
        had |= {(mark, layer, False, *place) for mark, layer, _, *place in had}
        for one in forbidden(new, rule, marked):
            table = table_name(new, one.dataset)
            was = old_names.get((table, None), table), old_names.get((table, one.column), one.column)
            if had.isdisjoint((identity(one, *was), identity(one, table, one.column))):
                found.setdefault((rule.name, one.ref), _change(new, rule.name, one))
    doubts = doubts_about(new, marked) if policy.rules else ()
    return list(found.values()), [*unmatched(everything, policy, marked), *doubts]


def _change(lineage: Lineage, rule: str, one: MarkedColumn) -> Change:
    path = " > ".join(f"{table_name(lineage, table)}.{column}" for table, column in one.path)
    message = f"holds {'clear' if one.clear else 'masked'} {one.mark}, against the rule '{rule}': {path}"
    table, identity = table_name(lineage, one.dataset), lineage.identity_of(one.dataset)
    model = identity.model_name if identity else None
    return Change(
        ChangeType.RULE_BROKEN, Severity.BLOCKING, table, message, one.column, new=path, model=model
    )
