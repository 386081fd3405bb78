"""Renders a dbt-style template in Jinja's sandbox, once for each branch of its conditions.

Run as a program, it is the worker process of `template_worker.py`, so it imports nothing else of ours.
"""

import json
import signal
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import cache, lru_cache, partial
from types import SimpleNamespace
from typing import Any, Literal, NamedTuple

from jinja2 import (
    StrictUndefined,
    Template,
    TemplateError,
    TemplateSyntaxError,
    Undefined,
    nodes,
    pass_context,
)
from jinja2.runtime import Context
from jinja2.sandbox import SandboxedEnvironment

MAX_LENGTH = 2_000_000
MAX_MEGABYTES = 256
MAX_BRANCHES = 64
TOO_MUCH_MEMORY = f"its Jinja cannot be rendered: it needs more than {MAX_MEGABYTES} MB"

_MAX_NAME = 1_000
#: A condition on these alone takes every branch that it ever can without being forced.
_NEVER_FORCED = frozenset({"loop", "execute", "is_incremental"})

#: Answers `ref`, `source`, `this`, `var`, `quote` and `macro` for the table being rendered.
Ask = Callable[..., Any]


class Rendering(NamedTuple):
    #: `full` is the SQL of a full load. The last two take a branch that the template does not take by itself:
    #: one that a variable may select, or one that only an edit can.
    kind: Literal["full", "incremental", "variable", "constant"]
    sql: str = ""
    problem: str | None = None


class _Condition(NamedTuple):
    #: Equal for equal tests, which are forced together.
    test: str
    place: str
    on_variable: bool


class _Compiled(NamedTuple):
    template: Template
    #: It assigns a variable's value or hands it to a macro, so any of its conditions may depend on one.
    passes_variables: bool


class _RaisedError(TemplateError):
    """The template's own refusal, by `exceptions.raise_compiler_error`."""


class _MacroReturn(Exception):  # noqa: N818 - dbt's `return()`, not an error
    pass


class _TableName(str):
    """A table's name as SQL, with the parts that dbt's templates ask for."""

    identifier: str
    name: str
    schema: str


def renderings(source: str, macros: list[str], ask: Ask) -> Iterator[Rendering]:
    """The full load's SQL first, then each other SQL that the template's conditions can give."""
    ask = cache(ask)
    runs = [_Run(source, macros, ask, incremental=False, forced={})]
    yield (first := runs[0].render("full"))
    if first.problem:
        return
    seen, taken, room = {first}, set(runs[0].taken), MAX_LENGTH
    for count, (run, kind) in enumerate(_other_runs(runs, taken)):
        if count == MAX_BRANCHES or room < 0:
            limit = f"{MAX_BRANCHES} branches" if room >= 0 else f"{MAX_LENGTH:,} characters in its branches"
            yield Rendering("variable", problem=f"its Jinja has more than {limit}")
            return
        rendering = run.render(kind)
        runs.append(run)
        taken.update(run.taken)
        if rendering.sql != first.sql and rendering not in seen and not run.refused:
            seen.add(rendering)
            room -= len(rendering.sql)
            yield rendering


def _other_runs(runs: list["_Run"], taken: set[tuple[_Condition, bool]]) -> Iterator[tuple["_Run", Any]]:
    """The caller adds each run to `runs` and its branches to `taken`, which may reveal nested conditions."""
    if runs[0].asked_if_incremental:
        yield runs[0].again(incremental=True), "incremental"
    for run in runs:
        for condition, outcome in run.taken:
            if (condition, not outcome) not in taken:
                taken.add((condition, not outcome))
                other = run.again(run.incremental, {condition.test: not outcome})
                other.possible = run.possible and (condition.on_variable or run.passes_variables)
                kind = "variable" if other.possible else "constant"
                yield other, kind
                if other.asked_if_incremental and not run.asked_if_incremental:
                    yield other.again(incremental=True), kind


class _Run:
    """One rendering, in which the tests in `forced` have the given outcomes."""

    def __init__(
        self, source: str, macros: list[str], ask: Ask, incremental: bool, forced: dict[str, bool]
    ) -> None:
        self._source, self._macros, self._ask, self._forced = source, macros, ask, forced
        self.incremental = incremental
        self.taken: dict[tuple[_Condition, bool], None] = {}
        self.asked_if_incremental = self.passes_variables = self.refused = False
        #: Some values of the variables lead here.
        self.possible = True
        self._modules: dict[str, Any] = {}
        self._names = {
            "var": self._var,
            "config": lambda *_, **__: "",
            "is_incremental": self._is_incremental,
            "execute": True,
            "return": _return,
            "adapter": SimpleNamespace(quote=lambda name: ask("quote", _short(name))),
            "exceptions": SimpleNamespace(raise_compiler_error=_raise, warn=lambda *_: ""),
            **{name: partial(self._call_macro, name) for name in macros},
            "ref": lambda *names, **_version: self._table("ref", *names),
            "source": lambda source_name, table_name: self._table("source", source_name, table_name),
            "this": self._table("this"),
            "_branch": self._branch,
            "_forced": bool(forced),
        }

    def again(self, incremental: bool, forced: dict[str, bool] | None = None) -> "_Run":
        run = _Run(self._source, self._macros, self._ask, incremental, self._forced | (forced or {}))
        run.possible = self.possible
        return run

    def render(self, kind: Any) -> Rendering:
        try:
            return Rendering(kind, _joined(self._template(self._source).generate(self._names)).strip())
        except TemplateSyntaxError as error:
            problem = f"its Jinja has an error at line {error.lineno}: {error.message}"
        except MemoryError:
            problem = TOO_MUCH_MEMORY
        except Exception as error:  # A template can raise whatever Python can.
            self.refused = isinstance(error, _RaisedError)
            problem = f"its Jinja cannot be rendered: {str(error) or type(error).__name__}"
        return Rendering(kind, problem=problem[:_MAX_NAME])

    def _template(self, source: str) -> Template:
        compiled = _compile(source)
        self.passes_variables |= compiled.passes_variables
        return compiled.template

    def _branch(self, value: object, test: str, place: str, on_variable: bool) -> bool:
        outcome = self._forced[test] if test in self._forced else bool(value)
        self.taken[_Condition(test, place, on_variable), outcome] = None
        return outcome

    def _is_incremental(self) -> bool:
        self.asked_if_incremental = True
        return self.incremental

    def _table(self, call: str, *names: object) -> _TableName:
        sql, name, schema = self._ask(call, *map(_short, names))
        table = _TableName(sql)
        table.identifier, table.name, table.schema = name, name, schema
        return table

    def _var(self, name: str, *default: Any, **named: Any) -> Any:
        if (value := self._ask("var", _short(name))) is not None:
            return value
        for value in (*default, *named.values()):
            return value
        if self._forced:
            return None
        raise TemplateError(f"var({name!r}) has no value and no default")

    def _call_macro(self, name: str, /, *args: Any, **kwargs: Any) -> Any:
        if name not in self._modules:
            self._modules[name] = self._template(self._ask("macro", name)).make_module(self._names)
        try:
            return getattr(self._modules[name], name)(*args, **kwargs)
        except _MacroReturn as returned:
            return returned.args[0]


