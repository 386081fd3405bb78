import shutil

import pytest

from hop_lineage_provider.api import export_lineage, find_drift
from tests.support.command import hop_lineage, hop_lineage_json
from tests.support.git import git
from tests.support.projects import (
    SmallProject,
    business_table,
    dimension,
    edit,
    hub,
    satellite,
    workspace_of,
    write,
)

ALL = "SELECT * FROM {{ ref('sat_person') }}"


@pytest.fixture
def project(tmp_path):
    project = SmallProject(tmp_path / "new")
    project.model("rules.hbv", business_table("people", ALL))
    project.model("mart.hdm", dimension("d_person", "SELECT name FROM people", "name"))
    project.view("person", modelLayer="DM", modelName="mart", logicalTable="d_person")
    return project


@pytest.fixture(params=["project", "export"])
def changes(request, project, tmp_path):
    """The changes since the test began, as `SEVERITY TYPE subject consumers`."""
    old = tmp_path / "old"
    if request.param == "project":
        shutil.copytree(project.home, old)
    else:
        export_lineage(project.workspace(), [str(old)])

    def compare(severity=None):
        found = find_drift(project.workspace(), str(old)).changes
        lines = (" ".join((one.severity, one.type, one.subject, *one.consumers)) for one in found)
        return [line for line in lines if line.startswith(severity or "")]

    return compare


def vault(project, *attributes, **tags):
    project.model("vault.hdv", hub("hub_person"), satellite("sat_person", "hub_person", *attributes, **tags))


def test_reformatting_and_moving_a_box_are_no_change(project, changes):
    project.model(
        "rules.hbv", business_table("people", "select *\n  from {{ref( 'SAT_PERSON' )}} -- all\n", xloc=9)
    )
    project.model("mart.hdm", dimension("d_person", "Select NAME From People;", "name", description="new"))
    assert changes() == []


def test_removing_a_column_that_nothing_reads_only_warns(project, changes):
    vault(project, "name")
    assert sorted(changes()) == ["WARNING FIELD_REMOVED people.city", "WARNING FIELD_REMOVED sat_person.city"]


def test_removing_a_column_blocks_when_it_is_still_read_even_through_a_star(project, changes):
    vault(project, "city")
    assert sorted(changes("BLOCKING")) == [
        "BLOCKING FIELD_REMOVED people.name d_person",
        "BLOCKING FIELD_REMOVED sat_person.name d_person",
    ]


def test_a_rename_blocks_until_its_readers_follow(project, changes):
    project.model("rules.hbv", business_table("people", "SELECT name AS full_name FROM sat_person"))
    assert changes("BLOCKING") == ["BLOCKING FIELD_RENAMED people.full_name d_person"]
    edit(project.home / "models/mart.hdm", "SELECT name", "SELECT full_name AS name")
    assert changes("BLOCKING") == []


def test_renaming_a_physical_table_always_blocks_and_is_one_change(project, changes):
    vault(project, "name", "city", tableName="sat_human")
    assert changes() == ["BLOCKING TABLE_RENAMED sat_person", "WARNING SQL_CHANGED people"]


def test_removing_a_table_names_the_sql_and_the_views_that_still_read_it(project, changes):
    project.model("rules.hbv")
    assert changes("BLOCKING") == ["BLOCKING TABLE_REMOVED people d_person"]
    project.model("mart.hdm")
    assert changes("BLOCKING") == ["BLOCKING TABLE_REMOVED d_person view person"]


def test_removing_a_hub_names_its_satellite(project, changes):
    project.model("vault.hdv", satellite("sat_person", "hub_person", "name", "city"))
    assert changes("BLOCKING") == ["BLOCKING TABLE_REMOVED hub_person sat_person"]


def test_a_logical_rename_or_a_move_blocks_only_for_a_view_left_behind(project, changes):
    (project.home / "models/mart.hdm").rename(project.home / "models/people.hdm")
    assert changes() == ["BLOCKING TABLE_MOVED d_person view person"]
    project.model(
        "people.hdm", dimension("dim_person", "SELECT name FROM people", "name", tableName="d_person")
    )
    assert changes() == ["BLOCKING TABLE_RENAMED dim_person view person"]
    project.view("person", modelLayer="DM", modelName="people", logicalTable="dim_person")
    assert changes() == ["WARNING TABLE_RENAMED dim_person"]


