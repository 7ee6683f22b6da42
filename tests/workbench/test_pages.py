"""The wheel serves every page, in both themes. The screenshots are left in the test's folder."""

import zipfile

from hatchling.builders.wheel import WheelBuilder
from playwright.sync_api import expect

from tests.commands import ROOT
from tests.server.serving import Served, write
from tests.servers.process import until
from tests.workbench import cold_store

PAGES = {
    "build/cold-store.flow.json?node=too_warm": "1 raised",
    "build/reports.sql": "step · live",
    "build/out/means.csv": "To read it in SQL",
    "operations/live": "produce",
    "operations/alarms": "Acknowledge",
    "operations/actions": "siren",
    "operations/devices": "Last seen",
    "operations/rejected": "<b>warm</b>",
    "operations/history": "or look at",
    "backtest": "in alarm",
    "backtest/models": "Train the models",
    "backtest/spark": "Run on Spark",
    "versions": "current",
}
TEXT_COLOURS = {"light": "rgb(23, 33, 43)", "dark": "rgb(228, 234, 240)"}
OVERFLOWING = """[document.documentElement, ...document.querySelectorAll('main, aside, nav')]
    .filter(each => each.scrollWidth > each.clientWidth + 1).map(each => each.className)"""


def test_the_wheel_draws_every_page_with_no_node_and_no_network(
    tmp_path, mosquitto, visit, cleanup
):
    (wheel,) = WheelBuilder(str(ROOT)).build(directory=str(tmp_path), versions=["standard"])
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(tmp_path / "site")
    with (tmp_path / "site/tidegate/server/static/index.html").open("a") as index:
        index.write('<meta name="from-the-wheel">')
    folder = write(tmp_path / "cold-store", cold_store.files(mosquitto))
    installed = {"PYTHONPATH": str(tmp_path / "site"), "PATH": ""}
    served = cleanup.enter_context(Served(folder, env=installed))
    until(lambda: any(each["connected"] for each in served.get("status")["inputs"]))
    cold_store.publish_last_minutes(mosquitto.client())
    until(lambda: served.get("status")["raised"] and (folder / "out/means.csv").exists())

    page = visit(served).page
    expect(page.locator("meta[name=from-the-wheel]")).to_be_attached()
    for number, (route, landmark) in enumerate(PAGES.items()):
        page.goto(f"{served.url}/#/{route}")
        expect(page.get_by_role("main")).to_contain_text(landmark)
        expect(page.get_by_role("alert")).to_have_count(0)
        assert page.evaluate(OVERFLOWING) == [], route
        for theme, colour in TEXT_COLOURS.items():
            page.emulate_media(color_scheme=theme)
            expect(page.locator("body")).to_have_css("color", colour)
            page.screenshot(path=tmp_path / f"{number:02}-{theme}.png")
