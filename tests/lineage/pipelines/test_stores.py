"""The transforms that read or write a dataset."""

import json

import pytest

from hop_lineage_provider.hop.project.project import Project
from hop_lineage_provider.lineage.pipelines.rules import databases, files, services
from tests.lineage.pipelines.store_cases import CASES, DIMENSION, SECRET, TABLE, fields
from tests.support.pipelines import source, tags, transform, walk

SECRET_OPTIONS = (
    "password",
    "httpPassword",
    "s3AccessKey",
    "s3SecretKey",
    "sas_key",
    "aws_secret_access_key",
)


def save(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content))


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    home = tmp_path_factory.mktemp("project")
    database = {"pluginId": "POSTGRESQL", "hostname": "db", "databaseName": "dw", "password": SECRET}
    layout = {"fieldDefinitions": [{"name": "x", "hopType": "String", "ifNullValue": SECRET}]}
    save(home / "project-config.json", {})
    save(home / "metadata/rdbms/dw.json", {"rdbms": {"POSTGRESQL": database}})
    save(home / "metadata/schema-definition/layout.json", layout)
    save(home / "metadata/file-definition/layout.json", layout)
    save(home / "metadata/restconnection/shop.json", {"base_url": f"https://bob:{SECRET}@shop.example/v1/"})
    save(home / "m.hsm", "<source-model/>")
    record = {"namespace": "hop/p", "name": "feed", "dvSource": {"fields": [{"name": "x"}]}}
    save(Project(home).catalog().file_of("hop/p", "feed"), record)
    return home


def walk_case(home, type_, xml):
    it = transform("it", type_, xml + tags(**dict.fromkeys(SECRET_OPTIONS, SECRET)))
    return walk(home, source("src", "a b c"), it, transform("next", "Dummy"))


@pytest.mark.parametrize(("type_", "case"), CASES, ids=[type_ for type_, _ in CASES])
def test_a_transform_has_these_sources_and_writes_these_columns(home, type_, case):
    walked = walk_case(home, type_, case.xml)

    expected = {name: f"src.{name}" for name in case.keeps.split()} | case.adds
    assert list(walked.fields().items()) == list(expected.items())
    assert walked.writes == case.writes
    assert walked.deciding() == case.deciding
    assert sorted(set(walked.codes)) == case.codes.split()
    origins = {origin.relation for field in walked.output().rows.fields for origin in field.origins}
    assert origins <= set(walked.effects.reads)


def test_every_rule_has_a_case():
    assert {*databases.RULES, *files.RULES, *services.RULES} == {type_ for type_, _ in CASES}


def test_no_secret_or_data_value_is_in_a_field_a_dataset_or_a_warning(home):
    leaks = []
    for type_, case in CASES:
        walked = walk_case(home, type_, case.xml)
        leaks += [type_] * (SECRET in repr((walked.effects, walked.walk.outputs)))
    assert leaks == []


@pytest.mark.parametrize("type_", sorted({type_ for type_, _ in CASES}))
def test_a_transform_without_options_is_no_error(home, type_):
    assert list(walk(home, transform("it", type_)).walk.outputs) == ["it"]


def test_variables_in_sql_count_only_where_they_are_switched_on(home):
    def reads(on):
        query = transform("q", "TableInput", connection="dw", sql="select x from ${T}", variables_active=on)
        walked = walk(home, query, parameters={"T": "orders"})
        return walked.reads, "NAME_AT_RUN_TIME" in walked.codes

    assert reads(True) == (["orders"], False)
    assert reads(False) == (["${T}"], True)


def test_sql_comes_from_its_file_and_shows_a_parameter_by_name(home):
    save(home / "q.sql", "select x + ? as y from t limit ?")
    query = transform(
        "q", "TableInput", connection="dw", sql="select 1", sql_from_file="${PROJECT_HOME}/q.sql"
    )
    walked = walk(home, source("src", "a b"), query)

    assert walked.fields() == {"y": "src.a:TRANSFORMATION t.x:TRANSFORMATION"}
    assert walked.expressions() == {"y": "x + :a"}
    assert walked.deciding() == "src.b:FILTER"


def test_a_stream_that_is_not_wholly_known_is_written_with_a_warning(home):
    walked = walk(home, source("src", "a *"), transform("out", "TableOutput", **TABLE))

    assert walked.codes == ["UNKNOWN_COLUMNS"]
    assert not walked.effects.writes[0].rows.whole


def test_a_dimension_load_that_nothing_follows_does_not_read_its_table(home):
    walked = walk(
        home, source("src", "a"), transform("d", "DimensionLookup", **TABLE, update=True, fields=DIMENSION)
    )

    assert (walked.reads, list(walked.writes), walked.codes) == (["src"], ["s.t"], [])


def test_a_reader_takes_the_files_that_were_listed_for_it(home):
    walked = walk(
        home,
        transform("list", "GetFileNames", file={"name": "${PROJECT_HOME}/in", "filemask": r".*\.csv"}),
        transform("read", "CSVInput", filename_field="filename", fields=fields("x", "y")),
    )

    assert walked.fields() == {"x": r"in/.*\.csv.x", "y": r"in/.*\.csv.y"}
    assert walked.codes == []
    assert list(walked.walk.datasets.layouts.values()) == [{"x": 0, "y": 1}]
