"""Sub-pipelines, executors and metadata injection."""

import pytest

from tests.support.pipelines import source, transform, walk, write_pipeline


def fields(*names):
    return {"field": [{"name": name} for name in names]}


def renames(**pairs):
    return [{"parent": old, "child": new} for old, new in pairs.items()]


def joined(name="join", target="whole"):
    return transform(name, "ConcatFields", fields=fields("a", "b"), ConcatFields={"targetFieldName": target})


def writer(table, name="write"):
    return transform(name, "TableOutput", connection="dw", table=table)


def mapping(file="sub.hpl", **mappings):
    return transform(
        "call", "SimpleMapping", filename="${Internal.Entry.Current.Folder}/" + file, mappings=mappings
    )


def grid(name, **columns):
    lines = [{"item": list(row)} for row in zip(*columns.values(), strict=True)]
    return transform(name, "DataGrid", fields=fields(*columns), data={"line": lines})


IN, OUT = transform("in", "MappingInput", fields=fields("a", "b")), transform("out", "MappingOutput")


@pytest.mark.parametrize(("back", "names"), [(True, ["id", "first", "last"]), (False, ["id", "a", "b"])])
def test_a_mapping_renames_and_passes_on_the_other_fields(tmp_path, back, names):
    write_pipeline(tmp_path / "sub.hpl", IN, joined(), OUT)
    call = mapping(
        input={"mapping": {"connector": renames(first="a", last="b"), "rename_on_output": back}},
        output={"mapping": {"connector": renames(whole="name")}},
    )
    walked = walk(tmp_path, source("people", "id first last"), call)
    assert walked.names() == [*names, "name"]
    assert walked.fields()["name"] == "people.first:TRANSFORMATION people.last:TRANSFORMATION"
    assert walked.complete()
    assert walked.codes == []


def test_a_mapping_renames_fields_that_no_list_names(tmp_path):
    write_pipeline(tmp_path / "sub.hpl", IN, joined(), OUT)
    call = mapping(input={"mapping": {"connector": renames(first="a", last="b"), "rename_on_output": True}})
    keep = transform("keep", "SelectValues", fields=fields("first", "whole", "id"))
    assert walk(tmp_path, source("people", "*"), call, keep).fields() == {
        "first": "people.first",
        "whole": "people.first:TRANSFORMATION people.last:TRANSFORMATION",
        "id": "people.id",
    }


def test_a_sub_pipeline_writes_for_its_caller_with_the_parameters_given(tmp_path):
    write_pipeline(tmp_path / "sub.hpl", IN, writer("${T}"), OUT, parameters={"T": "fallback"})
    call = mapping(parameters={"variablemapping": {"variable": "T", "input": "log_${AREA}"}})
    walked = walk(tmp_path, source("s", "a b"), call, parameters={"AREA": "north"})
    assert walked.writes == {"log_north": {"a": "s.a", "b": "s.b"}}


def test_a_multi_mapping_keeps_its_streams_apart(tmp_path):
    ends = [transform(name, f"Mapping{name[:-1]}") for name in ("Input1", "Output1", "Input2", "Output2")]
    write_pipeline(tmp_path / "sub.hpl", *ends, hops="Input1 > Output1, Input2 > Output2")
    inputs = [{"output_transform": "Input1"}, {"input_transform": "r", "output_transform": "Input2"}]
    outputs = [{"input_transform": "Output1"}, {"input_transform": "Output2", "output_transform": "y"}]
    call = transform(
        "call",
        "MultiMapping",
        filename="sub.hpl",
        mappings={"input": {"mapping": inputs}, "output": {"mapping": outputs}},
    )
    targets = transform("x", "Dummy"), transform("y", "Dummy")
    walked = walk(
        tmp_path, source("l", "a"), source("r", "b"), call, *targets, hops="l > call > x, r > call > y"
    )
    assert (walked.fields("x"), walked.fields("y"), walked.codes) == ({"a": "l.a"}, {"b": "r.b"}, [])


