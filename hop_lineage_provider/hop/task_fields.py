"""Which Hop files an Airflow task runs, from its fields as plain values."""

import ast
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress

from hop_lineage_provider.hop.hop_run import HopRun, Unknown, mentions_hop, runs_in_command, runs_in_container

#: Those of the Bash, SSH, Docker and Kubernetes operators. A pod's command is the last two, joined.
COMMAND_FIELDS = ("bash_command", "command", "cmds", "arguments")
VARIABLE_FIELDS = ("env", "environment", "env_vars", "pod_template_dict")
#: airflow-hop-plugin's operators, each with the argument that names its file.
PLUGIN_OPERATORS = {"HopWorkflowOperator": "workflow", "HopPipelineOperator": "pipeline"}

_CUT_BY_AIRFLOW = "Truncated. You can change this behaviour"


def runs_in_fields(fields: Mapping[str, object]) -> list[HopRun]:
    """A task with the field `image` starts a container."""
    texts = [value for value in fields.values() if isinstance(value, str)]
    if any(text.startswith(_CUT_BY_AIRFLOW) and mentions_hop(text) for text in texts):
        return [HopRun(unknown=Unknown.NOT_STORED)]
    variables = dict(pair for name in VARIABLE_FIELDS for pair in _variables(fields.get(name)))
    parts = [_parsed(fields[name]) for name in COMMAND_FIELDS if fields.get(name)]
    if len(parts) == 1 and isinstance(parts[0], str):
        runs = runs_in_command(parts[0], variables)
    else:
        words = [str(word) for part in parts for word in (part if isinstance(part, list | tuple) else [part])]
        runs = runs_in_command(words, variables)
    return runs or (runs_in_container(variables) if "image" in fields else [])


def run_in_source(source: str, operator: str, task_id: str) -> HopRun:
    """Airflow does not store the file of an airflow-hop-plugin task, but it does store the Dag's source.

    Only a call that writes out both the task's id and the path counts.
    """
    found = set()
    with suppress(SyntaxError, ValueError):
        for call in ast.walk(ast.parse(source)):
            if isinstance(call, ast.Call) and ast.unparse(call.func).rpartition(".")[2] == operator:
                given = {one.arg: _text(one.value) for one in call.keywords}
                own_id = given.get("task_id")
                # A task group puts its id in front.
                if own_id and f".{task_id}".endswith(f".{own_id}"):
                    path = given.get(PLUGIN_OPERATORS[operator])
                    found.add((path, given.get("project_name"), "hop_params" in given or "params" in given))
    path, project, has_parameters = found.pop() if len(found) == 1 else (None, None, False)
    if not path:
        return HopRun(unknown=Unknown.NOT_STORED)
    return HopRun(f"${{PROJECT_HOME}}/{path}", project, has_parameters=has_parameters)


def _text(node: ast.expr) -> str | None:
    return node.value if isinstance(node, ast.Constant) and isinstance(node.value, str) else None


def _parsed(value: object) -> object:
    """Some releases of Airflow store a list or a Kubernetes object as Python prints it."""
    if isinstance(value, str) and re.match(r"\[['\"{]|\{['\"]", value):
        with suppress(SyntaxError, ValueError):
            return ast.literal_eval(value)
    return value


def _variables(value: object) -> Iterator[tuple[str, str]]:
    """From a mapping, or from Kubernetes' entries of `name` and `value` at any depth."""
    value = _parsed(value)
    if isinstance(value, list | tuple):
        for item in value:
            yield from _variables(item)
    elif isinstance(value, Mapping):
        if "name" in value and {"value", "value_from", "valueFrom"} & value.keys():
            elsewhere = value.get("value_from") or value.get("valueFrom")
            yield str(value["name"]), "${?}" if elsewhere else str(value.get("value") or "")
            return
        for name, item in value.items():
            yield from [(str(name), item)] if isinstance(item, str) else _variables(item)