def test_an_unrelated_replacement_is_no_rename(project, changes):
    project.model("mart.hdm", dimension("d_city", "SELECT city FROM people", "city"))
    assert [line.split()[1] for line in changes()] == ["TABLE_REMOVED", "TABLE_ADDED"]


def test_sql_types_database_and_table_type_are_compared(project, changes):
    project.model("rules.hbv", business_table("people", ALL + " WHERE city > ''"))
    edit(project.home / "models/vault.hdv", "<name>city</name>", "<name>city</name><length>9</length>")
    project.model(
        "mart.hdm",
        dimension("d_person", "SELECT name FROM people", "name", sourceConnection="DW"),
        database="CRM",
    )
    assert sorted(changes()) == [
        "WARNING SQL_CHANGED people",
        "WARNING TARGET_DATABASE_CHANGED d_person",
        "WARNING TYPE_CHANGED sat_person.city",
    ]
    edit(project.home / "models/mart.hdm", ">DIMENSION<", ">FACT<")
    assert "WARNING TABLE_TYPE_CHANGED d_person" in changes()


def test_a_field_that_leaves_a_feed_blocks_while_it_is_mapped(project, changes):
    project.feed("crm", "id", "name", table="person")
    assert changes("BLOCKING") == ["BLOCKING FIELD_REMOVED crm.city sat_person"]


def test_sql_that_stops_parsing_is_a_doubt_and_not_a_removal(project, changes):
    project.model("rules.hbv", business_table("people", ALL + " WHERE ("))
    assert sorted(changes()) == ["WARNING DOUBT_ADDED people", "WARNING SQL_CHANGED people"]


def test_the_printed_entry_accepts_the_break_and_nothing_else(project, tmp_path):
    old = shutil.copytree(project.home, tmp_path / "old")
    vault(project, "city")
    report = hop_lineage("diff", old, project.home, status=1).stdout
    write(project.home / "lineage-accepted.toml", report[report.index("[[accept]]") :])
    assert hop_lineage_json("diff", old, project.home, status=1)["blocking"] == 2
    edit(project.home / "lineage-accepted.toml", "why it is safe", "d_person follows")
    assert [one["accepted"] for one in hop_lineage_json("diff", old, project.home)["changes"][:2]] == [
        "d_person follows"
    ] * 2
    vault(project, "city", tableName="other")
    assert (
        "- **BLOCKING** `TABLE_RENAMED` sat_person"
        in hop_lineage("diff", old, project.home, "--format", "markdown", status=1).stdout
    )
    edit(project.home / "lineage-accepted.toml", "column =", "colunm =")
    assert "colunm" in hop_lineage("diff", old, project.home, status=2).stderr


def test_another_environment_or_group_in_the_baseline_is_not_removed(project, tmp_path):
    project.group("vault", "vault.hdv")
    project.group("marts", "rules.hbv", "mart.hdm")
    for environment in ("dev", "prod"):
        for group in ("vault", "marts"):
            export_lineage(
                project.workspace(group=group, job_namespace=environment), [str(tmp_path / "shared")]
            )
    assert (
        find_drift(project.workspace(group="marts", job_namespace="prod"), str(tmp_path / "shared")).changes
        == ()
    )


def test_since_a_git_revision_with_the_catalog_kept_out_of_git(project, monkeypatch):
    monkeypatch.chdir(project.home)
    write(project.home / ".gitignore", "catalog-data\n")
    git(project.home, "init", "..")
    git(project.home, "commit", "--allow-empty", "-m", "Start")
    git(project.home, "add", ".")
    git(project.home, "commit", "-m", "Add the project")
    assert hop_lineage_json("diff", "--base", "HEAD") == {"blocking": 0, "changes": [], "warnings": []}
    assert {one["type"] for one in hop_lineage_json("diff", "--base", "HEAD~1")["changes"]} == {"TABLE_ADDED"}
    vault(project, "city")
    assert hop_lineage_json("diff", "--base", "HEAD", status=1)["blocking"] == 2
    assert git(project.home, "status", "--porcelain") == " M small/models/vault.hdv\n"
    assert "UNKNOWN_REVISION" in hop_lineage("diff", "--base=--help", status=2).stderr


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT city, o.shop FROM sat_person JOIN outside o ON o.who = name",
        "SELECT * FROM sat_person UNION ALL SELECT 1, 2, 3, 4, 5",
        "SELECT * EXCEPT (city) FROM sat_person",
        "SELECT city FROM {{ ref('sat_person') }} WHERE (",
    ],
)
def test_a_reader_blocks_even_where_its_sql_is_in_doubt(project, tmp_path, sql):
    project.model("more.hbv", business_table("reader", sql))
    old = shutil.copytree(project.home, tmp_path / "old")
    vault(project, "name")
    assert [(one.subject, one.consumers) for one in find_drift(project.workspace(), str(old)).blocking] == [
        ("sat_person.city", ("reader",))
    ]


