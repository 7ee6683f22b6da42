from playwright.sync_api import expect

from tests.server.serving import PLANT
from tests.servers.process import until
from tests.workbench.driving import READINGS

SOURCE = "CREATE STREAM readings WITH (url = 'readings.csv'); -- 🌡\n"
TWICE = "import tidegate as tg\n@tg.function\ndef twice(x: float) -> float: return 2 * x"


def test_sql_is_checked_completed_drawn_and_saved(open_project):
    bench = open_project({"readings.csv": READINGS, "main.sql": SOURCE})
    page, keys = bench.page, bench.page.keyboard
    bench.tab("Problems")
    page.get_by_role("textbox", name="main.sql").press("Control+End")
    keys.insert_text("CREATE STREAM hot AS SELECT * FROM readings WHERE valeu > 90")
    expect(page.locator(".cm-lintRange-error")).to_have_text("valeu")
    expect(bench.drawer).to_contain_text("Did you mean value?")

    for _ in "eu > 90":
        keys.press("Backspace")
    keys.press("Control+Space")
    page.get_by_role("option", name="value").first.click()
    keys.insert_text(" > 90")
    expect(bench.drawer).to_contain_text("no mistakes")
    page.get_by_label("Graph", exact=True).get_by_role("heading", name="hot").first.click()
    bench.tab("Preview")
    expect(bench.drawer.locator("tbody td:last-child")).to_have_text(["95.5"])
    wanted = SOURCE + "CREATE STREAM hot AS SELECT * FROM readings WHERE value > 90"
    until(lambda: (bench.served.folder / "main.sql").read_bytes() == wanted.encode())


def test_a_mistake_in_another_file_leads_to_its_line(open_project):
    design = PLANT["plant.tide"].replace("t.value > 90", "t.valeu > 90")
    bench = open_project(PLANT | {"plant.tide": design}, "build/tidegate.toml")
    bench.tab("Problems")
    bench.drawer.get_by_role("link", name="valeu").click()
    expect(bench.page.locator(".cm-activeLine")).to_contain_text("when t.valeu > 90")


def test_python_is_not_run_until_it_is_saved(open_project):
    bench = open_project(PLANT | {"functions.py": ""}, "build/functions.py")
    page, trace = bench.page, bench.served.folder / "ran"
    code = f"{TWICE}\nopen({str(trace)!r}, 'w').close()"
    page.get_by_role("textbox", name="functions.py").fill(code)
    bench.follow("plant.sql")
    page.get_by_role("textbox", name="plant.sql").fill("SELECT nothing FROM Temperature")
    expect(page.locator(".cm-lintRange-error")).to_have_text("nothing")
    expect(page.get_by_text("Saved", exact=True)).to_be_visible()
    assert not trace.exists()

    bench.follow("functions.py")
    bench.press("Save")
    until(trace.exists)
