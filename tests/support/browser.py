"""Debian's Chromium, and the Lineage page in it."""

import os
import shutil
from contextlib import contextmanager
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.samples import ROOT

_AXE = ROOT / "ui" / "node_modules" / "axe-core" / "axe.min.js"
# The headless shell builds no window for each test, which saves over a second each time.
_PROGRAMS = ("chromium-headless-shell", "chromium", "chromium-browser")
_PATIENCE_MS = 120_000


def _missing(what):
    (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(what)


@contextmanager
def chromium():
    program = next(filter(None, map(shutil.which, _PROGRAMS)), None) or _missing("Chromium is not installed")
    expect.set_options(timeout=_PATIENCE_MS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, timeout=_PATIENCE_MS)


class LineagePage:
    """One browser tab. `complaints` gathers the page's errors, and its requests to other hosts."""

    def __init__(self, context):
        self.tab = context.new_page()
        self.tab.set_default_timeout(_PATIENCE_MS)
        self.complaints = []
        #: HTTP statuses that the test provokes. Chromium logs each refused request as an error.
        self.expected_statuses = set()
        self.frame = self.tab.main_frame
        self.tab.on("console", self._on_console)
        self.tab.on("pageerror", lambda error: self.complaints.append(f"{error}\n{error.stack}"))
        self.tab.on("request", self._on_request)

    def go(self, url):
        self.tab.goto(url)
        return self.find_frame()

    def reload(self):
        self.tab.reload()
        return self.find_frame()

    def __call__(self, selector, **options):
        return self.frame.locator(selector, **options)

    def button(self, name):
        return self.frame.get_by_role("button", name=name, exact=True)

    def link(self, name):
        return self.frame.get_by_role("link", name=name)

    def text(self, text):
        return self.frame.get_by_text(text)

    def card(self, name):
        return self(f'.canvas .node[data-id^="dataset"][data-id$=":{name}"]')

    def tables(self, which=""):
        """The names of the tables drawn, once the page is at rest."""
        self.settle()
        titles = self(f'.canvas .node[data-id^="dataset"]{which} > title').all_text_contents()
        return {title.partition("\n")[0] for title in titles}

    def settle(self):
        self("main").wait_for()
        self.frame.evaluate("new Promise(done => requestAnimationFrame(() => setTimeout(done)))")
        expect(self(".loading")).to_have_count(0)

    def download(self, button):
        with self.tab.expect_download() as download:
            self.button(button).click()
        return download.value.path()

    def copied(self, button):
        self.button(button).click()
        expect(self.button("Copied")).to_be_visible()
        return self.frame.evaluate("navigator.clipboard.readText()")

    def accessibility_faults(self):
        """What axe calls serious or critical."""
        if not _AXE.is_file():
            _missing("axe is not installed; run scripts/check-ui")
        self.settle()
        self.frame.evaluate(f"window.axe || (() => {{ {_AXE.read_text()} }})()")
        found = self.frame.evaluate(
            "axe.run({resultTypes: ['violations']}).then(result => result.violations)"
        )
        serious = (fault for fault in found if fault["impact"] in ("serious", "critical"))
        return [
            (fault["id"], node["html"], node["failureSummary"])
            for fault in serious
            for node in fault["nodes"]
        ]

    def find_frame(self):
        self.frame = self.tab.main_frame
        if "/plugin/" in self.tab.url:
            self.frame = self.tab.wait_for_selector('iframe[title="Lineage"]').content_frame()
        self.settle()
        return self

    def _on_console(self, message):
        source = message.location["url"]
        # Airflow's own pages may complain of their own matters.
        ours = "/hop-lineage/" in source or "/plugin/" not in self.tab.url
        provoked = any(f"status of {status}" in message.text for status in self.expected_statuses)
        if message.type == "error" and ours and not provoked:
            self.complaints.append(f"{source}: {message.text}")

    def _on_request(self, request):
        address = urlsplit(request.url)
        if address.scheme in ("http", "https") and address.hostname != "127.0.0.1":
            self.complaints.append(f"A request to another host: {request.url}")


@contextmanager
def lineage_page(browser, server=None, user="admin", **options):
    """With an Airflow `server`, the tab is logged in. Leaving the block asserts that nothing went wrong."""
    # So wide that the samples' views open whole, beside a panel, and every card can be clicked.
    options = {"viewport": {"width": 3000, "height": 950}, "reduced_motion": "reduce", **options}
    with browser.new_context(permissions=["clipboard-read", "clipboard-write"], **options) as context:
        if server:
            path = urlsplit(server.url).path + "/"
            context.add_cookies(
                [{"name": "_token", "value": server.token(user), "domain": "127.0.0.1", "path": path}]
            )
        page = LineagePage(context)
        yield page
        assert not page.complaints, page.complaints
