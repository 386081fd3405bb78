"""Parses with sqlglot, and puts right the names that it loses or takes for something else.

It is built to translate SQL, so it may drop an argument, turn a column into a keyword or the reverse, and
strip the columns of whatever a method is called on.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass, field

from sqlglot import Dialect, exp
from sqlglot.tokens import Token, TokenType

from hop_lineage_provider.lineage.sql.dialects import HAS_NO_LAMBDAS, is_date_part
from hop_lineage_provider.lineage.sql.limits import MAX_CHAINED_METHODS, UnreadableSqlError
from hop_lineage_provider.lineage.sql.names import dotted_names, is_method_call, stands_for_a_value

# sqlglot rewrites these with copies of their arguments, which doubles the tree at each nesting.
_COPIES_ITS_ARGUMENTS = frozenset({"div0", "div0null", "zeroifnull", "nullifzero", "sort_array"})
_TAKES_A_LAMBDA = re.compile(r"(list_|array_)?(transform|apply|filter|reduce)|columns")
_NAMES = (TokenType.VAR, TokenType.IDENTIFIER)
_OPENING = (TokenType.L_PAREN, TokenType.L_BRACKET, TokenType.L_BRACE)
_CLOSING = (TokenType.R_PAREN, TokenType.R_BRACKET, TokenType.R_BRACE)
_BEFORE_AN_ARGUMENT = (TokenType.L_PAREN, TokenType.COMMA, TokenType.DISTINCT)
_AFTER_AN_ARGUMENT = (TokenType.R_PAREN, TokenType.COMMA)

Statements = list[exp.Expr | None]


@dataclass
class _Call:
    """A pair of brackets, and the word before it."""

    function: str
    #: How many calls lead up to this one, as in `a.f().g()`.
    chained: int = 0
    count: int = 1
    #: The arguments that are just a name: each one's position, its last token, and whether it is a bare word.
    names: list[tuple[int, Token, bool]] = field(default_factory=list)


def parse_repaired(
    tokens: list[Token], dialect: str | None, parse: Callable[[list[Token]], Statements]
) -> Statements:
    tokens, calls = _scan(tokens, dialect)
    known = Dialect.get_or_raise(dialect).parser_class
    keywords: set[int] = set()
    #: The closing bracket of the call that each name is an argument of, by where the name starts.
    arguments: dict[int, Token] = {}
    for call, end in calls:
        if call.function in _COPIES_ITS_ARGUMENTS:
            _leave_as_written(end)
        for position, name, bare in call.names:
            if bare and is_date_part(name.text.lower(), call.function, position, call.count, dialect):
                keywords.add(name.start)
            elif call.function.upper() in known.FUNCTIONS and not (
                name.text.upper() in known.NO_PAREN_FUNCTION_PARSERS
                or call.function.upper() in known.FUNCTION_PARSERS
            ):
                arguments[name.start] = end
    statements = parse(tokens)
    kept = _repair(statements, keywords)
    if lost := [end for start, end in arguments.items() if start not in kept]:
        for end in lost:
            _leave_as_written(end)
        statements = parse(tokens)
        _repair(statements, keywords)
    return statements


def _leave_as_written(closing_bracket: Token) -> None:
    closing_bracket.comments.append(exp.SQLGLOT_ANONYMOUS)


def _scan(tokens: list[Token], dialect: str | None) -> tuple[list[Token], list[tuple[_Call, Token]]]:
    """The tokens to parse, and each call with its closing bracket."""
    result: list[Token] = []
    closed: list[tuple[_Call, Token]] = []
    calls = [_Call("")]
    kinds = [*(token.token_type for token in tokens), None, None, None]
    for at, token in enumerate(tokens):
        kind, call = kinds[at], calls[-1]
        if kind in _OPENING:
            continues = closed and kinds[at - 2] is TokenType.DOT and kinds[at - 3] in _CLOSING
            function = tokens[at - 1].text.lower() if kind is TokenType.L_PAREN else ""
            calls.append(_Call(function, closed[-1][0].chained + 1 if continues else 0))
            if calls[-1].chained > MAX_CHAINED_METHODS:
                raise UnreadableSqlError(f"it chains more than {MAX_CHAINED_METHODS} method calls")
        elif kind in _CLOSING and len(calls) > 1:
            closed.append((calls.pop(), token))
        elif kind is TokenType.COMMA:
            call.count += 1
        elif kinds[at + 1] is TokenType.ARROW and kinds[at - 1] in _BEFORE_AN_ARGUMENT:
            if dialect in HAS_NO_LAMBDAS or (
                dialect in ("duckdb", None) and not _TAKES_A_LAMBDA.fullmatch(call.function)
            ):
                # `f(doc -> 'a')` would be a lambda. A plus sign prevents that, and leaves no trace.
                result.append(Token(TokenType.PLUS, "+", token.line, token.col, token.start, token.start))
        elif kinds[at + 1] in _AFTER_AN_ARGUMENT:
            alone = kinds[at - 1] in _BEFORE_AN_ARGUMENT
            if kind in _NAMES and (alone or kinds[at - 1] is TokenType.DOT):
                call.names.append((call.count - 1, token, alone and kind is TokenType.VAR))
        result.append(token)
    return result, closed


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
