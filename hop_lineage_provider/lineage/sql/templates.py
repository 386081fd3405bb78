"""A business table's dbt-style SQL, rendered with the project's variables and macro libraries."""

import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from hop_lineage_provider.core.redaction import is_secret_name, masked_sql, masked_text, template_secrets
from hop_lineage_provider.hop.project.metadata import MacroLibrary
from hop_lineage_provider.hop.variables import is_encoded
from hop_lineage_provider.lineage.sql.template_engine import MAX_LENGTH, Rendering, renderings

_MACRO_NAME = re.compile(r"\{%[-+]?\s*macro\s+(\w+)")
_MAX_PLAIN_LENGTH = 50_000
#: A tag without a loop, operator, filter, method or macro, whose cost is therefore bounded by its length.
_PLAIN_TAG = re.compile(
    r"""\{[{%][-+]?(?:[\s(),=\[\]\d]|'[^'\\{]*'|"[^"\\{]*"|\w++(?=\s*=[^=])"""
    r"|(?:ref|source|this|var|config|is_incremental|if|elif|else|endif|not|and|or|[Tt]rue|[Ff]alse)\b"
    r")*+[-+]?[%}]\}"
)
_BUILT_IN = frozenset({"var", "config", "is_incremental"})


class TemplateRenderer:
    """One for each set of macro libraries."""

    def __init__(self, libraries: Iterable[MacroLibrary], hop_variable: Callable[[str], str | None]) -> None:
        self._hop_variable = hop_variable
        #: Whether a template was stopped from outside, as for taking too long.
        self.interrupted = False
        self._variables: dict[str, str] = {}
        self._macros: dict[str, str] = {}
        self._secrets: set[str] = set()
        for library in libraries:
            for entry in library.variables:
                self._variables.setdefault(entry.name, entry.value)
                if is_secret_name(entry.name) or is_encoded(entry.value):
                    self._secrets.add(entry.value.strip("'"))
            for macro in library.macros:
                source = macro.jinja_source
                if not _MACRO_NAME.search(source):
                    source = f"{{% macro {macro.name}() %}}{source}{{% endmacro %}}"
                self._macros.update(dict.fromkeys(_MACRO_NAME.findall(source), source))
                self._secrets.update(template_secrets(source))
        self._lower_case = {name.lower(): value for name, value in reversed(self._variables.items())}

    def render(
        self, source: str, calls: Mapping[str, Callable[..., Any]], dialect: str | None = None
    ) -> list[Rendering]:
        """The full load's SQL, then that of the other branches. `calls` answers for the table itself."""
        if not any(mark in source for mark in ("{{", "{%", "{#")):
            return [Rendering("full", source)]
        if len(source) > MAX_LENGTH:
            return [Rendering("full", problem=f"it is longer than {MAX_LENGTH:,} characters")]
        answers: dict[str, Callable[..., Any]] = {**calls, "var": self._variable, "macro": self._macros.get}
        found: list[Rendering] = []
        try:
            for rendering in self._engine(source)(
                source, list(self._macros), lambda call, *names: answers[call](*names)
            ):
                found.append(rendering)
        except Exception as error:  # The worker was ended, or a call of the template's was refused.
            self.interrupted = True
            found.append(Rendering("variable" if found else "full", problem=str(error)))
        # Only here is it known which values came from a secret's name.
        secrets = self._secrets | template_secrets(source)
        return [
            Rendering(kind, masked_sql(sql, dialect, secrets), problem and masked_text(problem, secrets))
            for kind, sql, problem in found
        ]

    def _engine(self, source: str) -> Callable[..., Iterable[Rendering]]:
        if len(source) <= _MAX_PLAIN_LENGTH and _BUILT_IN.isdisjoint(self._macros):
            rest = _PLAIN_TAG.sub("", source)
            if "{{" not in rest and "{%" not in rest:
                return renderings
        from hop_lineage_provider.lineage.sql.template_worker import renderings_in_worker

        return renderings_in_worker

    def _variable(self, name: str) -> str | None:
        values = (self._hop_variable(name), self._variables.get(name), self._lower_case.get(name.lower()))
        return next((value for value in values if value is not None), None)
