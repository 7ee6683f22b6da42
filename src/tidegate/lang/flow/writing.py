"""The one way in which a flow is written, made so that edits to different nodes merge by line.

Git refuses two changes to lines that touch. So every node and every position starts and ends with
lines that an edit to it leaves alone, and wires are kept in the node that they enter.
"""

import json
from collections.abc import Iterable, Mapping
from typing import Any

from tidegate.diagnostics import Source
from tidegate.lang.flow.document import read_flow

_inline = json.JSONEncoder(ensure_ascii=False).encode


def write_flow(document: object, name: str = "the flow") -> str:
    """`name` is for the messages, if the document does not have the shape of a flow."""
    flow = read_flow(Source(name, json.dumps(document)))
    parts = [_member(key, _inline(flow[key])) for key in ("version", "note") if key in flow]
    nodes = (_member(key, _node(node)) for key, node in _in_order(flow["nodes"]))
    positions = (_member(key, _position(at)) for key, at in _in_order(flow["positions"]))
    # A comma after the last position's brace would touch the line that moving its node changes.
    placed = _block(positions, between="\n,\n")
    parts += [_member("nodes", _block(nodes)), _member("positions", placed)]
    return _block(parts) + "\n"


def _node(node: Mapping[str, Any]) -> str:
    parts = [_member(key, _inline(node[key])) for key in ("type", "note") if key in node]
    if node["inputs"]:
        parts.append(_member("inputs", _inline(dict(_in_order(node["inputs"])))))
    settings = (_member(key, _setting(value)) for key, value in _in_order(node["settings"]))
    return _block([*parts, _member("settings", _block(settings))])


def _setting(value: Any) -> str:
    """Each row of a table has a line. A payload's keys keep the order that they are sent in."""
    if isinstance(value, list) and all(isinstance(row, dict) for row in value):
        return _block((_inline(dict(_in_order(row))) for row in value), "[]")
    return _inline(value)


def _position(at: Mapping[str, float]) -> str:
    return _block([f'"x": {round(at["x"])}, "y": {round(at["y"])}'])


def _in_order(members: Mapping[str, Any]) -> list[tuple[str, Any]]:
    return sorted(members.items(), key=lambda member: (member[0].casefold(), member[0]))


def _member(key: str, value: str) -> str:
    return f"{_inline(key)}: {value}"


def _block(items: Iterable[str], brackets: str = "{}", between: str = ",\n") -> str:
    body = between.join(items).replace("\n", "\n  ")
    return brackets[0] + (body and f"\n  {body}") + f"\n{brackets[1]}"
