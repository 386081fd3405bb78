"""The page on `hop-lineage serve`, for the tests to which Airflow would add nothing."""

import socket
import subprocess
import sys
from contextlib import ExitStack

import pytest

from tests.support.browser import lineage_page
from tests.support.page_projects import bikes, troubled
from tests.support.samples import COFFEE_ROASTER


@pytest.fixture(scope="session")
def served(tmp_path_factory):
    """The page's address, by project."""
    with ExitStack() as stack:

        def serve(home, *options):
            command = [
                sys.executable,
                "-m",
                "hop_lineage_provider",
                "serve",
                "--port",
                "0",
                "--project",
                home,
            ]
            server = stack.enter_context(
                subprocess.Popen([*command, *options], stdout=subprocess.PIPE, text=True)
            )
            stack.callback(server.kill)
            address = server.stdout.readline().strip()
            assert address, "serve ended at once"
            return address

        # Nothing listens at it.
        refusing = stack.enter_context(socket.socket())
        refusing.bind(("127.0.0.1", 0))
        home = bikes(tmp_path_factory.mktemp("repository"))
        yield {
            "bikes": serve(home, "--preview-rows", "5", "--env", home / "environments/prod.json"),
            "roaster": serve(COFFEE_ROASTER),
            "troubled": serve(troubled(tmp_path_factory.mktemp("page"), refusing=refusing.getsockname()[1])),
        }


@pytest.fixture
def page(browser):
    with lineage_page(browser) as opened:
        yield opened


@pytest.fixture
def show(served, page):
    return lambda query="", project="bikes": page.go(f"{served[project]}?{query}")
