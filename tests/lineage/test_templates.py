import pytest

from hop_lineage_provider.hop.metadata_objects import MacroLibrary
from hop_lineage_provider.lineage import templates
from hop_lineage_provider.lineage.sql.parsing import UnreadableSqlError

MACROS = (
    "{% macro cents(x) %}{{ twice(x) }} / 100{% endmacro %}",
    "{% macro twice(x) %}2 * {{ x }}{% endmacro %}",
    "{% macro names() %}{{ return(['a', 'b']) }}{% endmacro %}",
    "{% macro from_trips() %}FROM {{ ref('trips') }}{% endmacro %}",
    "{% macro broken( %}",
)


def render(source):
    library = {"name": "ours", "macro": [{"jinjaSource": macro} for macro in MACROS]}
    library["var"] = [{"name": "rate", "value": "1"}, {"name": "floor", "value": "2"}]
    renderer = templates.TemplateRenderer([MacroLibrary.from_json(library, "ours")], {"rate": "9"}.get)
    return renderer.render(source, {"ref": str.upper, "this": "me"})


@pytest.mark.parametrize(
    ("source", "sql"),
    [
        (
            "{{ config(materialized='view') }}SELECT {{ cents('p') }} {{ from_trips() }}",
            "SELECT 2 * p / 100 FROM TRIPS",
        ),
        (
            "{{ var('rate') }} {{ var('floor', 3) }} {{ var('other', 4) }} {{ var('other', default=5) }}",
            "9 2 4 5",
        ),
        ("{% for n in names() %}{{ n }}{{ ', ' if not loop.last }}{% endfor %}", "a, b"),
        ("{% if is_incremental() %}no{% elif execute %}{{ this }}{% endif %}{# note #}", "me"),
        ("{% set all = [] %}{% do all.append('x' ~ 1) %}{{ all | map('upper') | join(',') }}", "X1"),
    ],
)
def test_dbt_style_templates_render(source, sql):
    assert render(source) == sql


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("{{ var('other') }}", "no value and no default"),
        ("{{ run_query('x') }}", "run_query"),
        ("a\n{% if %}", "line 2"),
        ("{{ broken() }}", "error"),
        ("{{ ''.__class__.__mro__ }}", "unsafe"),
        ("{% include 'other.sql' %}", "no loader"),
        ("{% macro again() %}{{ again() }}{% endmacro %}{{ again() }}", "recursion"),
        ("{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}", "longer than"),
        ("{% for a in range(99999) %}{{ 'x' * 1000 }}{% endfor %}", "more than"),
        ("{{ 'x' * 10 ** 12 }}", "more than"),
        ("{{ 9 ** (9 ** 9) }}", "more than"),
        ("{{ 'x' | center(10 ** 12) }}", "more than"),
        ("{{ 'x'.ljust(10 ** 12) }}", "more than"),
        ("{{ '%999999999999d' % 1 }}", "more than"),
        ("{{ '{:>999999999999}'.format(1) }}", "more than"),
        ("{% set s = 'x' * 1000000 %}{{ s | replace('x', s) }}", "more than"),
        (
            "{% set n = namespace(s='x') %}{% for a in range(99) %}{% set n.s = n.s ~ n.s %}{% endfor %}",
            "more than",
        ),
    ],
)
def test_a_bad_or_boundless_template_is_refused(source, cause, monkeypatch):
    monkeypatch.setattr(templates, "MAX_SECONDS", 0.2 if cause == "longer than" else 30)
    with pytest.raises(UnreadableSqlError, match=cause):
        render(source)
