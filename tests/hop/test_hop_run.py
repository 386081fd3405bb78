"""Which file a task runs, and which file of the project that is."""

import pytest

from hop_lineage_provider.graph.run_files import match_file
from hop_lineage_provider.hop.hop_run import Unknown, runs_in_command
from hop_lineage_provider.hop.task_fields import run_in_source, runs_in_fields


def told(runs):
    return [run.unknown or run.path for run in runs]


@pytest.mark.parametrize(
    "command",
    [
        "/opt/hop/hop-run.sh -j dw -r local -f /p/a.hwf ",
        "hop-run.sh --file /p/a.hwf",
        "hop-run --file=/p/a.hwf",
        "./hop-run.sh -f=/p/a.hwf",
        "./hop-run.sh -o -f/p/a.hwf",
        "hop run -f '/p/a.hwf'",
        '"/opt/my hop/hop" run --file="/p/a.hwf"',
        "$HOP_HOME/hop-run.sh -lf /p/log.hwf -ps ';' -au -f /p/a.hwf > /tmp/log 2>&1",
        "{{ var.value.hop }}/hop-run.sh -f /p/a.hwf -p DAY={{ ds | replace('-', '') }}",
        "cd /opt/hop && HOP_OPTIONS='-Xmx2g -Da=b' ./hop-run.sh -f /p/a.hwf | tee log",
        "set -e\n# it's hop-run.sh -f b.hwf\nsh hop-run.sh \\\n  -r local \\\n  -f /p/a.hwf\necho done",
        "export DIR=/p; RUN=/opt/hop-run.sh; $RUN -f ${DIR}/a.hwf",
        "hop-run.sh -p DAY=$(date +%F),N=`wc -l < x` -f /p/a.hwf",
        "out=$(hop-run.sh -f /p/a.hwf)",
        "hop-run.sh -p '-f /p/b.hwf' -f /p/a.hwf",
        "if hop-run.sh -f /p/a.hwf; then echo 'hop-run.sh is done'; fi",
        "sudo -u hop timeout 2h hop-run.sh -f /p/a.hwf",
        "ssh etl@box 'cd /opt/hop; bash -lc \"./hop-run.sh -f /p/a.hwf\"'",
        "docker exec hop /opt/hop/hop-run.sh -f /p/a.hwf",
        "docker run --rm --name hop-run -e HOP_FILE_PATH=/p/a.hwf -e X='a b' apache/hop",
        "podman run --env=HOP_FILE_PATH=/p/a.hwf apache/hop",
        "HOP_FILE_PATH=/p/a.hwf docker compose run --env HOP_FILE_PATH hop",
        "docker run -e HOP_COMMAND=run -e 'HOP_COMMAND_PARAMETERS=-r local -f /p/a.hwf' apache/hop",
        r'cmd /c C:\hop\hop-run.bat -f "\p\a.hwf"',
        ["/bin/bash", "-c", "hop-run.sh -f /p/a.hwf"],
    ],
)
def test_the_usual_ways_to_start_hop(command):
    assert told(runs_in_command(command)) == ["/p/a.hwf"]


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("hop-run.sh -f a.hwf && hop-run.sh -f 'b c.hpl'", ["a.hwf", "b c.hpl"]),
        ("echo 'hop-run.sh -f a.hwf'; chmod +x hop-run.sh; hop-run.sh --version", []),
        ("cat > later.sh <<END\nhop-run.sh -f a.hwf\nEND", []),
        ("./workshop run -f a.hwf", []),
        ("hop-run.sh -f {{ params.file }}", [Unknown.TEMPLATE]),
        ("hop-run.sh {{ params.options }}", [Unknown.TEMPLATE]),
        ("{% if x %}hop-run.sh -f a.hwf{% endif %}", [Unknown.TEMPLATE]),
        ("hop-run.sh -f 'a.hwf", [Unknown.COMMAND]),
        ("hop-run.sh @options.txt", [Unknown.COMMAND]),
        ("ls *.hwf | xargs -n1 hop-run.sh -f", [Unknown.COMMAND]),
        ("if x; then F=a.hwf; else F=b.hwf; fi; hop-run.sh -f $F", ["${?}"]),
    ],
)
def test_several_runs_none_and_unknown_ones(command, expected):
    assert told(runs_in_command(command)) == expected


