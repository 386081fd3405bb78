import pytest

from tests.support.pipelines import source, tags, transform, walk


def dummy(name):
    return transform(name, "Dummy")


def select(name, *renames, **more):
    listed = [dict(zip(("name", "rename"), one.split(">"), strict=False)) for one in renames]
    return transform(name, "SelectValues", fields={"field": listed, **more})


def keep_if(name, field):
    return transform(name, "FilterRows", compare={"condition": {"leftvalue": field}})


def error_hop(start, end, **options):
    return tags(
        transform_error_handling={"error": {"source_transform": start, "target_transform": end, **options}}
    )


def test_names_match_in_any_case_and_a_second_of_one_name_is_numbered(tmp_path):
    added = transform("add", "Constant", fields={"field": [{"name": "id"}, {"name": "ID"}]})
    result = walk(tmp_path, source("s", "Id id_1"), added, select("pick", "ID", "id_3"))
    assert result.names("add") == ["Id", "id_1", "id_2", "ID_3"]
    assert result.fields() == {"Id": "s.Id", "ID_3": ""}


@pytest.mark.parametrize(
    ("columns", "codes"), [("A B", []), ("b a", ["LAYOUTS_DIFFER"]), ("x y", ["LAYOUTS_DIFFER"])]
)
def test_several_hops_are_a_union_by_position(tmp_path, columns, codes):
    parts = (source("s", "a b"), source("t", columns), dummy("both"), dummy("end"))
    result = walk(tmp_path, *parts, hops="s > both > end, t > both")
    first, second = columns.split()
    assert result.fields() == {"a": f"s.a t.{first}", "b": f"s.b t.{second}"}
    assert (result.codes, result.complete()) == (codes, not codes)


def test_different_rows_may_end_in_one_dummy(tmp_path):
    result = walk(tmp_path, source("s", "a"), source("t", "b c"), dummy("end"), hops="s > end, t > end")
    assert (result.codes, result.complete()) == ([], False)


def test_unlisted_fields_of_a_union_come_from_every_input(tmp_path):
    result = walk(tmp_path, source("s", "*"), source("t", "*"), select("end", "a"), hops="s > end, t > end")
    assert result.fields() == {"a": "s.a t.a"}


def test_an_info_hop_is_no_part_of_the_union_and_its_filter_bears_on_what_is_returned(tmp_path):
    keys = {"key": {"name": "a", "field": "k"}, "value": {"name": "v"}}
    lookup = transform("look", "StreamLookup", from_="KEEP", lookup=keys)
    parts = (source("s", "a"), source("t", "k v w"), keep_if("keep", "w"), lookup)
    result = walk(tmp_path, *parts, hops="t > keep > look, s > look")
    assert result.fields() == {"a": "s.a", "v": "s.a:JOIN t.k:JOIN t.v t.w:FILTER"}
    assert (result.deciding(), result.codes) == ("", [])


def test_a_filter_bears_on_all_that_follows_each_target(tmp_path):
    parts = (source("s", "a b"), keep_if("if", "b"), dummy("yes"), dummy("no"), select("end", "a"))
    result = walk(tmp_path, *parts, hops="s > if > yes > end, if > no")
    assert result.deciding("end") == result.deciding("no") == "s.b:FILTER"


def converted(home, hop=">", **handling):
    convert = select("convert", meta={"name": "b", "rename": "day", "type": "Date"})
    parts = (source("s", "a b"), convert, dummy("good"), dummy("bad"))
    return walk(
        home,
        *parts,
        hops=f"s > convert > good, convert {hop} bad",
        xml=error_hop("convert", "bad", **handling),
    )


def test_an_error_hop_carries_the_input_and_the_error_fields(tmp_path):
    result = converted(tmp_path, is_enabled=True, descriptions_valuename="why")
    assert result.fields("good") == {"a": "s.a", "day": "s.b:TRANSFORMATION"}
    assert result.fields("bad") == {"a": "s.a", "b": "s.b", "why": "s.b:CONDITIONAL"}
    assert result.deciding("good") == result.deciding("bad") == "s.b:FILTER"


def test_the_hop_turns_error_handling_on_and_off_and_its_fields_have_default_names(tmp_path):
    names = converted(tmp_path, is_enabled=False).names("bad")
    assert names == ["a", "b", "error_row", "error_description", "error_code"]
    assert converted(tmp_path, "-/>", is_enabled=True).deciding("good") == ""


