"""Renders a business table's dbt-style SQL in Jinja's sandbox, within bounds on time and size."""

import re
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sized
from functools import partial, wraps
from typing import Any

from jinja2 import StrictUndefined, TemplateError, TemplateSyntaxError, nodes
from jinja2.runtime import Context
from jinja2.sandbox import SandboxedEnvironment
from jinja2.visitor import NodeTransformer

from hop_lineage_provider.hop.metadata_objects import MacroLibrary
from hop_lineage_provider.lineage.sql.parsing import MAX_SQL_LENGTH, UnreadableSqlError

MAX_SECONDS = 5.0

_MACRO_NAME = re.compile(r"\{%[-+]?\s*macro\s+(\w+)")
_HUGE_WIDTH = re.compile(r"[%:][^%{}\s]{0,4}(\d{7,}|\*|\{)")
_PADDING = frozenset(
    {"center", "ljust", "rjust", "zfill", "indent", "expandtabs", "batch", "slice", "to_bytes"}
)
_MULTIPLYING = frozenset({"replace", "join", "translate"})


class _OutOfBoundsError(TemplateError):
    pass


class _MacroReturn(Exception):  # noqa: N818 - dbt's `return()`, not an error
    pass


class _Metering(NodeTransformer):
    """Loops and `~` are the two ways to spend time or memory without passing through the sandbox."""

    def visit_For(self, node: nodes.For) -> nodes.Node:  # noqa: N802 - Jinja's naming
        self.generic_visit(node)
        node.iter = nodes.Filter(node.iter, "_each", [], [], None, None, lineno=node.lineno)
        return node

    def visit_Concat(self, node: nodes.Concat) -> nodes.Node:  # noqa: N802
        self.generic_visit(node)
        return nodes.Filter(node, "_checked", [], [], None, None, lineno=node.lineno)


