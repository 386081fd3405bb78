from hop_lineage_provider.api import find_unused
from tests.support.command import hop_lineage, hop_lineage_json
from tests.support.hand_written import COFFEE_ROASTER
from tests.support.projects import SmallProject, business_table, dimension, workspace_of, write
from tests.support.samples import RETAIL, RETAIL_ENVIRONMENT, needs_retail, writable_copy


def small(tmp_path, policy=""):
    project = SmallProject(tmp_path)
    write(project.home / "lineage-policy.toml", policy)
    project.model("r.hbv", business_table("names", "SELECT name FROM sat_person"))
    project.model(
        "m.hdm", dimension("d_city", "SELECT city FROM sat_person WHERE LOAD_DATE IS NOT NULL", "city")
    )
    return project


def whole(found):
    return {one.dataset.name for one in found.tables if one.whole}


def test_tables_and_columns_that_reach_no_mart(tmp_path):
    found = find_unused(small(tmp_path, "[marks]\npersonal = 'crm.name'").workspace())
    assert (whole(found), found.warnings) == ({"names"}, ())
    tables = {one.dataset.name: one for one in found.tables}
    assert tables["crm"].columns == ("id", "name")
    assert {"name", "city", "LOAD_DATE"}.intersection(tables["sat_person"].columns) == {"name"}
    assert [job.name for job in tables["sat_person"].read_by] == ["bv/r/names"]
    assert [(one.column, one.name) for one in tables["names"].marks] == [("name", "personal")]


def test_a_declared_output_is_used(tmp_path):
    found = find_unused(small(tmp_path, "outputs = ['NAM*', 'gone']").workspace())
    assert (whole(found), [one.code for one in found.warnings]) == (set(), ["NO_MATCH"])


def test_what_may_hide_a_reader_makes_it_unsure(tmp_path):
    project = small(tmp_path)
    assert hop_lineage_json("unused", "--project", project.home)["tables"][0]["sure"]
    project.model("x.hdm", dimension("d_x", "SELECT FROM WHERE ((", "a"))
    first = hop_lineage_json("unused", "--project", project.home)["tables"][0]
    assert (first["dataset"], first["sure"], first["doubts"]) == ("names", False, ["SQL_NOT_PARSED"])
    project.group("all", "vault.hdv", "r.hbv", "m.hdm")
    text = hop_lineage("unused", "--project", project.home).output
    assert "None of this is sure: the warnings FILES_NOT_READ" in text
    assert "models/x.hdm" in text
    assert ",names,,BV,false," in hop_lineage("unused", "--project", project.home, "--format", "csv").output


def test_a_project_without_outputs_says_so(tmp_path):
    assert [one.code for one in find_unused(SmallProject(tmp_path).workspace()).warnings] == ["NO_OUTPUTS"]


def test_pipelines_last_tables_are_outputs_until_one_is_named(tmp_path):
    home = writable_copy(COFFEE_ROASTER, tmp_path)
    found = find_unused(workspace_of(home), source="models")
    kept, other = (key.name for key, why in found.outputs.items() if why == "assumed")
    assert whole(found) == set()
    write(home / "lineage-policy.toml", f"outputs = '{kept}'")
    unused = whole(find_unused(workspace_of(home), source="models"))
    assert (other in unused, kept in unused) == (True, False)


@needs_retail
def test_retail_has_eleven_vault_tables_that_feed_nothing(tmp_path):
    home = writable_copy(RETAIL, tmp_path)
    write(home / "lineage-policy.toml", "[marks]\nemail = 'email'")
    found = find_unused(workspace_of(home, environment_files=(str(RETAIL_ENVIRONMENT),)), source="models")
    vault = [one for one in found.tables if one.whole and one.layer in ("DV", "BV")]
    assert len(vault) == 11
    assert [one.dataset.name for one in vault if one.marks] == ["sat_customer", "customer_mail_phone"]
