"""Parses with sqlglot, and puts right the names that it loses or takes for something else.

It is built to translate SQL, so it may drop an argument, turn a column into a keyword or the reverse, and
strip the columns of whatever a method is called on.
"""

import re
from bisect import bisect
from collections.abc import Callable
from dataclasses import dataclass, field

from sqlglot import Dialect, exp
from sqlglot.tokenizer_core import Token, TokenType

from hop_lineage_provider.lineage.sql.dialects import HAS_NO_LAMBDAS, is_date_part
from hop_lineage_provider.lineage.sql.limits import (
    MAX_CHAINED_METHODS,
    MAX_NESTED_STRUCTS,
    UnreadableSqlError,
    check_width,
)
from hop_lineage_provider.lineage.sql.names import dotted_names, is_method_call, stands_for_a_value

# sqlglot rewrites these with copies of their arguments, which doubles the tree at each nesting.
_COPIES_ITS_ARGUMENTS = frozenset({"div0", "div0null", "zeroifnull", "nullifzero", "sort_array"})
_TAKES_A_LAMBDA = re.compile(r"(list_|array_)?(transform|apply|filter|reduce)|columns")
_NAMES = (TokenType.VAR, TokenType.IDENTIFIER)
_OPENING = (TokenType.L_PAREN, TokenType.L_BRACKET, TokenType.L_BRACE)
_CLOSING = (TokenType.R_PAREN, TokenType.R_BRACKET, TokenType.R_BRACE)
_BEFORE_A_VALUE = (TokenType.L_PAREN, TokenType.COMMA, TokenType.DISTINCT, TokenType.SELECT)
_BEFORE_A_PLAIN_JOIN = (*_NAMES, TokenType.R_PAREN, TokenType.INNER)
_NOT_AFTER_A_COLUMN = (*_NAMES, TokenType.L_PAREN, TokenType.STRING, TokenType.FARROW)
_AFTER_AN_ARGUMENT = (TokenType.R_PAREN, TokenType.COMMA)

Statements = list[exp.Expr | None]


@dataclass
class _Call:
    """A pair of brackets, and the word before it."""

    function: str
    #: Where the opening bracket, each comma and the closing bracket are in the text.
    marks: list[int]
    #: How many calls lead up to this one, as in `a.f().g()`.
    chained: int = 0
    #: For a PIVOT, how many combinations its lists of values have.
    combinations: int = 1
    #: By position, the arguments that are one bare word, and those that hold a name.
    words: dict[int, Token] = field(default_factory=dict)
    named: set[int] = field(default_factory=set)
    #: The plain JOINs that no ON or USING has followed yet, by their place among the tokens.
    open_joins: list[int] = field(default_factory=list)


def parse_repaired(
    tokens: list[Token], dialect: str | None, parse: Callable[[list[Token]], Statements]
) -> Statements:
    scan = _Scan(tokens, dialect)
    statements = parse(scan.tokens)
    if not (scan.arguments or scan.keywords or scan.has_rare_forms):
        return statements
    kept = sorted(_repair(statements, scan.keywords))
    if lost := [end for start, stop, end in scan.arguments if bisect(kept, start) == bisect(kept, stop)]:
        for end in lost:
            _leave_as_written(end)
        statements = parse(scan.tokens)
        _repair(statements, scan.keywords)
    return statements


def _leave_as_written(closing_bracket: Token) -> None:
    closing_bracket.comments.append(exp.SQLGLOT_ANONYMOUS)


def _before(token: Token, kind: TokenType, text: str) -> Token:
    return Token(kind, text, token.line, token.col, token.start, token.start)


