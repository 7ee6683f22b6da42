"""Flows, written briefly."""

import json
from contextlib import closing

from tests.commands import at
from tidegate.diagnostics import TidegateError
from tidegate.lang.flow import write_flow
from tidegate.project.files import DRAFTS
from tidegate.project.flows.checking import flow_report
from tidegate.project.options import Options
from tidegate.project.project import Project

READINGS = [
    {"ts": at(second), "sensor": sensor, "value": value}
    for second, sensor, value in [
        (10, "a", 4.0),
        (20, "b", 95.0),
        (40, "a", 96.0),
        (65, "b", 2.0),
        (70, "a", 97.0),
        (200, "a", 3.0),
        (250, "b", 2.0),
    ]
]
COLUMNS = "ts TIMESTAMP, sensor STRING, value DOUBLE"


def node(type_, inputs=None, /, **settings):
    """`inputs` are the wires into the port `in`, or all ports. A `_` may end a setting's name."""
    ports = inputs if isinstance(inputs, dict) else {"in": inputs} if inputs else {}
    settings = {name.removesuffix("_"): value for name, value in settings.items()}
    return {"type": type_, "inputs": ports, "settings": settings}


def declared(columns=COLUMNS):
    return [dict(zip(("name", "type"), x.split(), strict=True)) for x in columns.split(",")]


def formulas(**values):
    return [{"name": name, "value": value} for name, value in values.items()]


def file_in(url="readings.jsonl", columns=COLUMNS, **settings):
    return node("file_in", url=url, columns=declared(columns), **settings)


def live_in(url="mqtt://localhost/plant/{sensor}", columns=COLUMNS, **settings):
    return node("mqtt_in", url=url, columns=declared(columns), **settings)


def out(source, url="-", **settings):
    return node("file_out", source, url=url, **settings)


def draw(shell, name="plant", /, **nodes):
    shell.write(f"{name}.flow.json", json.dumps({"nodes": nodes}, indent=2))


def checked(folder, /, **nodes):
    """Check a flow that is not saved, as the server does."""
    file, document, found = folder / "plant.flow.json", {"nodes": nodes}, ()
    before = DRAFTS.set({file: write_flow(document)})
    try:
        with closing(project := Project.load([folder], Options())):
            project.secrets.needed = False
            project.compile()
    except TidegateError as error:
        found = error.diagnostics
    finally:
        DRAFTS.reset(before)
    return flow_report(project, found, folder, file, document)


def places(result):
    """Return each mistake's node, code, and port or field."""
    return sorted(
        (each["node"], each["code"], each["port"] or ".".join(map(str, each["field"] or ())))
        for each in result["mistakes"]
    )
