"""The workbench in a browser, driven with the mouse and keys as a person would."""

import json

from playwright.sync_api import expect

from tests.servers.process import until

PATIENCE = 60_000
LAPTOP = {"width": 1366, "height": 768}
READINGS = """\
ts,sensor,value
2026-06-01 08:00:00,boiler,70.5
2026-06-01 08:00:20,boiler,82.0
2026-06-01 08:00:40,boiler,95.5
2026-06-01 08:01:10,boiler,60.0
2026-06-01 08:01:30,pump,40.0
"""


def flow(**nodes):
    return {"version": 1, "nodes": nodes}


def node(type_, source=None, /, **settings):
    return {"type": type_, "inputs": {"in": [source]} if source else {}, "settings": settings}


def over_readings(**nodes):
    """Return a project whose flow starts with the node `readings`, which reads a file."""
    source = node("file_in", url="readings.csv")
    return {"readings.csv": READINGS, "main.flow.json": flow(readings=source, **nodes)}


class Workbench:
    def __init__(self, browser, served, route=""):
        self.served, self.complaints = served, []
        self._context = browser.new_context(
            viewport=LAPTOP, permissions=["clipboard-read", "clipboard-write"]
        )
        self.page = page = self._context.new_page()
        page.set_default_timeout(PATIENCE)
        page.on("pageerror", lambda error: self.complaints.append(error.stack))
        page.on("request", self._watch)
        page.goto(f"{served.url}/?token={served.token}#/{route}")
        self.settings = page.get_by_role("complementary", name="Settings")
        self.dialog = page.get_by_role("dialog")
        self.drawer = page.get_by_role("tabpanel")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._context.close()
        assert self.complaints == []

    def _watch(self, request):
        if not request.url.removeprefix("blob:").startswith(f"{self.served.url}/"):
            self.complaints.append(f"the page asked for {request.url}")

    def press(self, name):
        self.page.get_by_role("button", name=name, exact=True).click()

    def tab(self, name):
        self.page.get_by_role("tab", name=name).click()

    def follow(self, name):
        self.page.get_by_role("navigation").get_by_role("link", name=name).click()

    def field(self, label):
        return self.settings.get_by_label(label, exact=True)

    def node(self, name):
        return self.page.locator(f'.react-flow__node[data-id="{name}"]')

    def select(self, name):
        self.node(name).locator("h3").click()
        expect(self.field("Name")).to_have_value(name)

    def entry(self, title):
        palette = self.page.get_by_label("Palette")
        palette.get_by_label("Search nodes").fill(title)
        return palette.get_by_role("button", name=title, exact=True)

    def drop(self, title, x, y):
        """Drag a node from the palette to a point of the canvas."""
        self.entry(title).drag_to(self.page.locator(".canvas"), target_position={"x": x, "y": y})

    def port(self, spelt, side):
        name, _, port = spelt.partition(".")
        chosen = f'[data-handleid="{port}"]' if port else ""
        return self.node(name).locator(f".react-flow__handle.{side}{chosen}").first

    def wire(self, source, target):
        self.port(source, "source").hover()
        self.page.mouse.down()
        box = self.port(target, "target").bounding_box()
        self.page.mouse.move(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2, steps=4)
        self.page.mouse.up()

    def deploy(self, note=""):
        self.press("Deploy")
        self.dialog.get_by_role("textbox").fill(note)
        self.press("Deploy now")
        expect(self.dialog).to_be_hidden()

    def saved(self, condition, path="main.flow.json"):
        """Return a flow's nodes, once its file meets the condition."""

        def nodes():
            return json.loads((self.served.folder / path).read_text())["nodes"]

        until(lambda: condition(nodes()), explain=nodes)
        return nodes()
