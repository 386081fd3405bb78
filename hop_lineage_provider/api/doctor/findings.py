"""One line of the doctor's report, and the fix for each thing that can be wrong."""

from typing import Literal, NamedTuple

from hop_lineage_provider.core.errors import HopLineageError
from hop_lineage_provider.core.warning import LineageWarning

_FIXES = {
    "AMBIGUOUS_COLUMN": "Write the table's alias before the column in that SQL.",
    "BACKEND_UNREACHABLE": "Start the server, or correct its address. Views can use --from models meanwhile.",
    "CONFIGURATION_NOT_FOUND": "Add that configuration, or name the parent project that holds it.",
    "DUPLICATE_COLUMN": "Give one of the two columns another name.",
    "DUPLICATE_JOB": "Rename one of the two models or tables.",
    "DUPLICATE_TABLE": "Rename one of the tables, or keep the two models in different groups.",
    "MISSING_CATALOG_RECORD": "Publish the feed to the catalog in Hop, or correct its name in the model.",
    "MODEL_NOT_FOUND": "Correct the path in the model.",
    "NAME_CLASH": "Leave the dataset namespace unset, or rename one of the two.",
    "NO_CATALOG": "Deploy the catalog's folder with the project, or give the project key that it uses.",
    "NO_MODELS": "Check the project's folder, and the group's list of models.",
    "NO_SOURCE": "Give the table a source in Hop.",
    "OPAQUE_FUNCTION": "Read the tables in the SQL itself, if their lineage matters.",
    "OPAQUE_PIPELINE": "Feed the table by SQL or from a catalog record, if its lineage matters.",
    "OPS_NO_RUNS": "Check the OPS schema, and that Hop's execution metrics profile writes database rows.",
    "OPS_UNAVAILABLE": "Check the OPS connection and its variables, or give --ops-url.",
    "PARENT_NOT_FOUND": "Give --parent or --hop-config.",
    "SEED_IN_OTHER_NAMESPACE": "Export with the namespace that the view's backend is set up with.",
    "SEED_NOT_FOUND": "Point the view at one of the near matches, or export if only the backend lacks it.",
    "SOURCE_NOT_FOUND": "Publish the feed again from its source model in Hop.",
    "SQL_NOT_PARSED": "Run the SQL in its database, and check that the connection has the right type.",
    "SQL_NOT_UNDERSTOOD": "Spell the columns out in that SQL.",
    "UNKNOWN_COLUMN": "Correct the column's name, or refresh the feed's fields in the catalog.",
    "UNKNOWN_COLUMNS": "Spell the columns out, or add a catalog record for what the table reads.",
    "UNKNOWN_TABLE": "Correct the name, or add a catalog record for that table.",
    "UNRESOLVED_VARIABLE": "Give the environment file that sets it (--env), or --var NAME=VALUE.",
    "VARIABLE_OVERRIDDEN": "Remove it from project-config.json, or give it with --var.",
}
_USUAL_FIX = "Mend what the message names; the manual's troubleshooting page has more on this code."

Status = Literal["ok", "warning", "problem"]


class Finding(NamedTuple):
    section: str
    message: str
    status: Status = "ok"
    code: str | None = None
    fix: str | None = None

    @classmethod
    def of(cls, section: str, trouble: HopLineageError | LineageWarning, about: str = "") -> "Finding":
        status: Status = "warning" if isinstance(trouble, LineageWarning) else "problem"
        message = f"{about}: {trouble.message}" if about else trouble.message
        return cls(section, message, status, trouble.code, _FIXES.get(trouble.code, _USUAL_FIX))
