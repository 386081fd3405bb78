"""The manual's examples run, and its links lead somewhere."""

import re
import shlex

import pytest
from click.testing import CliRunner

from hop_lineage_provider.cli.main import cli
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