@pytest.mark.parametrize(
    ("file", "code"),
    [
        ("main.hpl", "CALL_CYCLE"),
        ("gone.hpl", "CALL_NOT_FOLLOWED"),
        ("broken.hpl", "CALL_NOT_FOLLOWED"),
        ("${LATER}.hpl", "CALL_NOT_FOLLOWED"),
    ],
)
def test_a_call_that_cannot_be_followed_is_a_warning(tmp_path, file, code):
    (tmp_path / "broken.hpl").write_text("<pipeline>")
    walked = walk(tmp_path, source("s", "a"), mapping(file))
    assert (walked.codes, walked.fields(), walked.complete()) == ([code], {"a": "s.a"}, False)


def test_calls_are_followed_only_so_deep(tmp_path):
    for level in range(30):
        write_pipeline(tmp_path / f"{level}.hpl", IN, mapping(f"{level + 1}.hpl"), OUT)
    assert walk(tmp_path, source("s", "a b"), mapping("0.hpl")).codes == ["TOO_MANY_CALLS"]


def test_each_target_of_an_executor_gets_its_own_rows(tmp_path):
    write_pipeline(
        tmp_path / "sub.hpl", transform("in", "RowsFromResult"), joined(), transform("out", "RowsToResult")
    )
    call = transform(
        "call",
        "PipelineExecutor",
        filename="${PROJECT_HOME}/sub.hpl",
        result_rows_target_transform="rows",
        executors_output_transform="copy",
        execution_result_target_transform="numbers",
        execution_errors_field="errors",
        result_files_target_transform="files",
        result_files_file_name_field="path",
    )
    targets = ("rows", "copy", "numbers", "files")
    hops = "s > call, " + ", ".join(f"call > {name}" for name in targets)
    walked = walk(
        tmp_path, source("s", "a b"), call, *(transform(name, "Dummy") for name in targets), hops=hops
    )
    assert [walked.names(name) for name in targets] == [["a", "b", "whole"], ["a", "b"], ["errors"], ["path"]]
    assert walked.fields("rows")["whole"] == "s.a:TRANSFORMATION s.b:TRANSFORMATION"


def injecting(*mappings):
    keys = ("target_transform_name", "target_attribute_key", "source_transform", "source_field")
    listed = [dict(zip(keys, one.split(":"), strict=True)) for one in mappings]
    return transform("inject", "MetaInject", filename="template.hpl", mappings={"mapping": listed})


def test_constants_are_injected_into_a_template(tmp_path):
    write_pipeline(
        tmp_path / "template.hpl", source("s", "a b c"), transform("pick", "SelectValues"), writer("old")
    )
    call = injecting(
        "pick:FIELD_NAME:names:old", "pick:FIELD_RENAME:names:new", "write:TARGET_TABLE::new_${N}"
    )
    walked = walk(tmp_path, grid("names", old="ca", new="xy"), call, parameters={"N": "one"})
    assert walked.writes == {"new_one": {"x": "s.c", "y": "s.a"}}
    assert "INJECTION_NOT_FOLLOWED" not in walked.codes


def test_a_table_that_is_injected_from_data_is_not_the_templates(tmp_path):
    write_pipeline(tmp_path / "template.hpl", source("s", "a"), writer("old"))
    walked = walk(tmp_path, source("plan", "target"), injecting("write:TARGET_TABLE:plan:target"))
    assert walked.writes == {"${target in main}": {"a": "s.a"}}
    assert {"INJECTION_NOT_FOLLOWED", "NAME_AT_RUN_TIME"} <= set(walked.codes)


def test_a_kafka_consumer_hands_its_records_to_its_sub_pipeline(tmp_path):
    write_pipeline(tmp_path / "sub.hpl", transform("in", "Injector"), writer("events"))
    call = transform(
        "read",
        "KafkaConsumer",
        pipelinePath="sub.hpl",
        topic="clicks",
        directBootstrapServers="broker:9092",
        messageField={"outputName": "body"},
    )
    assert walk(tmp_path, call).writes == {"events": {"body": "clicks.message"}}


def test_a_field_from_a_variable_shows_no_text_around_it(tmp_path):
    get = transform("get", "GetVariable", fields={"field": {"name": "x", "variable": "PRIVATE${REGION}"}})
    walked = walk(tmp_path, source("s", "a"), get)
    assert (walked.fields(), walked.expressions()["x"]) == ({"a": "s.a", "x": ""}, "${REGION}")
