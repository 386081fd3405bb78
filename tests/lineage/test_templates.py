import multiprocessing
import sys
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from hop_lineage_provider.hop.project.metadata import MacroLibrary
from hop_lineage_provider.lineage.sql import template_worker, templates

MACROS = (
    "{% macro cents(x) %}{{ twice(x) }} / 100{% endmacro %}",
    "{% macro twice(x) %}2 * {{ x }}{% endmacro %}",
    "{% macro names() %}{{ return(['a', 'b']) }}{% endmacro %}",
    "{% macro from_trips() %}FROM {{ ref('trips') }}{% endmacro %}",
    "{% macro broken( %}",
)


def render(source):
    ours = {"name": "ours", "macro": [{"jinjaSource": macro} for macro in MACROS]}
    ours["var"] = [{"name": "rate", "value": "1"}, {"name": "floor", "value": "2"}]
    later = {"name": "later", "var": [{"name": "floor", "value": "7"}], "variables": [{"name": "other"}]}
    guessed = {"name": "guessed", "variables": [{"name": "other", "value": "8"}]}
    libraries = [MacroLibrary.from_json(library, "file") for library in (ours, later, guessed)]
    calls = {
        "ref": lambda name: (name.upper(), name, ""),
        "this": lambda: ("me", "me", ""),
        "quote": lambda name: f'"{name}"',
    }
    return templates.TemplateRenderer(libraries, {"rate": "9"}.get).render(source, calls)[0]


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
        ("{{ var('FLOOR') }} {{ adapter.quote('a b') }}{{ exceptions.warn('old') }}", '2 "a b"'),
        ("{{ '{c}::{t}'.format(c='email', t='text') }} {{ '%5s' % 'é' }}", "email::text     é"),
    ],
)
def test_dbt_style_templates_render(source, sql):
    assert render(source) == ("full", sql, None)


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
        ("{{ ([[1]] * 900000) | sum(start=[]) | length }}", "longer than"),
        ("{{ exceptions.raise_compiler_error('no rate') }}", "no rate"),
        ("{% set s %}{% for a in range(99999) %}{{ 'x' * 999 }}{% endfor %}{% endset %}", "more than"),
        (
            "{% macro m() %}{% for a in range(9999) %}{{ 'x' * 10**6 }}{% endfor %}{% endmacro %}{{ m() }}",
            "more than",
        ),
        ("{{ ref('x' * 10 ** 6) }}", "more than"),
        ("{% for a in range(99999) %}{{ 'x' * 1000 }}{% endfor %}", "more than"),
        ("{{ 'x' * 10 ** 12 }}", "more than"),
        ("{{ 9 ** (9 ** 9) }}", "longer than"),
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
    monkeypatch.setattr(template_worker, "MAX_SECONDS", 0.2 if cause == "longer than" else 30)
    assert cause in render(source).problem
    monkeypatch.undo()
    assert render("{{ 1 + 1 }}").sql == "2"


def workers():
    return [child for child in psutil.Process().children() if "template_engine" in " ".join(child.cmdline())]


def test_memory_is_watched_from_outside_too(monkeypatch):
    monkeypatch.setattr(template_worker, "MAX_MEGABYTES", 1)
    assert "needs more than" in render("{{ 9 ** (9 ** 9) }}").problem


def test_a_greedy_template_leaves_the_next_its_memory():
    greedy = "{% set all = [] %}{% for a in range(99999) %}{% do all.append('x' * 99999 ~ a) %}{% endfor %}"
    assert "needs more than" in render(greedy).problem
    assert render("{{ ('x' * 10 ** 7) | length }}").sql == "10000000"


def test_one_worker_is_reused_and_ends_by_itself():
    template_worker._close_idle()
    assert render("{% if is_incremental() %}x{% endif %}{{ ref('a') }} {{ var('n', 1) }}").sql == "A 1"
    assert workers() == []
    assert [render(f"{{{{ {number} * 2 }}}}").sql for number in range(3)] == ["0", "2", "4"]
    [worker] = workers()
    assert psutil.wait_procs([worker], timeout=30)[1] == []


def test_threads_render_at_once():
    with ThreadPoolExecutor(3) as pool:
        found = pool.map(lambda number: render(f"{{{{ ref('t' ~ {number}) }}}}").sql, range(12))
    assert list(found) == [f"T{number}" for number in range(12)]


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_a_forked_daemonic_process_renders_with_a_worker_of_its_own():
    assert render("{{ 1 + 1 }}").sql == "2"
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply(render, ("{{ 2 + 2 }}",)).sql == "4"
    assert render("{{ 3 + 3 }}").sql == "6"


def test_a_worker_that_cannot_start_is_a_named_cause(monkeypatch, tmp_path):
    template_worker._close_idle()
    monkeypatch.setattr(sys, "executable", str(tmp_path / "no-python"))
    assert "no process could be started" in render("{{ 1 + 1 }}").problem