class _BoundedSandbox(SandboxedEnvironment):
    intercepted_binops = frozenset({"*", "**", "+", "%"})

    def __init__(self) -> None:
        # Unoptimised, so that nothing is evaluated while compiling, before the clock has started.
        super().__init__(
            undefined=StrictUndefined,
            extensions=["jinja2.ext.do", "jinja2.ext.loopcontrols"],
            optimized=False,
        )
        self.deadline = 0.0
        del self.globals["lipsum"]
        self.filters = {name: self._guarded(name, function) for name, function in self.filters.items()}
        self.filters.update(_each=self._each, _checked=self._checked)

    def load(self, source: str) -> Any:
        return self.from_string(_Metering().visit(self.parse(source)).set_environment(self))

    def call(self, context: Context, function: Any, /, *args: Any, **kwargs: Any) -> Any:
        # The sandbox wraps a string's `format`.
        owner = getattr(getattr(function, "__wrapped__", function), "__self__", None)
        self._check_arguments(getattr(function, "__name__", ""), (owner, *args, *kwargs.values()))
        result = super().call(context, function, *args, **kwargs)
        self._checked(owner)
        return self._checked(result)

    def call_binop(self, context: Context, operator: str, left: Any, right: Any) -> Any:
        if operator == "%":
            self._check_arguments("format", (left,))
        elif operator == "**" and isinstance(left, int) and isinstance(right, int):
            _refuse_above(left.bit_length() * right * 100)
        elif operator == "*" and isinstance(left, int) and isinstance(right, int):
            _refuse_above((left.bit_length() + right.bit_length()) * 100)
        elif operator == "*":
            _refuse_above(_extent(left) * _extent(right))
        return self._checked(super().call_binop(context, operator, left, right))

    def _guarded(self, name: str, function: Callable[..., Any]) -> Callable[..., Any]:
        @wraps(function)
        def guarded(*args: Any, **kwargs: Any) -> Any:
            self._check_arguments(name, (*args, *kwargs.values()))
            return self._checked(function(*args, **kwargs))

        return guarded

    def _check_arguments(self, name: str, arguments: tuple[Any, ...]) -> None:
        if name in _PADDING:
            _refuse_above(max((value for value in arguments if isinstance(value, int)), default=0))
        elif name in _MULTIPLYING:
            sizes = sorted(len(value) for value in arguments if isinstance(value, str | list | tuple | range))
            _refuse_above(sizes[-1] * sizes[-2] // 10 if len(sizes) > 1 else 0)
        elif name == "format" and any(
            isinstance(text, str) and _HUGE_WIDTH.search(text) for text in arguments
        ):
            _refuse_above(MAX_SQL_LENGTH + 1)

    def _each(self, items: Iterable[Any]) -> Iterator[Any]:
        return (self._checked(item) for item in items)

    def _checked(self, value: Any) -> Any:
        if time.monotonic() > self.deadline:
            raise _OutOfBoundsError(f"it takes longer than {MAX_SECONDS:g} s")
        _refuse_above(len(value) if isinstance(value, str | bytes | list | tuple | dict) else 0)
        return value


class TemplateRenderer:
    """One for each set of macro libraries. A macro is compiled when it is first called."""

    def __init__(self, libraries: Iterable[MacroLibrary], hop_variable: Callable[[str], str | None]) -> None:
        self._sandbox = _BoundedSandbox()
        self._hop_variable = hop_variable
        self._library_variables: dict[str, str] = {}
        self._compiled: dict[str, Any] = {}
        self._sandbox.globals.update(
            {
                "var": self._var,
                "config": lambda *_, **__: "",
                "is_incremental": lambda: False,
                "execute": True,
            }
        )
        self._sandbox.globals["return"] = _return
        for library in libraries:
            self._library_variables.update({entry.name: entry.value for entry in library.variables})
            for macro in library.macros:
                source = macro.jinja_source
                if not _MACRO_NAME.search(source):
                    source = f"{{% macro {macro.name}() %}}{source}{{% endmacro %}}"
                for name in _MACRO_NAME.findall(source):
                    self._sandbox.globals[name] = partial(self._call_macro, source, name)

    def render(self, source: str, names: Mapping[str, Any]) -> str:
        """`names` holds the table's own `ref`, `source` and `this`, which macros see too."""
        if not any(mark in source for mark in ("{{", "{%", "{#")):
            return source
        self._sandbox.globals.update(names)
        self._sandbox.deadline = time.monotonic() + MAX_SECONDS
        pieces, length = [], 0
        try:
            for piece in self._sandbox.load(source).generate():
                pieces.append(piece)
                length += len(piece)
                _refuse_above(length)
        except TemplateSyntaxError as error:
            raise UnreadableSqlError(
                f"its Jinja has an error at line {error.lineno}: {error.message}"
            ) from error
        except Exception as error:  # A template can raise whatever Python can.
            raise UnreadableSqlError(
                f"its Jinja cannot be rendered: {str(error) or type(error).__name__}"
            ) from error
        return "".join(pieces).strip()

    def _var(self, name: str, *default: Any, **named: Any) -> Any:
        for value in (self._hop_variable(name), self._library_variables.get(name)):
            if value is not None:
                return value
        for value in (*default, *named.values()):
            return value
        raise TemplateError(f"var({name!r}) has no value and no default")

    def _call_macro(self, source: str, name: str, /, *args: Any, **kwargs: Any) -> Any:
        if source not in self._compiled:
            self._compiled[source] = self._sandbox.load(source)
        try:
            return getattr(self._compiled[source].make_module(), name)(*args, **kwargs)
        except _MacroReturn as returned:
            return returned.args[0]


def _return(value: Any) -> None:
    raise _MacroReturn(value)


def _extent(value: Any) -> int:
    return len(value) if isinstance(value, Sized) else value if isinstance(value, int) else 0


def _refuse_above(size: int) -> None:
    if size > MAX_SQL_LENGTH:
        raise _OutOfBoundsError(f"it builds a value of more than {MAX_SQL_LENGTH:,} characters")
