"""Which parts of a query changed, whatever its layout."""

import re
from difflib import SequenceMatcher

_TOKEN = re.compile(r"""--[^\n]*|/\*.*?(?:\*/|$)|'[^']*'|"[^"]*"|\w+|\s+|.""", re.DOTALL)
_JOIN_WORDS = frozenset({"inner", "left", "right", "full", "outer", "cross", "natural", "join"})
_CLAUSES = _JOIN_WORDS | {"select", "from", "where", "group", "having", "order", "union", "and", "or", "when"}


def sql_diff(old: str, new: str) -> tuple[str, ...]:
    """The clauses and list items that went (`- `) and came (`+ `)."""
    before, after = _parts(old), _parts(new)
    matcher = SequenceMatcher(None, [key for key, _ in before], [key for key, _ in after])
    lines = []
    for operation, start, end, new_start, new_end in matcher.get_opcodes():
        if operation != "equal":
            lines += [f"- {text}" for _, text in before[start:end]]
            lines += [f"+ {text}" for _, text in after[new_start:new_end]]
    return tuple(lines)


def _parts(sql: str) -> list[tuple[str, str]]:
    """Each as it is compared, and as it is written. Only a list of a query, not of a call, is split."""
    parts: list[list[str]] = [[]]
    in_query, previous = [True], ""
    for token in _TOKEN.findall(sql):
        if token.isspace() or token.startswith(("--", "/*")):
            parts[-1] += [] if parts[-1][-1:] == [" "] else [" "]
            continue
        word = token.lower()
        if word == "(":
            in_query.append(False)
        elif word == ")" and len(in_query) > 1:
            in_query.pop()
        in_query[-1] |= word == "select"
        if in_query[-1] and (word == "," or (word in _CLAUSES and previous not in _JOIN_WORDS)):
            parts.append([])
        if not (in_query[-1] and word in ",;"):
            parts[-1].append(token)
        previous = word
    keys = ("".join(one if one[0] in "'\"" else one.lower().strip() for one in part) for part in parts)
    return [(key, "".join(part).strip()) for key, part in zip(keys, parts, strict=True) if key]
