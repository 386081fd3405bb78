"""Errors as the page takes them: a status, and `{"error": {"code", "message"}}`."""

from typing import Any

from hop_lineage_provider.core.errors import HopLineageError, InputError, SeedNotFoundError, ServiceError
from hop_lineage_provider.render.view_page import key_parameters


class ForbiddenError(InputError):
    def __init__(self, message: str) -> None:
        super().__init__("FORBIDDEN", message)


class NotFoundError(InputError):
    pass


def status_of(error: HopLineageError) -> int:
    if isinstance(error, ForbiddenError):
        return 403
    if isinstance(error, NotFoundError | SeedNotFoundError):
        return 404
    return 502 if isinstance(error, ServiceError) else 400


def problem_of(error: HopLineageError, *, may_explore: bool = False) -> dict[str, Any]:
    if not isinstance(error, SeedNotFoundError):
        return {"code": error.code, "message": error.message}
    # Near matches name tables beyond a Dag's own views.
    matches = error.near_matches if may_explore else ()
    return {
        "code": error.code,
        "message": SeedNotFoundError(error.sought, error.where, hint=error.hint).message,
        "advice": " ".join(getattr(error, "__notes__", ())) or None,
        "nearMatches": [
            {"name": key.name, "note": f"{key.kind} in {key.namespace}", "target": key_parameters(key)}
            for key in matches
        ],
    }
