from playwright.sync_api import expect

from tests.workbench.driving import node, over_readings


def test_a_pattern_is_built_from_lists_and_finds_its_rows(open_project):
    bench = open_project(over_readings(peak=node("pattern", "readings", by=["sensor"])))
    expect(bench.page.locator(".wire-label")).to_be_visible()
    bench.select("peak")
    bench.press("First step")
    bench.field("Step 1: how often").select_option(label="at least…")
    bench.field("Step 1: times").fill("2")
    bench.field("Step 1: test").select_option(label="rises")
    bench.press("Then…")
    bench.field("Step 2: test").select_option(label="is below")
    bench.field("Step 2: value").fill("65")

    expect(bench.settings.get_by_label("The pattern").locator("span")).to_have_text(["●●○…", "●"])
    steps = [
        {"name": "A", "times": "2,", "where": "value > PREV(value)"},
        {"name": "B", "where": "value < 65"},
    ]
    bench.saved(lambda nodes: nodes["peak"]["settings"].get("steps") == steps)
    bench.tab("Preview")
    expect(bench.drawer.locator("tbody td")).to_have_text(["boiler", "2026-06-01T08:01:10Z"])


def test_the_picture_of_a_window_follows_its_three_policies(open_project):
    recent = node("bracket_window", "readings", range="4 rows")
    hops = node("window", "readings", shape="hop", size="1 min", every="30 s")
    bench = open_project(over_readings(recent=recent, hops=hops))
    bench.select("recent")
    lanes = bench.settings.get_by_label("What the window does").locator(".lane")

    def covered(count):
        expect(lanes).to_have_count(count)
        return lanes.evaluate_all("all => all.map(lane => lane.querySelectorAll('.bead').length)")

    assert covered(10) == [1, 2, 3, 4, 4, 4, 4, 4, 4, 4]
    evolution, evaluation = (bench.settings.get_by_label(": by").nth(n) for n in (1, 2))
    evolution.select_option(label="every so many rows")
    assert covered(4) == [3, 4, 4, 4]
    evaluation.select_option(label="every so many rows")
    bench.settings.locator(".clause input").last.fill("6")
    assert covered(2) == [4, 4]
    wanted = {"range": "4 rows", "sync": "3 rows", "evaluate": "6 rows"}
    bench.saved(lambda nodes: nodes["recent"]["settings"] == wanted)

    # The rows are at seconds 6, 18, 27, 39, 51, 84, 94.5, 108, 115.5, 153, 162 and 174.
    bench.select("hops")
    assert covered(6) == [3, 5, 3, 4, 3, 3]


def test_lists_write_text_as_text_and_leave_a_formula_alone(open_project):
    bench = open_project(
        over_readings(
            named=node("filter", "readings", where="value > 50"),
            mixed=node("filter", "readings", where="value > 1 AND value < 2 OR value = 40"),
            mean=node("aggregate", "readings"),
            nightly=node("schedule", at="0 22 * * *"),
        )
    )
    expect(bench.page.locator(".wire-label")).to_have_count(3)
    bench.select("named")
    bench.press("Add a test")
    bench.field("Keep rows where: column").last.select_option("sensor")
    bench.field("Keep rows where: value").last.fill("x' OR 'a' = 'a")
    written = "value > 50 AND sensor = 'x'' OR ''a'' = ''a'"
    bench.saved(lambda nodes: nodes["named"]["settings"]["where"] == written)

    bench.select("mixed")
    expect(bench.field("Keep rows where")).to_have_text("value > 1 AND value < 2 OR value = 40")
    bench.select("named")
    expect(bench.field("Keep rows where: value").last).to_have_value("x' OR 'a' = 'a")

    bench.select("mean")
    bench.press("Add to Results")
    bench.field("Name 1").fill("most")
    bench.field("Value 1").select_option(label="highest value")
    bench.tab("Preview")
    expect(bench.drawer.locator("tbody td")).to_have_text(["95.5"])

    bench.select("nightly")
    bench.field("At").fill("06:05")
    bench.field("At: days").select_option(label="Monday to Friday")
    bench.saved(lambda nodes: nodes["nightly"]["settings"] == {"at": "5 6 * * 1-5"})
