"""The manual's examples run, and its links and paths lead somewhere."""

import re
import shlex
from pathlib import Path

import pytest

from tests.support.command import hop_lineage
from tests.support.samples import CITY_BIKES, COFFEE_ROASTER, ROOT, writable_copy

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
PACKAGE = ROOT / "hop_lineage_provider"
COMMAND = r"^(?:\$ )?hop-lineage "
#: URLs in Airflow that start like one of our folders.
PAGE_ADDRESSES = {"plugin/hop-lineage", "dags/<id>/plugin/hop-lineage-dag"}


def blocks(language, holding=""):
    found = (
        (page, re.findall(rf"^```(?:{language})\n(.*?)^```", page.read_text(), re.S | re.M)) for page in PAGES
    )
    return [
        pytest.param(text, id=f"{page.stem}-{at}")
        for page, texts in found
        for at, text in enumerate(texts)
        if re.search(holding, text, re.M)
    ]


@pytest.fixture
def in_a_clone(tmp_path, monkeypatch):
    """With no network: the examples name servers that are not the tests' own."""
    for sample in (CITY_BIKES, COFFEE_ROASTER):
        writable_copy(sample, tmp_path / "fixtures")
    monkeypatch.chdir(tmp_path)
    for name in ("socket.getaddrinfo", "socket.socket.connect"):
        monkeypatch.setattr(name, lambda *_, **__: pytest.fail("Mark this example with `# needs a server`."))


@pytest.mark.usefixtures("in_a_clone")
@pytest.mark.parametrize("session", blocks("console") + blocks("sh|bash", holding=COMMAND))
def test_a_command_prints_the_lines_that_are_shown(session):
    before, *parts = re.split(COMMAND, session, flags=re.M)
    assert not before
    for command, *shown in (part.splitlines() for part in parts):
        arguments = shlex.split(command, comments=True)
        if re.search(r"# (needs|starts) a server", command):
            # It cannot run here, but the command and its options must exist.
            hop_lineage(*arguments, "--help")
            continue
        result = hop_lineage(*arguments, status=int(any("SLOW" in line for line in shown)))
        assert [line for line in shown if line not in result.output] == []
        if "-o" in arguments:
            assert Path(arguments[arguments.index("-o") + 1]).stat().st_size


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


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_every_path_of_ours_that_is_named_exists(page):
    code = " ".join(re.findall(r"```.*?```|`[^`]+`", page.read_text(), re.S))
    words = set(re.findall(r"[\w.<>${}:/*-]+", code))
    folders = {one.name for base in (ROOT, PACKAGE) for one in base.iterdir() if one.is_dir()} - {".venv"}
    paths = {
        word
        for word in words - PAGE_ADDRESSES
        if word.endswith((".py", ".ts", ".tsx")) or ("/" in word and word.split("/")[0] in folders)
    }
    assert {path for path in paths if not ((ROOT / path).exists() or (PACKAGE / path).exists())} == set()


@pytest.mark.parametrize("name", ["code-tour", "extending"])
def test_the_names_in_the_contributors_pages_are_in_the_code(name):
    sources = [*PACKAGE.rglob("*.py"), *(ROOT / "tests").rglob("*.py")]
    known = {word for file in sources for word in re.findall(r"\w+", file.read_text())}
    assert set(re.findall(r"`(\w+)`", (ROOT / "docs" / f"{name}.md").read_text())) - known == set()


def test_the_readme_leads_to_every_page():
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in PAGES[0].read_text()] == []
