"""Signing in, saving beside someone else, and versions."""

import json

from playwright.sync_api import expect

from tests.server.serving import PLANT
from tests.servers.process import until
from tests.workbench.driving import node, over_readings

FILTERS = {name: node("filter", "readings", where="value > 1") for name in ("mine", "theirs")}


def test_the_token_leaves_the_address_and_is_asked_for_after_signing_out(open_project):
    bench = open_project({})
    page = bench.page
    expect(page.get_by_text("What would you like to build?")).to_be_visible()
    assert bench.served.token not in page.url
    bench.press("Dark theme")
    page.reload()
    expect(page.locator("html")).to_have_attribute("data-theme", "dark")

    bench.press("Sign out")
    page.locator("input[name=token]").fill(bench.served.token)
    assert page.evaluate("localStorage['tidegate.token']") is None
    page.keyboard.press("Enter")
    expect(page.get_by_text("What would you like to build?")).to_be_visible()


def test_a_save_over_a_newer_version_is_refused_and_both_edits_can_be_kept(open_project):
    bench = open_project(over_readings(**FILTERS))
    page, folder = bench.page, bench.served.folder
    value = bench.field("Keep rows where: value")

    def someone_else_sets(name, where):
        document = json.loads((folder / "main.flow.json").read_text())
        document["nodes"][name]["settings"]["where"] = where
        (folder / ".next").write_text(json.dumps(document))
        (folder / ".next").replace(folder / "main.flow.json")

    def conditions(nodes):
        return [nodes[name]["settings"]["where"] for name in FILTERS]

    bench.select("mine")
    someone_else_sets("mine", "value > 2")
    expect(value).to_have_value("2")

    # From here on the page does not learn of the other's saves in time.
    with page.expect_event("requestfailed", lambda request: request.url.endswith("/api/files")):
        page.route("**/api/files", lambda route: route.abort())
    someone_else_sets("theirs", "value > 3")
    value.fill("4")
    expect(bench.dialog).to_contain_text("Someone else changed main.flow.json")
    assert conditions(bench.saved(bool)) == ["value > 2", "value > 3"]
    bench.press("Keep both")
    bench.saved(lambda nodes: conditions(nodes) == ["value > 4", "value > 3"])

    someone_else_sets("mine", "value > 5")
    value.fill("6")
    expect(bench.dialog).to_contain_text("value > 5")
    expect(bench.dialog.get_by_role("button", name="Keep both")).to_be_hidden()
    bench.press("Drop my changes")
    expect(value).to_have_value("5")
    assert conditions(bench.saved(bool)) == ["value > 5", "value > 3"]


def test_keeping_both_edits_keeps_my_note_on_the_flow(open_project):
    bench = open_project(over_readings())
    page, path = bench.page, bench.served.folder / "main.flow.json"
    expect(bench.node("readings")).to_be_visible()
    with page.expect_event("requestfailed", lambda request: request.url.endswith("/api/files")):
        page.route("**/api/files", lambda route: route.abort())
    path.write_text(json.dumps(over_readings(**FILTERS)["main.flow.json"]))
    bench.field("Note").fill("Mine")
    bench.press("Keep both")
    bench.saved(lambda nodes: "theirs" in nodes and '"Mine"' in path.read_text())


def test_a_file_is_made_renamed_and_deleted(open_project):
    bench = open_project({"taken.sql": "-- Not mine"})
    folder = bench.served.folder
    bench.press("New file")
    bench.dialog.get_by_role("button", name="SQL").click()
    bench.dialog.get_by_role("textbox").fill("draft")
    bench.press("Create")
    bench.page.get_by_role("textbox", name="draft.sql").fill("-- Mine")

    bench.press("Rename this file")
    bench.dialog.get_by_role("textbox").fill("taken")
    bench.press("Rename")
    expect(bench.dialog.get_by_role("alert")).to_be_visible()
    bench.dialog.get_by_role("textbox").fill("final")
    bench.press("Rename")
    expect(bench.page.get_by_role("heading", name="final.sql", exact=True)).to_be_visible()
    texts = {path.name: path.read_text() for path in folder.glob("*.sql")}
    assert texts == {"taken.sql": "-- Not mine", "final.sql": "-- Mine"}

    bench.press("Delete this file")
    bench.press("Delete")
    expect(bench.page.get_by_role("heading", name="taken.sql")).to_be_visible()
    assert not (folder / "final.sql").exists()


def test_a_deploy_says_what_it_changes_and_can_be_rolled_back(open_project):
    bench = open_project(PLANT, "build/plant.sql")
    page = bench.page
    expect(page.get_by_label("The run")).to_have_text("Running · version 1")
    editor = page.get_by_role("textbox", name="plant.sql")
    editor.fill("CREATE STREAM kelvin AS SELECT ts, value + 273.15 AS degrees FROM Temperature")
    bench.press("Deploy")
    expect(bench.dialog).to_contain_text("changedplant.sql")
    bench.press("Cancel")
    bench.deploy("In kelvin")
    expect(page.get_by_label("The run")).to_have_text("Running · version 2")

    bench.follow("Versions")
    expect(page.get_by_role("row", name="In kelvin")).to_contain_text("current")
    bench.press("Roll back to version 1")
    bench.press("Roll back")
    until(lambda: (bench.served.folder / "plant.sql").read_text() == PLANT["plant.sql"])
    bench.follow("Build")
    expect(editor).to_contain_text("fahrenheit")
