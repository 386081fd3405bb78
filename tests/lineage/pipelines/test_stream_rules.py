import json
import re
import tomllib
from pathlib import Path

import pytest

from hop_lineage_provider.lineage.pipelines.rules import (
    RULES,
    constants,
    fields,
    groups,
    joins,
    rows,
    scripts,
    strings,
)
from tests.support.pipelines import source, transform, walk

CASES = tomllib.loads(Path(__file__).with_name("stream_cases.toml").read_text(encoding="utf-8"))["case"]
EACH_CASE = pytest.mark.parametrize("case", CASES, ids=[case["type"] for case in CASES])


def walked(home, case, columns="a b c", others="a d"):
    (folder := home / "metadata/schema-definition").mkdir(parents=True)
    (folder / "layout.json").write_text(json.dumps({"fieldDefinitions": [{"name": "x"}, {"name": "y"}]}))
    tested = transform("it", case["type"], case.get("xml", ""))
    hops = "s > it, t > it" if case.get("two") else "s > it"
    return walk(home, source("s", columns), source("t", others), tested, hops=hops)


def short(sources):
    return re.sub(r":([A-Z])[A-Z_]+", r":\1", sources)


@EACH_CASE
def test_a_rule_gives_each_field_its_sources(tmp_path, case):
    result = walked(tmp_path, case)
    found = (
        name if one == f"s.{name}" else f"{name} = {short(one)}".strip()
        for name, one in result.fields().items()
    )
    assert ", ".join(found) == case["fields"]
    assert short(result.deciding()) == case.get("rows", "")
    assert result.expressions().items() >= case.get("expressions", {}).items()
    assert result.codes == case.get("warns", "").split()
    assert "PRIVATE" not in repr((result.output(), result.effects))


@EACH_CASE
def test_no_source_is_lost_where_the_input_has_unlisted_fields_too(tmp_path, case):
    def sources(result):
        return {one for text in (*result.fields().values(), result.deciding()) for one in text.split()}

    assert sources(walked(tmp_path / "open", case, "a b c *")) >= sources(walked(tmp_path / "whole", case))


@EACH_CASE
def test_a_transform_that_is_not_set_up_is_no_crash(tmp_path, case):
    emptied = {**case, "xml": re.sub(r">[^<]+<", "><", case.get("xml", ""))}
    assert all(walked(tmp_path, emptied).names())


def test_every_rule_has_a_case():
    families = (constants, fields, groups, joins, rows, scripts, strings)
    assert {name for family in families for name in family.RULES} == {case["type"] for case in CASES}
    assert all(RULES[name.lower()] is rule for family in families for name, rule in family.RULES.items())


def test_a_script_on_unlisted_fields_reads_its_undeclared_variables(tmp_path):
    script = (
        "function half(n) { return n / 2 }; var tax = half(net); gross = Math.round(net + tax + fee.value)"
    )
    options = {"jsScripts": {"jsScript": {"jsScript_script": script}}, "fields": {"field": {"name": "gross"}}}
    result = walk(tmp_path, source("s", "*"), transform("it", "ScriptValueMod", **options))
    assert result.fields() == {"gross": "s.fee:TRANSFORMATION s.net:TRANSFORMATION"}
    assert set(result.codes) == {"APPROXIMATE_LINEAGE"}


def test_template_strings_and_regular_expressions_give_only_the_fields_inside(tmp_path):
    script = "var x = `PRIVATE ${a + b} c`.replace(/PRIVATE'\\//g, '') + d"
    options = {"jsScripts": {"jsScript": {"jsScript_script": script}}, "fields": {"field": {"name": "x"}}}
    result = walk(tmp_path, source("s", "a b c *"), transform("it", "ScriptValueMod", **options))
    assert short(result.fields()["x"]) == "s.a:T s.b:T s.d:T"


def test_a_checksum_of_all_fields_says_when_they_are_not_known(tmp_path):
    result = walk(tmp_path, source("s", "*"), transform("it", "CheckSum", resultfieldName="x"))
    assert result.codes == ["APPROXIMATE_LINEAGE"]