class _Scan:
    """One pass over the tokens, for what the tree would not show."""

    def __init__(self, tokens: list[Token], dialect: str | None) -> None:
        self.tokens: list[Token] = []
        #: Where each date part starts in the text.
        self.keywords: set[int] = set()
        #: The bounds of each argument that must keep a name, and its call's closing bracket.
        self.arguments: list[tuple[int, int, Token]] = []
        #: Whether there may be a method call, a list comprehension or a name in a string.
        self.has_rare_forms = False
        self._dialect = dialect
        self._grammar = Dialect.get_or_raise(dialect).parser_class
        calls = [closed := _Call("", [0])]
        kinds = [*(token.token_type for token in tokens), None, None, None]
        for at, token in enumerate(tokens):
            kind, call = kinds[at], calls[-1]
            if kind in _OPENING:
                continues = kinds[at - 2] is TokenType.DOT and kinds[at - 3] in _CLOSING
                function = tokens[at - 1].text.lower() if kind is TokenType.L_PAREN else ""
                self.has_rare_forms |= function in ("", "identifier") or kinds[at - 2] is TokenType.DOT
                # sqlglot reads each of these twice, first as a type, and copies what it has read.
                if (
                    function == "struct"
                    and sum(one.function == "struct" for one in calls) >= MAX_NESTED_STRUCTS
                ):
                    raise UnreadableSqlError(f"it nests more than {MAX_NESTED_STRUCTS} structs")
                calls.append(_Call(function, [token.start], closed.chained + 1 if continues else 0))
            elif kind in _CLOSING and len(calls) > 1:
                self._close(closed := calls.pop(), token, calls[-1])
            elif kind is TokenType.COMMA:
                call.marks.append(token.start)
            elif kind is TokenType.JOIN and kinds[at - 1] in _BEFORE_A_PLAIN_JOIN:
                call.open_joins.append(len(self.tokens))
            elif kind in (TokenType.ON, TokenType.USING):
                call.open_joins.clear()
            elif kind is TokenType.SELECT:
                self._mark_cross_joins(call)
            elif kinds[at - 1] in _BEFORE_A_VALUE:
                self._value(token, kinds[at + 1 : at + 4], call)
            self.tokens.append(token)
        self._mark_cross_joins(calls[0])

    def _mark_cross_joins(self, call: _Call) -> None:
        """sqlglot would try each way of nesting them in search of an ON. One alone costs nothing."""
        for at in reversed(call.open_joins[1:]):
            join, inner = self.tokens[at], self.tokens[at - 1].token_type is TokenType.INNER
            if not (inner and self.tokens[at - 2].token_type is TokenType.NATURAL):
                self.tokens[at - inner : at] = [_before(join, TokenType.CROSS, "CROSS")]
        call.open_joins.clear()

    def _value(self, token: Token, following: list[TokenType | None], call: _Call) -> None:
        if following[0] is TokenType.ARROW and (
            self._dialect in HAS_NO_LAMBDAS
            or (self._dialect in ("duckdb", None) and not _TAKES_A_LAMBDA.fullmatch(call.function))
        ):
            # `f(doc -> 'a')` would be a lambda. A plus sign prevents that, and leaves no trace.
            self.tokens.append(_before(token, TokenType.PLUS, "+"))
        is_word = token.token_type is not TokenType.IDENTIFIER and token.text.isidentifier()
        if is_word and following[0] in _AFTER_AN_ARGUMENT and token.token_type is not TokenType.STRING:
            call.words[len(call.marks) - 1] = token
        if (
            token.token_type in _NAMES
            and following[0] not in _NOT_AFTER_A_COLUMN
            and following[::2] != [TokenType.DOT, TokenType.L_PAREN]
            and token.text.upper() not in self._grammar.NO_PAREN_FUNCTION_PARSERS
        ):
            call.named.add(len(call.marks) - 1)

    def _close(self, call: _Call, end: Token, outer: _Call) -> None:
        count, function = len(call.marks), call.function.upper()
        call.marks.append(end.start)
        self._mark_cross_joins(call)
        for position, word in call.words.items():
            if is_date_part(word.text.lower(), call.function, position, count, self._dialect):
                self.keywords.add(word.start)
                call.named.discard(position)
        if call.function in _COPIES_ITS_ARGUMENTS or (self._dialect, call.function) == ("bigquery", "week"):
            _leave_as_written(end)
        # Checking costs a walk over the tree, which the commonest calls do not need.
        may_lose = count > 1 and function != "COALESCE"
        if (
            may_lose
            and function in self._grammar.FUNCTIONS
            and function not in self._grammar.FUNCTION_PARSERS
        ):
            self.arguments += [(call.marks[at], call.marks[at + 1], end) for at in call.named]
        if call.named:
            outer.named.add(len(outer.marks) - 1)
        if call.chained > MAX_CHAINED_METHODS:
            raise UnreadableSqlError(f"it chains more than {MAX_CHAINED_METHODS} method calls")
        if (outer.function, call.function) == ("pivot", "in"):
            outer.combinations *= count
            check_width(outer.combinations)


def _repair(statements: Statements, keywords: set[int]) -> set[int]:
    """Returns where each name that the trees hold starts in the text."""
    starts = set()
    kinds = (exp.Identifier, exp.Dot, exp.Comprehension, exp.DynamicIdentifier)
    receivers = []
    for node in [node for statement in statements if statement for node in statement.find_all(*kinds)]:
        if isinstance(node, exp.Identifier):
            starts.add(start := node.meta.get("start", -1))
            if start in keywords:
                (node.parent if isinstance(node.parent, exp.Column) else node).replace(
                    exp.var(node.name.upper())
                )
        elif isinstance(node, exp.Comprehension):
            _bind_variables(node)
        elif isinstance(node, exp.DynamicIdentifier):
            if node.this.is_string and not isinstance(node.parent, exp.Table | exp.TableFromRows):
                node.replace(exp.to_column(node.this.name, dialect="snowflake"))
        elif is_method_call(node):
            receivers.append(node.this)
    for receiver in receivers:
        _restore_columns(receiver)
    return starts


def _restore_columns(receiver: exp.Expr) -> None:
    pending = [receiver]
    while pending:
        node = pending.pop()
        names = dotted_names(node)
        if is_method_call(node):
            # What this method is called on has a turn of its own.
            pending.append(node.expression)
        elif not names:
            pending += () if isinstance(node, exp.Column | exp.DataType) else node.iter_expressions()
        elif node is not receiver and stands_for_a_value(node):
            node.replace(column_of(names))


def column_of(names: list[exp.Expr]) -> exp.Expr:
    parts = [name.copy() for name in names]
    column: exp.Expr = exp.Column(**dict(zip(("this", "table", "db", "catalog"), parts[3::-1], strict=False)))
    for part in parts[4:]:
        column = exp.Dot(this=column, expression=part)
    return column


def _bind_variables(comprehension: exp.Comprehension) -> None:
    """In `[x + 1 FOR x IN list]`, x is no column."""
    bound = {comprehension.text(key).lower() for key in ("expression", "position")}
    for part in filter(None, (comprehension.this, comprehension.args.get("condition"))):
        for column in list(part.find_all(exp.Column)):
            if column.parts[0].name.lower() in bound:
                column.replace(exp.var(column.sql()))