def test_only_the_fact_of_parameters_is_kept():
    (run,) = runs_in_command(
        "hop-run.sh -f sftp://me:tiger@box/a.hwf -p PASSWORD=tiger -s KEY=tiger -a Second"
    )
    assert (run.has_parameters, run.has_start_action, "tiger" in repr(run)) == (True, True, False)
    (run,) = runs_in_command("hop-run.sh -f a.hwf -p DV_WORKFLOW_EXECUTION_ID={{ wave }}")
    assert not run.has_parameters


ENTRY = {"name": "HOP_FILE_PATH", "value": "/p/a.hwf", "value_from": None}


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"image": "hop", "environment": {"HOP_FILE_PATH": "/p/a.hwf"}, "command": None}, ["/p/a.hwf"]),
        (
            {"image": "hop", "environment": {"HOP_FILE_PATH": "/p/a.hwf", "HOP_PROJECT_FOLDER": "/p/"}},
            ["${PROJECT_HOME}/a.hwf"],
        ),
        ({"image": "hop", "env_vars": [ENTRY]}, ["/p/a.hwf"]),
        ({"image": "hop", "env_vars": [str(ENTRY)]}, ["/p/a.hwf"]),
        ({"image": None, "pod_template_dict": {"spec": {"containers": [{"env": [ENTRY]}]}}}, ["/p/a.hwf"]),
        ({"image": "hop", "cmds": ["hop-run.sh"], "arguments": ["-f", "/p/a b.hwf"]}, ["/p/a b.hwf"]),
        ({"image": "hop", "env_vars": {"HOP_FILE_PATH": "{{ params.file }}"}}, [Unknown.TEMPLATE]),
        ({"bash_command": "hop-run.sh -f $F", "env": {"F": "/p/a.hwf"}}, ["/p/a.hwf"]),
        ({"bash_command": "true", "env": {"HOP_FILE_PATH": "/p/a.hwf"}}, []),
        (
            {"command": "Truncated. You can change this behaviour in x. 'hop-run.sh -f a"},
            [Unknown.NOT_STORED],
        ),
    ],
)
def test_a_tasks_fields(fields, expected):
    assert told(runs_in_fields(fields)) == expected


def test_the_plugins_operators_are_read_from_the_dags_source():
    source = """
HopWorkflowOperator(task_id="one", workflow="flows/a.hwf", project_name="dw")
hop.HopWorkflowOperator(task_id="two", workflow=f"flows/{name}.hwf")
HopWorkflowOperator(task_id="twice", workflow="a.hwf")
HopWorkflowOperator(task_id="twice", workflow="b.hwf")
"""
    runs = (run_in_source(source, "HopWorkflowOperator", task) for task in ("group.one", "two", "twice", "x"))
    assert told(runs) == ["${PROJECT_HOME}/flows/a.hwf", *[Unknown.NOT_STORED] * 3]


@pytest.mark.parametrize(
    ("path", "file"),
    [
        ("/srv/dw/flows/night.hwf", "flows/night.hwf"),
        (r"D:\dw\flows\..\flows\night.hwf", "flows/night.hwf"),
        ("./flows/night.hwf", "flows/night.hwf"),
        ("${PROJECT_HOME}/main.hwf", "main.hwf"),
        ("/srv/dw/old/main.hwf", "old/main.hwf"),
        ("$ROOT/flows/night.hwf", "flows/night.hwf"),
        ("${PROJECT_HOME}/other/main.hwf", None),
        ("/srv/dw/flows/main.hwf", None),
        ("/srv/dw/$FOLDER/main.hwf", None),
        ("/srv/dw/flows/${NAME}.hwf", None),
        ("/srv/dw/night.hwf", None),
        ("", None),
    ],
)
def test_a_path_of_the_machine_that_runs_hop(path, file):
    match = match_file(path, ["main.hwf", "old/main.hwf", "flows/night.hwf"])
    assert (match and match.file) == file
