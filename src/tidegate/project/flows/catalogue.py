"""The types of node as data, from which the workbench draws its palette and its forms."""

import re
from dataclasses import asdict
from functools import cache
from typing import Any, get_args

from tidegate.connectors.http.settings import HttpService
from tidegate.connectors.settings import InputSettings, OutputSettings
from tidegate.formats.settings import Settings
from tidegate.lang.flow.parts import Group, NodeType
from tidegate.lang.flow.settings import schema_of
from tidegate.project.flows.node_types import NodeTypes, model_of

Json = dict[str, Any]

_KINDS = {
    "bounded": "Rows that have an end, as those of a file.",
    "live": "Rows that keep coming.",
    "changing": "A result whose rows come and go, such as a running count.",
    "action": "A rule asking for something to be done.",
}
_TEMPLATE = {"x-widget": "template", "x-advanced": False}
_SHARED: dict[str, Json] = {
    "time": {"title": "Time column", "x-widget": "column", "x-advanced": False},
    "delay": {"x-widget": "duration"},
    "where": {"x-widget": "expression"},
    "csv": {"title": "CSV"},
    "ca_file": {"title": "CA file"},
    "qos": {"title": "QoS"},
    "payload": {"x-advanced": False},
    "title": _TEMPLATE,
    "body": _TEMPLATE,
    "table": {"x-advanced": False},
}
"""What a form needs to know of the settings that several connectors have."""
_OF_ACTIONS: dict[str, Json] = {
    "expires": {
        "type": "string",
        "title": "Actions expire after",
        "description": "By default 5 min, and never for a notification.",
        "x-widget": "duration",
        "x-advanced": True,
    },
    "rate": {
        "type": "string",
        "title": "Most actions",
        "examples": ["10 per min"],
        "x-advanced": True,
    },
}
_KEPT = ("type", "enum", "default", "description", "minimum", "maximum", "required")
_LENGTH = re.compile(r"[0-9]+ (ms|s|min|hr|days?)")
_LINK = re.compile(r"\[([^]]+)\]\([^)]+\)")


@cache
def catalogue() -> Json:
    groups = get_args(Group)
    types = sorted(NodeTypes().values(), key=lambda each: groups.index(each.group))
    return {"groups": list(groups), "kinds": _KINDS, "nodes": [_entry(each) for each in types]}


def _entry(node: NodeType) -> Json:
    settings = schema_of(node.settings)
    if model := HttpService if node.name == "service" else model_of(node.name):
        theirs = _form_of(model)
        theirs["properties"] |= _OF_ACTIONS if node.group == "Outputs" else {}
        own = settings["properties"]
        others = [each for each in theirs["properties"].items() if each[0] not in own]
        own.update(sorted(others, key=lambda each: bool(each[1].get("x-advanced"))))
        settings["required"] += [name for name in theirs["required"] if name != "url"]
    return {
        "type": node.name,
        "title": node.title,
        "group": node.group,
        "help": node.help,
        "inputs": [asdict(port) | {"accepts": list(port.accepts)} for port in node.inputs],
        "outputs": [asdict(port) for port in node.outputs],
        "settings": settings,
    }


def _form_of(model: type[Settings]) -> Json:
    schema = model.model_json_schema()
    form: Json = {"required": []} | _simplified(schema, schema.get("$defs", {}))
    common = {*InputSettings.model_fields, *OutputSettings.model_fields}
    for name, field in form["properties"].items():
        is_the_data = name not in common and field.get("type") in ("object", "array")
        is_advanced = name not in form["required"] and not is_the_data
        field.update({"x-advanced": is_advanced} | _SHARED.get(name, {}))
    return form


def _simplified(schema: Json, definitions: Json) -> Json:
    """Return a schema with no `$ref`, and with the first of any alternatives."""
    if "$ref" in schema:
        own = {key: value for key, value in schema.items() if key != "$ref"}
        return _simplified(definitions[schema["$ref"].rpartition("/")[2]] | own, definitions)
    if "anyOf" in schema:
        first = next(each for each in schema["anyOf"] if each.get("type") != "null")
        return _simplified(first | {k: v for k, v in schema.items() if k != "anyOf"}, definitions)
    simple = {key: schema[key] for key in _KEPT if schema.get(key) not in (None, [], {})}
    if "const" in schema:
        simple["enum"] = [schema["const"]]
    if "description" in simple:
        simple["description"] = _LINK.sub(r"\1", simple["description"])
    for key in ("items", "additionalProperties"):
        if isinstance(schema.get(key), dict):
            simple[key] = _simplified(schema[key], definitions)
    if "properties" in schema:
        simple["properties"] = {
            name: {"title": name.replace("_", " ").capitalize(), **_simplified(each, definitions)}
            for name, each in schema["properties"].items()
        }
    return simple | ({"x-widget": widget} if (widget := _widget(schema)) else {})


def _widget(schema: Json) -> str | None:
    if schema.get("format") == "password":
        return "secret"
    if _LENGTH.fullmatch(str(schema.get("default"))):
        return "duration"
    return None if "type" in schema else "json"
