import pytest

from hop_lineage_provider.api import find_impact
from tests.support.command import hop_lineage
from tests.support.projects import (
    SmallProject,
    business_table,
    codes_of,
    hub,
    inputs_of,
    satellite,
    sources_of,
)

NAMES = "SELECT name FROM {{ ref('sat_person') }} "
MACRO = "{% macro newer(c) %}{% if is_incremental() %}WHERE {{ c }} > 'a'{% endif %}{% endmacro %}"
READ_CITY_IN_A_BRANCH = [
    NAMES + "{% if is_incremental() %}WHERE city > (SELECT max(name) FROM {{ this }}){% endif %}",
    NAMES + "{% if not is_incremental() %}{% else %}WHERE city = 'x'{% endif %}",
    NAMES + "{{ newer('city') }}",
    NAMES + "{% set again = is_incremental() %}{{ 'ORDER BY city' if again }}",
    NAMES + "{% if var('since', none) %}WHERE city > '{{ var('since') }}'{% endif %}",
    NAMES
    + "{% if var('a', 0) and is_incremental() %}{% if var('b', 0) %}WHERE city = ''{% endif %}{% endif %}",
    NAMES + "{% if var('e', 1) == 1 %}{% elif var('e') == 2 %}{% else %}GROUP BY name, city{% endif %}",
    NAMES + "{% set wide = var('wide', false) %}{% if wide %}WHERE city = ''{% endif %}",
    "SELECT name{% if is_incremental() %}, city{% endif %} FROM sat_person",
    "SELECT h.id{% if var('w', 0) == 1 %}, s.city{% endif %} FROM hub_person h"
    "{% if var('w', 0) != 1 %}{% else %} CROSS JOIN {{ ref('sat_person') }} s{% endif %}",
]


def project_with(folder, sql, *others):
    project = SmallProject(folder)
    project.metadata("jinja-macro-library", "ours", {"enabled": True, "macro": [{"jinjaSource": MACRO}]})
    project.model("rules.hbv", business_table("names", sql), *others)
    return project


@pytest.mark.parametrize("sql", READ_CITY_IN_A_BRANCH)
def test_a_column_read_in_one_branch_has_a_consumer_and_cannot_be_dropped(tmp_path, sql):
    before, after = project_with(tmp_path / "a", sql), project_with(tmp_path / "b", sql)
    job = before.job("names")
    assert (codes_of(job), len(sources_of(job))) == ([], 1)
    assert "names" not in inputs_of(job)
    assert "city" in [one.column for one in (*job.referenced_columns, *(e.source for e in job.column_edges))]
    assert "names" in hop_lineage("impact", "sat_person.city", "--project", before.home).stdout
    after.model("vault.hdv", hub("hub_person"), satellite("sat_person", "hub_person", "name"))
    assert "names" in hop_lineage("diff", before.home, after.home, status=1).output


def test_an_incremental_load_adds_its_flows_and_filters(tmp_path):
    sql = (
        "SELECT {% if is_incremental() %}coalesce(t.label, s.city){% else %}s.name{% endif %} AS label "
        "FROM sat_person s {% if is_incremental() %}, {{ this }} t, hub_person WHERE id > 0{% endif %}"
    )
    job = project_with(tmp_path, sql).job("names")
    assert sorted(set(sources_of(job)["label"])) == ["sat_person.city", "sat_person.name"]
    assert [edge.source.column for edge in job.column_edges if edge.flow == "FILTER"] == ["id"]
    assert (inputs_of(job), codes_of(job)) == (["hub_person", "sat_person"], [])
    assert "coalesce" not in job.query.text


def test_a_branch_that_the_variables_do_not_select_gives_no_edge(tmp_path):
    sql = "SELECT {{ 'city' if var('by_city', false) else 'name' }} AS label FROM sat_person"
    assert sources_of(project_with(tmp_path, sql).job("names")) == {"label": ["sat_person.name"]}


def test_an_incremental_load_may_read_its_own_reader(tmp_path):
    sql = NAMES + "{% if is_incremental() %}EXCEPT SELECT * FROM {{ ref('kept') }}{% endif %}"
    project = project_with(tmp_path, sql, business_table("kept", "SELECT * FROM {{ ref('names') }}"))
    assert sources_of(project.job("kept")) == {"name": ["names.name"]}
    assert project.workspace().lineage().all_warnings() == ()


@pytest.mark.parametrize(
    "rest",
    [
        "{% for c in ['name'] %}ORDER BY {{ c }}{% if not loop.last %} ((({% endif %}{% endfor %}",
        "{% if false %}WHERE city = ''{% endif %}",
        "{% set kind = 'a' %}{% if kind == 'b' %}, nowhere WHERE gone = 1{% endif %}",
        "{% if var('n', 1) < 0 %}{{ exceptions.raise_compiler_error('n is negative') }}{% endif %}",
        "{% if is_incremental() %}UNION ALL SELECT * FROM {{ this }}{% endif %}",
    ],
)
def test_a_branch_that_reads_nothing_more_changes_nothing(tmp_path, rest):
    project = project_with(tmp_path, NAMES + rest)
    job = project.job("names")
    assert (sources_of(job), inputs_of(job)) == ({"name": ["sat_person.name"]}, ["sat_person"])
    assert job.referenced_columns == find_impact(project.workspace(), "sat_person.city").warnings == ()


@pytest.mark.parametrize(
    ("rest", "said"),
    [
        ("{% if is_incremental() %}WHERE (({% endif %}", "when is_incremental() is true"),
        ("{% if is_incremental() %}{{ run_query('x') }}{% endif %}", "run_query"),
        ("{% if var('x', 0) %}WHERE (({% endif %}", "in another branch"),
        ("".join(f"{{% if var('v{n}', 0) %}} {{% endif %}}" for n in range(70)), "more than 64 branches"),
    ],
)
def test_a_branch_that_cannot_be_read_is_a_warning_and_the_rest_is_kept(tmp_path, rest, said):
    job = project_with(tmp_path, NAMES + rest).job("names")
    assert sources_of(job) == {"name": ["sat_person.name"]}
    [warning] = job.warnings
    assert said in warning.message
