"""The manual's examples run, its links lead somewhere, and it lists every code."""

import ast
import re
import shlex

import pytest
from click.testing import CliRunner

from hop_lineage_provider.cli.main import cli
from hop_lineage_provider.core import codes
from tests.support.samples import CITY_BIKES, ROOT, writable_copy

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(language):
    found = (
        (page, re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.S | re.M)) for page in PAGES
    )
    return [
        pytest.param(text, id=f"{page.stem}-{at}") for page, texts in found for at, text in enumerate(texts)
    ]


@pytest.fixture
def in_a_clone(tmp_path, monkeypatch):
    writable_copy(CITY_BIKES, tmp_path / "fixtures")
    monkeypatch.chdir(tmp_path)


@pytest.mark.usefixtures("in_a_clone")
@pytest.mark.parametrize("session", blocks("console"))
def test_a_command_prints_the_lines_that_are_shown(session):
    for command, *shown in (part.splitlines() for part in re.split(r"^\$ ", session, flags=re.M)[1:]):
        program, *arguments = shlex.split(command)
        result = CliRunner().invoke(cli, arguments, catch_exceptions=False)
        assert (program, result.exit_code) == ("hop-lineage", int(any("SLOW" in line for line in shown))), (
            result.output
        )
        assert [line for line in shown if line not in result.output] == []


@pytest.mark.usefixtures("in_a_clone")
@pytest.mark.parametrize("source", blocks("python"))
def test_python_runs_and_a_dag_is_valid(source):
    from airflow.sdk import DAG

    with DAG("around_the_example"):
        exec(source, names := {})
    assert any(name != "__builtins__" for name in names)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        file = page.parent / target if target else page
        assert file.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", file.read_text(), re.M)
            assert anchor in {re.sub(r"[^\w -]", "", one.lower()).replace(" ", "-") for one in headings}


def test_every_code_is_in_its_class_and_has_a_row_in_troubleshooting():
    raised = {
        (node.args[0].value, ast.unparse(node.func))
        for file in (ROOT / "hop_lineage_provider").rglob("*.py")
        for node in ast.walk(ast.parse(file.read_text()))
        if isinstance(node, ast.Call) and node.args and isinstance(node.args[0], ast.Constant)
        if re.search(r"(Error|Warning|Doubt|warn|warning|__init__)$", ast.unparse(node.func))
        and re.fullmatch(r"[A-Z_]+", str(node.args[0].value))
    }
    errors = codes.GATE_ERRORS | codes.INPUT_ERRORS | codes.SERVICE_ERRORS | codes.PAGE_ERRORS
    classes = {
        "GateError": codes.GATE_ERRORS,
        "(Input|File)Error": codes.INPUT_ERRORS,
        "(Service|Http)Error": codes.SERVICE_ERRORS,
        "Error|__init__": errors,
        "": codes.WARNINGS,
    }
    assert len(raised) > 100
    assert {
        (code, call)
        for code, call in raised
        if code not in next(members for pattern, members in classes.items() if re.search(pattern, call))
    } == set()
    in_any_class = set().union(*(members for name, members in vars(codes).items() if name.isupper()))
    rows = re.findall(r"^\| (`[^|]*)", (ROOT / "docs" / "troubleshooting.md").read_text(), re.M)
    assert in_any_class == errors | codes.WARNINGS == set(re.findall(r"[A-Z_]+", " ".join(rows)))