def _joined(pieces: Iterable[str]) -> str:
    kept, length = [], 0
    for piece in pieces:
        kept.append(piece)
        if (length := length + len(piece)) > MAX_LENGTH:
            raise TemplateError(f"it builds a text of more than {MAX_LENGTH:,} characters")
    return "".join(kept)


@pass_context
def _printed(context: Context, value: object) -> object:
    """A forced branch often prints the very value whose absence kept it out. Any constant will do for it."""
    return 0 if (value is None or isinstance(value, Undefined)) and context.get("_forced") else value


class _Sandbox(SandboxedEnvironment):
    concat = staticmethod(_joined)


_SANDBOX = _Sandbox(
    undefined=StrictUndefined,
    extensions=["jinja2.ext.do", "jinja2.ext.loopcontrols"],
    finalize=_printed,
    optimized=False,
)


@lru_cache(maxsize=256)
def _compile(source: str) -> _Compiled:
    tree = _SANDBOX.parse(source)
    holders = list(tree.find_all((nodes.If, nodes.CondExpr, nodes.For, nodes.Assign, nodes.Call)))
    passes_variables = False
    for number, node in enumerate(holders):
        if isinstance(node, nodes.Assign | nodes.Call | nodes.For):
            passed = node.iter if isinstance(node, nodes.For) else node
            passes_variables |= _names_in(passed).count("var") > _is_call_of_var(node)
        if test := getattr(node, "test", None):
            node.test = _watched(test, f"{hash(source)}:{number}")  # type: ignore[attr-defined]
    return _Compiled(_SANDBOX.from_string(tree.set_environment(_SANDBOX)), passes_variables)  # type: ignore[arg-type]


def _watched(test: Any, place: str) -> Any:
    """The test, with each operand of its `and`, `or` and `not` passed through `_branch`."""
    if isinstance(test, nodes.Not):
        test.node = _watched(test.node, place)
    elif isinstance(test, nodes.And | nodes.Or):
        test.left, test.right = _watched(test.left, place), _watched(test.right, place)
    elif isinstance(test, nodes.Compare) and [operand.op for operand in test.ops] == ["ne"]:
        test.ops[0].op = "eq"
        return nodes.Not(_watched(test, place)).set_lineno(test.lineno)
    elif names := set(_names_in(test)) - _NEVER_FORCED:
        about = map(nodes.Const, (repr(test), place, "var" in names))
        call = nodes.Call(nodes.Name("_branch", "load"), [test, *about], [], None, None)
        return call.set_lineno(test.lineno)
    return test


def _names_in(node: nodes.Node) -> list[str]:
    return [one.name for one in (node, *node.find_all(nodes.Name)) if isinstance(one, nodes.Name)]


def _is_call_of_var(node: nodes.Node) -> bool:
    return isinstance(node, nodes.Call) and getattr(node.node, "name", None) == "var"


def _short(name: object) -> str:
    """Names leave the worker, and so its limit on memory."""
    if len(text := str(name)) > _MAX_NAME:
        raise TemplateError(f"it builds a name of more than {_MAX_NAME:,} characters")
    return text


def _return(value: Any) -> None:
    raise _MacroReturn(value)


def _raise(message: object = "", *_: object) -> None:
    raise _RaisedError(str(message))


def _serve() -> None:
    """Speaks lines of JSON with the parent, until that closes the pipe."""

    def send(*message: object) -> None:
        print(json.dumps(message), flush=True)

    def ask(*question: str) -> Any:
        send("ask", *question)
        return json.loads(sys.stdin.readline())

    # macOS refuses this limit and Windows has none. There the parent's watch on memory is the only one.
    with suppress(ImportError, ValueError, OSError):
        import resource

        resource.setrlimit(resource.RLIMIT_AS, (MAX_MEGABYTES * 2**20,) * 2)
    send("ready")
    for line in sys.stdin:
        source, macros, seconds = json.loads(line)
        if hasattr(signal, "alarm"):
            # Ends this process even if the parent is killed while it is busy.
            signal.signal(signal.SIGALRM, signal.SIG_DFL)
            signal.alarm(int(seconds) + 5)
        for rendering in renderings(source, macros, ask):
            send("rendering", *rendering)
        send("done")


if __name__ == "__main__":
    _serve()
