"""Finds the names in a formula or a script, without running or parsing it."""

import re
from typing import NamedTuple

_NUMBER = r"(?P<number>\d[\w.]*)"
_WORD = r"(?P<word>(?:[^\W\d]|\$)[\w$]*)"
_REST = r"(?P<space>\s+)|(?P<mark>.)"
# A string that is not closed ends with its line, so that a quote in a regular expression hides no more.
_QUOTED = r"""(?P<text>"{3}.*?(?:"{3}|\Z)|'{3}.*?(?:'{3}|\Z)|"(?:\\.|[^"\\\n])*"?|'(?:\\.|[^'\\\n])*'?)"""


def _language(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join((*patterns, _NUMBER, _WORD, _REST)), re.DOTALL)


FORMULA = _language(r"(?P<field>\[[^\[\]]*\])", r"""(?P<text>"[^"]*"?|'[^']*'?)""")
#: Also JavaScript, Groovy and Drools.
JAVA = _language(
    r"(?P<comment>//[^\n]*|/\*.*?(?:\*/|\Z))",
    # A template string, or a regular expression where a value is due.
    r"(?P<template>`[^`]*`?|(?<=[(,=])[ ]*/(?![/*])(?:\\.|[^/\\\n])+/\w*)",
    _QUOTED,
)
PYTHON = _language(r"(?P<comment>#[^\n]*)", _QUOTED)

_RESERVED = frozenset(
    """and as boolean break byte case catch char class const continue def default do double elif else except
    false final finally float for from function if import in instanceof int is lambda let long new not null
    of or pass return short switch this throw true try typeof undefined var void while None True False
    NaN Infinity String Integer Long Double Boolean Date Math Number Object Array JSON BigDecimal
    Const Utils StringUtils Objects LocalDate UUID
    System Packages java org row rowMeta rowNumber previousRow transform _transform_ pipeline_Status
    pipeline_status SKIP_PIPELINE CONTINUE_PIPELINE ABORT_PIPELINE ERROR_PIPELINE""".split()  # noqa: SIM905
)
_DECLARES = frozenset({"var", "let", "const", "def", "import", "function", "for", "catch"})


class Token(NamedTuple):
    #: `field`, `text`, `number`, `word` or `mark`.
    kind: str
    text: str
    spaced: bool = False


def tokens(code: str, language: re.Pattern[str]) -> list[Token]:
    found, spaced = [], False
    for match in language.finditer(code):
        if not (blank := match.lastgroup in ("space", "comment")):
            kind = "text" if match.lastgroup == "template" else match.lastgroup or ""
            found.append(Token(kind, match[0], spaced))
        spaced = blank
    return found


def readable(code: list[Token]) -> str:
    """The code without its comments, and with `…` for each literal, since those may be data or secrets."""
    return "".join(
        " " * one.spaced + ("…" if one.kind in ("text", "number") else one.text) for one in code
    ).strip()


def variables(code: list[Token]) -> dict[int, str]:
    """By position, the words that are neither members nor called."""
    texts = ["", *(one.text for one in code), ""]
    return {
        at: one.text
        for at, one in enumerate(code)
        if one.kind == "word" and texts[at] != "." and texts[at + 2] != "("
    }


def undeclared(code: list[Token]) -> set[str]:
    """The variables that the code uses before it sets them, so that they probably are fields."""
    texts = ["", *(one.text for one in code), "", ""]
    own: set[str] = set()
    used: set[str] = set()
    parameters = False
    words = variables(code)
    for at, one in enumerate(code):
        parameters = one.text in ("function", "catch") or (parameters and one.text != ")")
        if at in words and one.text not in _RESERVED and one.text not in own:
            assigned = texts[at + 2] == "=" and texts[at + 3] != "="
            (own if assigned or parameters or texts[at] in _DECLARES else used).add(one.text)
    return used


def conditions(code: list[Token]) -> set[int]:
    """The positions in the first argument of `IF(...)`, and before the `?` of `a ? b : c`."""
    spans = []
    # For each open bracket: where its current argument starts, and whether that is the condition of an IF.
    open_brackets = [(0, False)]
    for at, one in enumerate(code):
        start, deciding = open_brackets[-1]
        if one.text == "(":
            open_brackets.append((at, at > 0 and code[at - 1].text.lower() == "if"))
        elif one.text == ")" and len(open_brackets) > 1:
            open_brackets.pop()
        elif one.text in (",", ";", ":", "?"):
            if deciding or one.text == "?":
                spans.append((start, at))
            open_brackets[-1] = (at, False)
    inside: set[int] = set()
    reached = 0
    for start, end in sorted(spans):
        inside.update(range(max(start, reached), end))
        reached = max(reached, end)
    return inside