def test_a_table_that_is_still_read_as_a_declared_source_blocks(project, tmp_path):
    source = {"sql_source": {"sourceName": "dw", "tableName": "people"}}
    project.model(
        "more.hbv",
        business_table("reader", "SELECT name FROM {{ source('dw', 'people') }}", sql_sources=source),
    )
    old = shutil.copytree(project.home, tmp_path / "old")
    project.model("rules.hbv")
    assert [set(one.consumers) for one in find_drift(project.workspace(), str(old)).blocking] == [
        {"d_person", "reader"}
    ]


def test_a_model_that_leaves_its_group_blocks_while_its_tables_are_used(bikes, tmp_path):
    old = shutil.copytree(bikes, tmp_path / "old")
    edit(bikes / "metadata/resource-definition-group/bikes.json", "shared-dimensions.hdm", "trips.hdm")
    assert {one.table for one in find_drift(workspace_of(bikes), str(old)).blocking} == {
        "d_date",
        "d_member",
        "d_station",
        "d_bike",
    }


def test_a_reader_in_another_group_blocks_and_a_renamed_group_is_still_compared(project, tmp_path):
    project.group("vault", "vault.hdv", "rules.hbv")
    project.group("marts", "mart.hdm")
    old = shutil.copytree(project.home, tmp_path / "old")
    project.model("rules.hbv", business_table("people", "SELECT city FROM sat_person"))
    assert [one.consumers for one in find_drift(project.workspace(group="vault"), str(old)).blocking] == [
        ("d_person",)
    ]
    groups = project.home / "metadata/resource-definition-group"
    (groups / "vault.json").rename(groups / "core.json")
    assert [one.subject for one in find_drift(project.workspace(group="core"), str(old)).blocking] == [
        "people.name"
    ]


def test_two_environments_in_the_baseline_must_be_told_apart(project, tmp_path):
    for environment in ("dev", "prod"):
        export_lineage(project.workspace(job_namespace=environment), [str(tmp_path / "shared")])
    assert "prod/small" in hop_lineage("diff", tmp_path / "shared", project.home, status=2).stderr


def test_a_feeds_table_a_hash_and_a_materialization_are_compared_but_the_default_schema_is_no_change(
    project, changes
):
    project.feed("crm", "id", "name", "city", table="old_person")
    edit(
        project.home / "models/vault.hdv",
        "<targetDatabase>",
        "<hashAlgorithm>SHA1</hashAlgorithm><targetDatabase>",
    )
    project.model("rules.hbv", business_table("people", ALL, materialization="TABLE", schemaName="public"))
    assert sorted(changes()) == [
        "BLOCKING HASHING_CHANGED vault.hashAlgorithm hub_person sat_person",
        "WARNING MAPPING_CHANGED crm",
        "WARNING MAPPING_CHANGED hub_person.id_hk",
        "WARNING MAPPING_CHANGED sat_person.id_hk",
        "WARNING TABLE_TYPE_CHANGED people",
    ]


def test_a_reader_whose_schema_is_an_unset_variable_still_counts(project, tmp_path):
    project.model("other.hdm", dimension("d_city", "SELECT city FROM ${SCHEMA}.sat_person", "city"))
    shutil.copytree(project.home, tmp_path / "old")
    vault(project, "name")
    changes = find_drift(project.workspace(), str(tmp_path / "old")).changes
    assert [(one.subject, one.consumers) for one in changes if one.severity == "BLOCKING"] == [
        ("sat_person.city", ("d_city",))
    ]
