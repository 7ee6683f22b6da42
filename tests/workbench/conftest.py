import pytest
from playwright.sync_api import expect, sync_playwright

from tests.server.serving import Served, write
from tests.servers.process import program
from tests.workbench.driving import PATIENCE, Workbench

expect.set_options(timeout=PATIENCE)


@pytest.fixture(scope="module")
def browser():
    """Playwright keeps an event loop running, which must end before other tests start theirs."""
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program("chromium"))


@pytest.fixture
def visit(browser, cleanup):
    """Signs in to a server. The test fails if a script does, or if the page calls elsewhere."""
    return lambda served, route="": cleanup.enter_context(Workbench(browser, served, route))


@pytest.fixture
def open_project(tmp_path, visit, cleanup):
    """Takes the project's files, as texts or flows by their paths."""

    def open_(files, route=""):
        folder = tmp_path / "plant"
        folder.mkdir()
        write(folder, files)
        return visit(cleanup.enter_context(Served(folder)), route)

    return open_
