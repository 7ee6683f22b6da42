"""The check of a flow as it is drawn: its mistakes by node, and what is on each of its wires."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from tidegate.catalog.built_in import ALARMS_SCHEMA, BUILT_IN_STREAMS
from tidegate.catalog.design_types import Member, column_type
from tidegate.diagnostics import Diagnostic
from tidegate.lang.common.syntax import only
from tidegate.lang.flow.kinds import kind_of, rows_named, rows_on
from tidegate.lang.flow.parts import FlowNode, OutPort
from tidegate.lang.flow.places import Place
from tidegate.lang.sql.context import Context
from tidegate.lang.sql.syntax import CreateTemplate
from tidegate.lang.sql.templates.expansion import shipped_templates
from tidegate.plan import builder
from tidegate.plan.nodes import Node
from tidegate.plan.types import Schema
from tidegate.project.flows.flows import Flows
from tidegate.project.project import Project

Json = dict[str, Any]

_UNKNOWN: Json = {"kind": None, "time": None, "columns": None}
_FILLED_BY_THE_NODE = ("data", "value", "per", "time")


def flow_report(
    project: Project | None, found: Sequence[Diagnostic], root: Path, file: Path, document: object
) -> Json:
    """Describe one flow of a project whose compilation has been tried, and found these."""
    result: Json = {"ok": not found, "mistakes": [_mistake(each, root, file) for each in found]}
    written = document.get("nodes") if isinstance(document, dict) else None
    names = written if isinstance(written, dict) else ()
    result |= {"nodes": {name: {**_UNKNOWN, "outputs": {}} for name in names}}
    result |= {"streams": [], "devices": [], "templates": []}
    if project and project.flows and project.flows.context:
        survey = _Survey(project.flows, project.flows.context, str(file))
        result["nodes"] |= survey.nodes
        result |= {"streams": list(survey.streams()), "devices": list(survey.devices())}
        result["templates"] = _templates(only(CreateTemplate, project.statements))
    return result


def _mistake(diagnostic: Diagnostic, root: Path, file: Path) -> Json:
    span = diagnostic.span
    is_here = isinstance(span, Place) and span.source.name == str(file)
    place = span if isinstance(span, Place) and is_here and span.path[:1] == ("nodes",) else None
    _, node, part, *rest = (*(place.path if place else ()), None, None, None)
    rest = [each for each in rest if each is not None]
    name = span and Path(span.source.name)
    return {
        "code": diagnostic.code,
        "message": diagnostic.message,
        "hint": diagnostic.hint,
        "node": node,
        "port": rest[0] if rest and part in ("inputs", "outputs") else None,
        "field": rest if rest and part == "settings" else None,
        "range": list(place.within) if place and place.within else None,
        "file": name and (name.relative_to(root) if name.is_relative_to(root) else name).as_posix(),
        "line": span and span.line,
        "column": span and span.column,
    }


class _Survey:
    def __init__(self, flows: Flows, context: Context, file: str) -> None:
        self._flows, self._context = flows, context
        self._own = [node for flow in flows.flows if flow.file.name == file for node in flow.nodes]
        self.nodes: dict[str, Json] = {}
        for node in self._own:
            ports = node.type.outputs if node.type else ()
            outputs = {port.name: self._on(node, port) for port in ports}
            first = next(iter(outputs.values()), None) or next(self._entering(node), _UNKNOWN)
            self.nodes[node.name.text] = {**first, "outputs": outputs}
            if node.type and node.type.binds and (overridden := flows.overridden(node)):
                self.nodes[node.name.text]["overridden"] = overridden

    def streams(self) -> Iterator[Json]:
        own = {node.name.key for node in self._own if node.name.key != _folded(node.refers_to)}
        outlets = {name.casefold() for name in self._flows.actions}
        names = {key: name for key, (name, _) in self._context.streams.items()}
        for key, name in ({name: name for name in BUILT_IN_STREAMS} | names).items():
            is_offered = key not in own and key not in outlets and "." not in key
            if is_offered and (rows := rows_named(name, self._context)):
                yield {"name": name, **_described(rows)}

    def devices(self) -> Iterator[Json]:
        outlets = self._flows.actions
        for device in self._flows.devices.values():
            if device.methods and device.name not in outlets:
                yield {
                    "name": device.name,
                    "attributes": _members(device.attributes),
                    "actions": [
                        {"name": each.name, "parameters": _members(each.parameters)}
                        for each in device.methods
                    ],
                }

    def _entering(self, node: FlowNode) -> Iterator[Json]:
        for wire in node.wires_in:
            outputs = self.nodes.get(wire.source.name.text, {}).get("outputs", {})
            yield outputs.get(wire.output.name, _UNKNOWN)

    def _on(self, node: FlowNode, port: OutPort) -> Json:
        """An alarm's rows are live if those that it reads are, although its plan may be lacking."""
        is_live = any(each["kind"] == "live" for each in self._entering(node))
        if port.gives == "action":
            rows = next((rows_on(wire, self._context) for wire in node.wires()), None)
            return {**(_described(rows) if rows else _UNKNOWN), "kind": "action"}
        if port.name == "changes":
            kind = "live" if is_live else "bounded"
            return {"kind": kind, "time": "time", "columns": _columns(ALARMS_SCHEMA)}
        if (rows := rows_named(node.refers_to or node.name.text, self._context)) is None:
            return _UNKNOWN
        described = _described(rows)
        return described | ({"kind": "live"} if is_live and not rows.retracts else {})


def _folded(name: str | None) -> str | None:
    return name and name.casefold()


def _described(rows: Node) -> Json:
    time = builder.event_time(rows)
    return {"kind": kind_of(rows), "time": time and time.name, "columns": _columns(rows.schema)}


def _columns(schema: Schema) -> list[Json]:
    return [{"name": field.name, "type": str(field.type)} for field in schema]


def _members(members: Iterable[Member]) -> list[Json]:
    return _columns(Schema.of((each.name, column_type(each.type)) for each in members))


def _templates(own: Iterable[CreateTemplate]) -> list[Json]:
    found = {each.name.key: each for each in (*shipped_templates(), *own)}
    return [
        {
            "name": template.name.text,
            "help": _comment_before(template),
            "parameters": [
                {
                    "name": each.name.text,
                    "type": each.type and each.type.span.text,
                    "default": each.default and each.default.span.text,
                }
                for each in template.parameters[1:]
                if each.name.key not in _FILLED_BY_THE_NODE
            ],
        }
        for template in found.values()
    ]


def _comment_before(template: CreateTemplate) -> str:
    comment: list[str] = []
    for line in reversed(template.span.source.text[: template.span.start].splitlines()):
        if not line.startswith("--"):
            break
        comment.insert(0, line.removeprefix("--").strip())
    return " ".join(comment)
