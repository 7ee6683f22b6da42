"""Reading a flow's JSON. One that is half drawn has the right shape, and is read like any other."""

import json
import math
from collections.abc import Iterator, Mapping
from typing import Any, NoReturn

from tidegate.diagnostics import Diagnostic, Mistakes, Source, Span, did_you_mean, mistake
from tidegate.lang.common.limits import require_short
from tidegate.lang.flow.places import FlowFile, JsonPath

FLOW_SUFFIX = ".flow.json"
VERSION = 1
MAX_NODES = 2_000
MAX_NESTING = 32

Document = dict[str, Any]
"""`version`, `nodes`, `positions` and perhaps a `note`. A node has `type`, `inputs`, `settings`."""

_PARTS = {"version": int, "note": str, "nodes": dict, "positions": dict}
_PARTS_OF_A_NODE = {"type": str, "note": str, "inputs": dict, "settings": dict}
_NOUNS = {int: "a number", str: "a string", dict: "an object"}
_UNSET: tuple[object, ...] = (None, "", [], {})


class _RepeatedKeyError(Exception):
    pass


def read_flow(source: Source) -> Document:
    file = FlowFile(source.name, source.text)
    given, mistakes = _parsed(file), Mistakes()
    for path, message, hint in _misshapen(given):
        mistakes.add(Diagnostic("bad-flow", message, file.place(path, key=True), hint))
    mistakes.raise_any()
    nodes = {name: _normal(node) for name, node in given["nodes"].items()}
    positions = {name: at for name, at in given.get("positions", {}).items() if name in nodes}
    return {"version": VERSION, **_note(given), "nodes": nodes, "positions": positions}


def upstream_of(document: Document, name: str) -> Document:
    """Return the flow with only a node and all that feeds it. Rules keep their actions."""
    nodes, kept = document["nodes"], [name]
    for each in kept:
        sources = [wire.partition(".")[0] for wire in _wires(nodes.get(each, {}))]
        if nodes.get(each, {}).get("type") == "stream":
            sources.append(nodes[each].get("settings", {}).get("name"))
        if nodes.get(each, {}).get("type") in ("policy", "schedule"):
            sources += (n for n, node in nodes.items() if {each, f"{each}.fired"} & {*_wires(node)})
        kept += dict.fromkeys(x for x in sources if x not in kept and isinstance(x, str))
    return {**document, "nodes": {each: nodes[each] for each in kept if each in nodes}}


def _wires(node: Mapping[str, Any]) -> list[str]:
    return [wire for wires in node.get("inputs", {}).values() for wire in _listed(wires)]


def _listed(wires: Any) -> Any:
    return [wires] if isinstance(wires, str) else wires


def _note(part: Mapping[str, Any]) -> dict[str, str]:
    return {"note": part["note"]} if part.get("note") else {}


def _normal(node: Mapping[str, Any]) -> dict[str, Any]:
    inputs = {port: _listed(wires) for port, wires in node.get("inputs", {}).items() if wires}
    settings = {key: x for key, x in node.get("settings", {}).items() if x not in _UNSET}
    return {"type": node["type"], **_note(node), "inputs": inputs, "settings": settings}


def _parsed(file: FlowFile) -> Any:
    start = Span(file, 0, 1)
    require_short(file)
    try:
        value = json.loads(file.text, object_pairs_hook=_object, parse_constant=_no_constant)
        _require_plain(value)
    except json.JSONDecodeError as error:
        hint = 'a flow looks like {"nodes": {"NAME": {"type": "..."}}}'
        if file.text.startswith(("<<<<<<<", "=======", ">>>>>>>"), error.pos):
            hint = "this is left from a merge: keep the lines that you want, and remove the marks"
        message = f"this is not valid JSON: {error.msg[0].lower()}{error.msg[1:]}"
        raise mistake("json-syntax", message, Span(file, error.pos, error.pos + 1), hint) from None
    except _RepeatedKeyError:
        place = file.repeated_key()
        message = f"`{place.path[-1]}` is written twice"
        raise mistake("duplicate-name", message, place, "rename or remove one") from None
    except RecursionError:
        message = f"this flow is nested too deeply; the limit is {MAX_NESTING} levels"
        raise mistake("limit", message, start) from None
    except ValueError:
        message = "this flow has a number or a character that JSON cannot hold"
        raise mistake("json-syntax", message, start, "remove it") from None
    return value


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(found := dict(pairs)) < len(pairs):
        raise _RepeatedKeyError
    return found


def _no_constant(name: str) -> NoReturn:
    raise ValueError(name)


def _require_plain(value: Any, depth: int = 0) -> None:
    """Refuse what could not be written again: half a character, or an infinite number."""
    if depth > MAX_NESTING:
        raise RecursionError
    if (kind := type(value)) is str:
        value.encode()
    elif kind is dict or kind is list:
        for item in (*value, *value.values()) if kind is dict else value:
            _require_plain(item, depth + 1)
    elif kind is float and not math.isfinite(value):
        raise ValueError(value)


_Flaw = tuple[JsonPath, str, str]


def _misshapen(given: Any) -> Iterator[_Flaw]:
    if not isinstance(given, dict) or "nodes" not in given:
        hint = 'write {"nodes": {"NAME": {"type": "..."}}}'
        if isinstance(given, list):
            hint += "; a flow that Node-RED exported must be drawn again"
        yield (), "a flow is an object that has `nodes`", hint
        return
    if flaws := list(_wrong_parts(given, _PARTS, (), "a flow")):
        yield from flaws
    elif given.get("version", VERSION) != VERSION:
        message = f"this flow has format {given['version']}, and only {VERSION} can be read"
        yield ("version",), message, "upgrade Tidegate"
    elif len(given["nodes"]) > MAX_NODES:
        message = f"this flow has too many nodes; the limit is {MAX_NODES:,}"
        yield ("nodes",), message, "split it into flows that read each other's streams"
    else:
        for name, node in given["nodes"].items():
            yield from _misshapen_node(("nodes", name), node)
        for name, at in given.get("positions", {}).items():
            if not _is_point(at):
                yield ("positions", name), "this is not a position", 'write {"x": 0, "y": 0}'


def _misshapen_node(path: JsonPath, node: Any) -> Iterator[_Flaw]:
    if not isinstance(node, dict) or "type" not in node:
        yield path, f"`{path[-1]}` has no type", 'write it as in {"type": "filter"}'
    elif flaws := list(_wrong_parts(node, _PARTS_OF_A_NODE, path, "a node")):
        yield from flaws
    else:
        for port, wires in node.get("inputs", {}).items():
            names = _listed(wires)
            if not isinstance(names, list) or not all(isinstance(each, str) for each in names):
                hint = f'write "{port}": ["NODE"]'
                yield (*path, "inputs", port), "a port lists the nodes that are wired to it", hint


def _wrong_parts(
    given: Mapping[str, Any], parts: Mapping[str, type], path: JsonPath, what: str
) -> Iterator[_Flaw]:
    for key, value in given.items():
        if key not in parts:
            hint = did_you_mean(key, parts) or f"it has {', '.join(parts)}"
            yield (*path, key), f"{what} has no part `{key}`", hint
        elif not isinstance(value, parts[key]):
            yield (*path, key), f"`{key}` must be {_NOUNS[parts[key]]}", "correct it, or remove it"


def _is_point(at: Any) -> bool:
    is_pair = isinstance(at, dict) and at.keys() == {"x", "y"}
    return is_pair and all(type(each) in (int, float) for each in at.values())
