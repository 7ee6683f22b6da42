"""The pages for whoever is on duty, and the backtest."""

import zipfile

from playwright.sync_api import expect

from tests.server.serving import PLANT
from tests.servers.process import until

MARKUP = "<img src=x onerror=\"document.title='ran'\"><b>m</b>"


def row_of(workbench, card, text):
    return workbench.page.get_by_role("region", name=card).get_by_role("row").filter(has_text=text)


def test_an_alarm_is_explained_acknowledged_and_shelved_and_actions_are_stopped(open_project):
    workbench = open_project(PLANT, "operations/alarms")
    page, served = workbench.page, workbench.served
    expect(page.get_by_text("No alarm is raised")).to_be_visible()
    served.ingest("Temperature", {"machine": "kiln", "value": 95.5})
    alarm = row_of(workbench, "Raised now", "kiln")
    alarm.get_by_role("button", name="Why").click()
    for told in ("95.5", "when t.value > 90", "Start(speed: 2)"):
        expect(workbench.dialog).to_contain_text(told)
    page.keyboard.press("Escape")
    workbench.press("Acknowledge")
    expect(alarm).to_contain_text("acknowledged")
    workbench.press("Shelve")
    workbench.dialog.get_by_label("Reason").fill("new lining")
    workbench.dialog.get_by_role("button", name="Shelve").click()
    expect(alarm).to_contain_text("new lining")

    workbench.press("Stop all actions")
    expect(page.get_by_role("button", name="Resume actions")).to_be_visible()
    served.ingest("Temperature", {"machine": "press", "value": 99})
    workbench.tab("Actions")
    expect(row_of(workbench, "Latest actions", "Fan/press")).to_contain_text("actions are stopped")
    workbench.press("Resume actions")
    workbench.dialog.get_by_role("button", name="Resume").click()
    until(lambda: not served.get("stop-all")["stopped"])
    page.get_by_label("Status").select_option("sent")
    expect(row_of(workbench, "Latest actions", "Fan/")).to_have_count(1)
    assert [each["target"] for each in served.written("fans.jsonl")] == ["Fan/kiln"]


def test_a_payload_of_html_is_text_on_every_page(open_project):
    workbench = open_project(PLANT, "operations")
    page, served = workbench.page, workbench.served
    served.ingest("Temperature", {"machine": MARKUP, "value": 95})
    served.client.post("/api/ingest/Temperature", content=MARKUP)

    def shown_in(place):
        expect(place).to_contain_text(MARKUP)
        assert page.locator("main img, main b").count() == 0

    shown_in(page.get_by_role("figure", name="value of Temperature"))
    for tab, card in [
        ("Devices", "Temperature"),
        ("Rejected and late", "Rejected"),
        ("Actions", "Latest actions"),
        ("Alarms", "Raised now"),
    ]:
        workbench.tab(tab)
        shown_in(page.get_by_role("region", name=card))
    workbench.press("Why")
    shown_in(workbench.dialog)
    page.keyboard.press("Escape")
    workbench.tab("History")
    page.get_by_label("Query").fill("SELECT machine FROM Temperatur")
    page.keyboard.press("Control+Enter")
    expect(page.get_by_role("alert")).to_contain_text("mean Temperature?")
    workbench.press("Temperature")
    shown_in(page.get_by_role("region", name="1 row"))
    workbench.follow("Backtest")
    shown_in(page.get_by_role("region", name="What would have fired"))
    assert page.title() != "ran"


def test_a_backtest_on_an_export_draws_both_versions_and_lists_what_differs(open_project):
    lines = (f"2024-03-01T00:0{n}:00Z,kiln,{v}\n" for n, v in enumerate([60, 80, 60, 95, 60]))
    workbench = open_project(PLANT | {"march.csv": "ts,machine,value\n" + "".join(lines)})
    page = workbench.page
    workbench.served.save("plant.tide", PLANT["plant.tide"].replace("> 90", "> 70"))
    workbench.follow("Backtest")
    expect(page.get_by_text("There are no rows in this period")).to_be_visible()
    page.get_by_label("Read Temperature from").select_option("march.csv")
    expect(page.get_by_text("2 added, 0 removed")).to_be_visible()
    tracks = page.get_by_role("region", name="Overheat kiln").locator(".track")
    spans = [each.locator('[data-mark="in alarm"]').count() for each in tracks.all()]
    assert (tracks.all_inner_texts(), spans) == (["running", "draft"], [1, 2])
    assert workbench.served.written("fans.jsonl") == []


def test_the_exported_application_is_downloaded(open_project):
    query = "CREATE STREAM r WITH (url = 'r.csv'); SELECT SUM(v) AS total FROM r"
    workbench = open_project({"r.csv": "v\n1\n", "a.sql": query}, "backtest/spark")
    with workbench.page.expect_download() as download:
        workbench.press("Spark application")
    with zipfile.ZipFile(download.value.path()) as archive:
        assert any(b"SparkSession" in archive.read(name) for name in archive.namelist())