def test_a_disabled_hop_carries_nothing_and_only_a_transform_with_no_hop_runs_alone(tmp_path):
    parts = (source("s", "a"), source("off", "b"), source("alone", "c"), dummy("end"))
    result = walk(tmp_path, *parts, hops="s > end, off -/> end")
    assert (result.fields(), result.reads) == ({"a": "s.a"}, ["s", "alone"])


def test_a_loop_is_said_once_and_what_follows_it_is_followed(tmp_path):
    result = walk(
        tmp_path, dummy("end"), dummy("y"), dummy("x"), source("s", "a"), hops="s > x > y > x, y > end"
    )
    assert (result.fields("end"), result.complete("end"), result.codes) == (
        {"a": "s.a"},
        False,
        ["PIPELINE_LOOP"],
    )


def test_two_transforms_of_one_name_are_said(tmp_path):
    result = walk(tmp_path, source("s", "a"), source("s", "b"), dummy("end"), hops="s > end")
    assert (result.codes, result.complete()) == (["TRANSFORM_NOT_UNDERSTOOD"], False)


def test_an_unknown_transform_passes_its_inputs_on_by_name_and_may_add_fields(tmp_path):
    parts = (
        source("s", "a"),
        source("t", "b"),
        transform("odd", "Homemade", key="b"),
        select("end", "a", "new"),
    )
    result = walk(tmp_path, *parts, hops="s > odd > end, t > odd")
    assert result.fields() == {"a": "s.a", "new": "t.b:CONDITIONAL"}
    assert (result.codes, result.complete()) == (["UNKNOWN_TRANSFORM"], False)


def test_a_missing_field_is_said(tmp_path):
    result = walk(tmp_path, source("s", "a"), select("end", "b"))
    assert (result.codes, result.complete()) == (["UNKNOWN_COLUMN"], False)


def test_a_removed_field_of_an_open_source_does_not_come_back(tmp_path):
    join = transform(
        "join", "MergeJoin", transform1="drop", transform2="t", keys_1={"key": "k"}, keys_2={"key": "k"}
    )
    parts = (
        source("s", "*"),
        source("t", "*"),
        select("drop", remove={"name": "a"}),
        join,
        select("end", "a", "k", "k_1", "b"),
    )
    result = walk(tmp_path, *parts, hops="s > drop > join > end, t > join")
    assert result.fields() == {"a": "t.a", "k": "s.k", "k_1": "t.k", "b": "s.b:CONDITIONAL t.b:CONDITIONAL"}
    assert result.codes == ["AMBIGUOUS_COLUMN"]


def test_an_origin_names_the_transforms_that_changed_the_value(tmp_path):
    result = walk(tmp_path, source("s", "a"), dummy("pass"), select("keep", "a"), select("rename", "a>b"))
    assert result.output().rows.fields[0].origins[0].via == ("s", "rename")


def diamonds(home, columns, number, left, meet, *last):
    parts, hops = [source("m0", columns)], []
    for n in range(1, number + 1):
        parts += (left(f"l{n}"), dummy(f"r{n}"), meet(f"m{n}"))
        hops.append(f"m{n - 1} > l{n} > m{n}, m{n - 1} > r{n} > m{n}")
    return walk(home, *parts, *last, hops=", ".join([*hops, *(f"m{number} > {name}" for name, _ in last)]))


def test_a_chain_of_diamonds_keeps_origins_and_expressions_few(tmp_path):
    def swap(name):
        edits = [
            {"field_name": "x", "formula": "[a]&[b]", "replace_field": "a"},
            {"field_name": "y", "formula": "-[a]", "replace_field": "b"},
        ]
        return transform(name, "Formula", formulas={"formula": edits})

    field = diamonds(tmp_path, "a b", 100, swap, dummy).output().rows.fields[0]
    assert (len(field.origins), field.expression) == (3, "[a]&[b] | m0.a")


def test_a_long_chain_of_diamonds_over_unlisted_fields_nests_nothing(tmp_path):
    result = diamonds(
        tmp_path, "*", 1100, lambda name: select(name, remove={"name": "b"}), dummy, select("end", "a")
    )
    assert result.fields() == {"a": "m0.a"}


@pytest.mark.parametrize("columns", ["a", "*"])
def test_joins_that_double_the_fields_are_bounded(tmp_path, columns):
    def left(name):
        return dummy(name) if columns == "a" else select(name, remove={"name": name})

    result = diamonds(tmp_path, columns, 40, left, lambda name: transform(name, "JoinRows"))
    assert not result.complete()
    assert len(result.output().rows.unlisted) <= 16
    assert ("TRANSFORM_NOT_UNDERSTOOD" in result.codes) == (columns == "a")
