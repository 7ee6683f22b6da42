"""Joins the nodes of a flow, and finds the mistakes that need no columns."""

from collections.abc import Mapping, Sequence

from tidegate.diagnostics import Mistakes, did_you_mean
from tidegate.lang.common.choices import choices
from tidegate.lang.common.ordering import in_order
from tidegate.lang.common.syntax import Word
from tidegate.lang.flow.parts import FlowNode, InPort, OutPort, Wire

_UNKNOWN_PORT = OutPort()


def connect(
    node: FlowNode, inputs: Mapping[str, Sequence[str]], nodes: Mapping[str, FlowNode]
) -> None:
    """`nodes` are by their names in lower case."""
    ports = {port.name: port for port in (node.type.inputs if node.type else ())}
    for name, wires in inputs.items():
        if node.type and name not in ports:
            hint = choices(name, ports, "its ports are", "nothing can be wired into it")
            message = f"`{node.name.text}` has no port `{name}`"
            node.refuse("unknown-port", message, hint, "inputs", name)
        port = ports.get(name) or InPort(name)
        for place, written in enumerate(wires):
            if wire := _wire(node, port, place, written, nodes):
                node.wires_in.append(wire)
                wire.source.wires_out.append(wire)
        if name in ports:
            _check_port(node, port)
    for port in ports.values() if inputs.keys() <= ports.keys() else ():
        if port.required and port.name not in inputs:
            where = f"the port `{port.name}` of " if len(ports) > 1 and port.name != "in" else ""
            start = "an alarm or a policy" if "action" in port.accepts[:1] else "a node with rows"
            message = f"nothing is wired into {where}`{node.name.text}`"
            node.refuse("unwired", message, f"draw a wire to it from {start}", "inputs", port.name)


def upstream_first(nodes: Mapping[str, FlowNode], mistakes: Mistakes) -> list[FlowNode]:
    """Those on a cycle come last, and are broken."""

    def sources(node: FlowNode) -> list[Word]:
        return [Word(wire.span, wire.source.name.text) for wire in node.wires_in]

    ordered = dict.fromkeys(in_order(nodes, sources, mistakes))
    looped = [node for node in nodes.values() if node not in ordered]
    for node in looped:
        node.is_broken = True
    return [*ordered, *looped]


def _wire(
    node: FlowNode, port: InPort, place: int, written: str, nodes: Mapping[str, FlowNode]
) -> Wire | None:
    path = ("inputs", port.name, place)
    name, _, output = written.partition(".")
    if (source := nodes.get(name.casefold())) is None:
        hint = did_you_mean(name, (each.name.text for each in nodes.values()))
        hint = hint or "to read a stream of another file, add a node of the type `stream`"
        node.refuse("unknown-node", f"this flow has no node `{name}`", hint, *path)
        return None
    if source.type is None:
        node.is_broken = True
        return Wire(source, _UNKNOWN_PORT, node, port, (*node.path, *path))
    outputs = {each.name: each for each in source.type.outputs}
    if (found := outputs.get(output.lower() or next(iter(outputs), ""))) is None:
        message = f"`{name}` has no port `{output}`" if outputs else f"`{name}` gives no rows"
        hint = choices(output, outputs, "its ports are", "wire this from the node before it")
        node.refuse("unknown-port", message, hint, *path)
        return None
    return Wire(source, found, node, port, (*node.path, *path))


def _check_port(node: FlowNode, port: InPort) -> None:
    wires = [wire for wire in node.wires(port.name) if wire.source.type]
    name, seen = node.name.text, set()
    for wire in wires:
        at, source = wire.path[2:], wire.source.name.text
        if wire.acts and "action" not in port.accepts:
            message = f"`{name}` needs rows, and this wire from `{source}` carries actions"
            hint = "wire it to an output or an action"
            if wire.output.name != "fired":
                hint += "; for the alarm's rows, use its port `changes`"
            node.refuse("wrong-kind", message, hint, *at)
        elif not wire.acts and list(port.accepts) == ["action"]:
            message = f"`{name}` acts when a rule fires, and this wire from `{source}` carries rows"
            node.refuse("wrong-kind", message, "put an alarm or a policy between them", *at)
        elif (wire.source, wire.output) in seen:
            node.refuse("crowded-port", f"`{source}` is wired here twice", "remove one wire", *at)
        elif wire is not wires[0] and not _may_share(port, wires[0], wire):
            message = f"this port of `{name}` has a wire already"
            hint = "bring the rows together with a union, and wire that here"
            if wire.acts or wires[0].acts:
                hint = "rows and actions cannot share an output; add a second one"
            node.refuse("crowded-port", message, hint, *at)
        seen.add((wire.source, wire.output))


def _may_share(port: InPort, first: Wire, other: Wire) -> bool:
    return first.acts and other.acts if "action" in port.accepts else port.many
