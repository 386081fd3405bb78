"""What is loaded, but reaches no output?"""

from collections.abc import Mapping
from dataclasses import dataclass, field

from hop_lineage_provider.api.marks import not_read, policy_of
from hop_lineage_provider.backends.protocol import Source
from hop_lineage_provider.core.lineage import Lineage
from hop_lineage_provider.core.names import NodeKey
from hop_lineage_provider.core.warning import LineageWarning
from hop_lineage_provider.graph.marks import follow_marks, no_match, stored_marks
from hop_lineage_provider.graph.patterns import tables_matching
from hop_lineage_provider.graph.semantic import SemanticLayer
from hop_lineage_provider.graph.unused import UnusedTable, outputs_of, untraced_jobs, unused_tables
from hop_lineage_provider.hop.policy import POLICY_FILE
from hop_lineage_provider.workspace.sources import fetch
from hop_lineage_provider.workspace.tags import by_table, tagged
from hop_lineage_provider.workspace.workspace import Workspace


@dataclass(frozen=True)
class Unused:
    #: Whole tables first.
    tables: tuple[UnusedTable, ...]
    #: The tables that count as outputs, each with the reason.
    outputs: Mapping[NodeKey, str]
    #: With any, the answer may be wrong or partial.
    warnings: tuple[LineageWarning, ...]
    lineage: Lineage = field(repr=False)


def find_unused(workspace: Workspace, *, source: str | Source | None = None) -> Unused:
    """Finds the tables and columns that reach no mart, report or other output.

    :param source: Default: the settings' source, else the models.
    """
    chosen, policy = workspace.source(source), policy_of(workspace)
    lineage = fetch(workspace, chosen, None).lineage
    marks = by_table(follow_marks(lineage, policy, stored_marks(lineage)))
    lineage = tagged(lineage, marks)
    declared = {pattern: tables_matching(lineage, pattern) for pattern in policy.outputs}
    outputs = outputs_of(lineage, [key for keys in declared.values() for key in keys])
    semantic = SemanticLayer(lineage, chosen.semantic_models() or workspace.semantic_models)
    everywhere = [*lineage.warnings, *not_read(workspace, chosen, lineage)]
    everywhere += (no_match(pattern, "outputs", "table") for pattern, keys in declared.items() if not keys)
    if not (outputs or semantic.readers):
        message = f"Nothing here is a mart or a report. Name the outputs in {POLICY_FILE}."
        everywhere.append(LineageWarning("NO_OUTPUTS", message))
    tables = [
        one._replace(doubts=tuple(dict.fromkeys((*one.doubts, *everywhere))))
        for one in unused_tables(semantic, outputs)
    ]
    warnings = (*everywhere, *(doubt for one in tables for doubt in one.doubts), *untraced_jobs(lineage))
    return Unused(tuple(tables), outputs, tuple(dict.fromkeys(warnings)), lineage)
