from playwright.sync_api import expect

from tests.workbench.driving import node, over_readings

HOT = {
    "hot": node("filter", "readings", where="value > 80"),
    "kept": node("file_out", "hot", url="hot.jsonl"),
}


def test_a_flow_is_built_copied_and_undone_with_the_keyboard(open_project):
    bench = open_project(over_readings())
    keys = bench.page.keyboard

    bench.node("readings").press("Enter")
    keys.press("/")
    keys.type("filt")
    keys.press("Enter")
    bench.field("Keep rows where: value").fill("80")
    keys.press("Escape")
    expect(bench.node("filter")).to_be_focused()
    keys.press("e")
    expect(bench.field("Name")).to_be_focused()
    bench.field("Name").fill("hot")
    keys.press("Enter")
    assert bench.saved(lambda nodes: "hot" in nodes)["hot"] == HOT["hot"]

    for chord in ("Control+a", "Control+c", "Control+v"):
        keys.press(chord)
    copied = bench.saved(lambda nodes: len(nodes) == 4)
    assert copied["hot_2"] == node("filter", "readings_2", where="value > 80")

    keys.press("Delete")
    expect(bench.node("hot_2")).to_be_hidden()
    keys.press("Control+z")
    expect(bench.node("hot_2")).to_be_visible()
    for _ in range(3):
        keys.press("Control+z")
    assert not bench.saved(lambda nodes: "filter" in nodes)["filter"].get("settings")
    keys.press("Control+Shift+z")
    bench.saved(lambda nodes: nodes["filter"] == HOT["hot"])


def test_kinds_of_wire_differ_in_more_than_colour_and_cannot_be_mixed_up(open_project, mosquitto):
    bench = open_project(
        over_readings(
            live=node("mqtt_in", url=mosquitto.url("x"), columns=[{"name": "v", "type": "INT"}]),
            recent=node("bracket_window", "live", range="1 min"),
            again=node("filter", "recent", where="v > 0"),
            alarm=node("alarm", "readings", when="value > 80"),
            told=node("file_out", "alarm.raised", url="told.jsonl"),
        )
    )
    page = bench.page
    expect(page.locator(".wire-label")).to_have_count(4)
    strokes = page.locator(".react-flow__edge .wire").evaluate_all(
        """wires => wires.map(wire => {
            const style = getComputedStyle(wire);
            return [wire.dataset.tone, style.stroke, style.strokeDasharray + style.strokeWidth];
        })"""
    )
    kinds, colours, shapes = map(set, zip(*strokes, strict=True))
    assert kinds == {"bounded", "live", "changing", "action"}
    assert len(colours) == len(shapes) == 4

    before = (bench.served.folder / "main.flow.json").read_text()
    for source, target, reason in [
        ("recent", "alarm", "this wire carries changing data"),
        ("alarm.cleared", "again", "this wire carries a rule's actions"),
        ("again", "recent", "would make a loop"),
    ]:
        bench.wire(source, target)
        expect(page.locator(".toasts")).to_contain_text(reason)
    expect(page.get_by_role("button", name="Undo")).to_be_disabled()
    assert (bench.served.folder / "main.flow.json").read_text() == before


def test_a_node_goes_into_a_wire_and_a_loose_wire_asks_for_a_node(open_project):
    bench = open_project(over_readings(**HOT))
    page = bench.page
    bench.entry("Deduplicate").drag_to(page.locator('.wire-label[data-id="readings → hot.in"]'))
    nodes = bench.saved(lambda nodes: "dedup" in nodes)
    assert [nodes[x]["inputs"] for x in ("dedup", "hot")] == [
        {"in": ["readings"]},
        {"in": ["dedup"]},
    ]

    bench.port("hot", "source").drag_to(
        page.locator(".canvas"), target_position={"x": 500, "y": 60}
    )
    bench.dialog.get_by_role("button", name="Alarm", exact=True).click()
    assert bench.saved(lambda nodes: "alarm" in nodes)["alarm"]["inputs"] == {"in": ["hot"]}


def test_a_node_is_previewed_and_a_test_row_touches_nothing(open_project):
    bench = open_project(
        over_readings(**HOT, alarm=node("alarm", "hot", when="value > 90", per=["sensor"]))
    )
    bench.select("hot")
    bench.tab("Preview")
    expect(bench.drawer.locator("tbody td:last-child")).to_have_text(["82", "95.5"])
    bench.field("Keep rows where: value").fill("90")
    expect(bench.drawer.locator("tbody td:last-child")).to_have_text(["95.5"])

    bench.tab("Test")
    bench.drawer.get_by_label("sensor").fill("kiln")
    bench.drawer.get_by_label("value").fill("400")
    bench.press("Inject")
    expect(bench.drawer).to_contain_text("alarm would be raised for kiln")
    expect(bench.drawer.get_by_role("cell", name="400")).to_be_visible()
    assert [row["value"] for row in bench.served.written("hot.jsonl")] == [82, 95.5]


def test_every_kind_of_node_has_a_form(open_project):
    bench = open_project(over_readings())
    bench.select("readings")
    for kind in bench.served.get("catalogue")["nodes"]:
        bench.entry(kind["title"]).click()
        expect(bench.field("Name")).to_have_value(kind["type"])
        settings = kind["settings"]["properties"].values()
        if any(each.get("x-advanced") and "x-when" not in each for each in settings):
            bench.settings.get_by_text("More settings").last.click()
            expect(bench.settings.locator(".more .field").first).to_be_visible()
        shown = bench.settings.inner_text()
        assert [x["title"] for x in settings if "x-when" not in x and x["title"] not in shown] == []
        bench.press("Remove this node")
