"""The nodes of flows, as the workbench's forms have them."""

import json

from tests.docs.tables.markdown import listed, sentences, table
from tidegate.lang.flow.nodes import BUILT_IN

_VALUES = {
    "expression": "an expression",
    "argument": "an expression",
    "condition": "a condition",
    "summary": "an aggregate",
    "sql": "a query",
    "type": "a type",
    "column": "a column",
    "columns": "a list of columns",
    "name": "a name",
    "duration": "a length of time",
    "bracket": "text",
    "text": "text",
    "integer": "a whole number",
    "boolean": "true or false",
}


def nodes(group):
    return "\n".join(_node(each) for each in BUILT_IN.values() if each.group == group)


def _node(node):
    ports = [
        f"Ports {way}: {listed(names)}."
        for way, each in (("in", node.inputs), ("out", node.outputs))
        if (names := [port.name for port in each]) not in ([], [way])
    ]
    rows = ([f"`{each.name}`", each.title, _value(each), _notes(each)] for each in node.settings)
    head = f"#### `{node.name}`\n\n{sentences(node.help, *ports)}\n\n"
    return head + table(["setting", "in the form", "value", "notes"], rows)


def _value(setting):
    if setting.parts:
        return f"a list, each with {listed(part.name for part in setting.parts)}"
    kind = listed(setting.choices) or _VALUES[setting.widget]
    return f"{kind}, such as `{setting.example}`" if setting.example else kind


def _notes(setting):
    return sentences(
        setting.required and "Required.",
        setting.help,
        *(f"Only if `{name}` is {listed(values)}." for name, values in setting.only_if.items()),
        setting.default is not None and f"The default is `{_plain(setting.default)}`.",
    )


def _plain(value):
    return value if isinstance(value, str) else json.dumps(value)
