"""Input beyond the stated limits is refused, in a process that may use little memory and time."""

import subprocess
import sys

import pytest

from tests.support.projects import SmallProject, business_table, write

resource = pytest.importorskip("resource")

ENTITIES = "".join(f'<!ENTITY e{at + 1} "{f"&e{at};" * 10}">' for at in range(12))
BEYOND = {
    "a huge file": (None, "FILE_TOO_LARGE"),
    "deep XML": ("<a>" * 100_000 + "</a>" * 100_000, "BAD_XML"),
    "a huge element": (f"<data-vault-model><name>{'x' * 11_000_000}</name></data-vault-model>", "BAD_XML"),
    "entities that multiply": (
        f'<!DOCTYPE m [<!ENTITY e0 "x">{ENTITIES}]><m><tables>&e12;</tables></m>',
        "BAD_XML",
    ),
}


def capped_export(project):
    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (2**30, 2**30))
        resource.setrlimit(resource.RLIMIT_CPU, (60, 60))

    command = [
        sys.executable,
        "-m",
        "hop_lineage_provider",
        "export",
        "--to",
        "./out",
        "--strict",
        "--no-ops",
    ]
    done = subprocess.run(
        command, cwd=project.home, preexec_fn=cap, capture_output=True, text=True, check=False
    )
    assert done.returncode == 2, done.stderr
    return done.stderr


@pytest.mark.parametrize("case", BEYOND)
def test_a_model(tmp_path, case):
    project, (content, code) = SmallProject(tmp_path), BEYOND[case]
    file = write(project.home / "models" / "big.hdv", content or "")
    if content is None:
        with file.open("r+b") as sparse:
            sparse.truncate(4 * 2**30)
    assert f"{code}: {file}" in capped_export(project)


def test_deep_json(tmp_path):
    project = SmallProject(tmp_path)
    write(project.home / "project-config.json", "[" * 1_000_000)
    assert "nested too deeply" in capped_export(project)


def test_long_sql_deep_sql_and_endless_jinja(tmp_path):
    project = SmallProject(tmp_path)
    queries = ("SELECT " + "1," * 1_100_000, "SELECT " + "(" * 50_000, "{{ 'x' * 10 ** 11 }}")
    project.model("rules.hbv", *(business_table(f"t{at}", sql) for at, sql in enumerate(queries)))
    assert capped_export(project).count("SQL_NOT_PARSED") == 3


def test_jinja_past_its_limits_costs_only_its_own_table(tmp_path):
    project = SmallProject(tmp_path)
    greedy = "{% for a in range(99999) %}{{ 'x' * 999999 }}{% endfor %}"
    queries = (
        f"{{% set all %}}{greedy}{{% endset %}}SELECT 1",
        f"{{% macro all() %}}{greedy}{{% endmacro %}}SELECT {{{{ all() | length }}}}",
        "SELECT {{ ([['x' * 999999] * 9999] * 9999) | string | length }}",
        "SELECT {{ 'name' | lower }} FROM sat_person",
    )
    project.model("rules.hbv", *(business_table(f"t{at}", sql) for at, sql in enumerate(queries)))
    output = capped_export(project)
    assert (output.count("SQL_NOT_PARSED"), "table t3" in output) == (3, False)
