"""How much SQL is read. Work is counted, not timed, so that a query gets the same answer on any machine."""

MAX_SQL_LENGTH = 2_000_000
MAX_TOKENS = 300_000
MAX_CHAINED_METHODS = 100
MAX_NESTED_STRUCTS = 8
#: Parsing may build this many nodes, and a few more for each token. Backtracking counts.
SPARE_NODES = 10_000
NODES_PER_TOKEN = 2
MAX_COLUMNS = 10_000
#: A step is a node visited, or a column or a source handed on.
MAX_STEPS = 2_000_000
MAX_DESCRIPTION = 1_000


class UnreadableSqlError(Exception):
    """Becomes a warning on the table; it never leaves the package."""


def check_width(columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise UnreadableSqlError(f"a part of it has more than {MAX_COLUMNS:,} columns")


def clipped(text: str) -> str:
    return text if len(text) <= MAX_DESCRIPTION else text[: MAX_DESCRIPTION - 1] + "…"
