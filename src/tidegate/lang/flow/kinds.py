"""The kinds of data on a flow's wires, and the checks that need to know them or their columns."""

from collections.abc import Iterator
from dataclasses import replace

from tidegate.diagnostics import Diagnostic, ProgramError
from tidegate.lang.flow.parts import FlowNode, Kind, Wire
from tidegate.lang.sql.context import Context
from tidegate.lang.sql.definitions import Derivation
from tidegate.plan.nodes import Node

_ADJECTIVES = {
    "bounded": "bounded data",
    "live": "a live stream, which has no end",
    "changing": "changing data, whose rows can be taken back",
}
_CURES = {
    "changing": "put a `to_stream` node between them, or a `window` before the aggregate",
    "live": "read a file, or train on its history",
}


def kind_of(rows: Node) -> Kind:
    return "changing" if rows.retracts else "bounded" if rows.bounded else "live"


def rows_on(wire: Wire, context: Context) -> Node | None:
    """A rule's actions have the columns of the rows that it reads."""
    if wire.acts:
        return next((rows_on(each, context) for each in wire.source.wires()), None)
    return rows_named(wire.source.refers_to or wire.stream, context)


def rows_named(name: str, context: Context) -> Node | None:
    try:
        return context.known_stream(name).node
    except KeyError:
        return None


def guarded(derivation: Derivation, node: FlowNode, context: Context) -> Derivation:
    """Return it with a check of its wires first, whose mistakes are put on their ports."""

    def bind() -> None:
        if found := list(misfits(node, context)):
            raise ProgramError(found)
        derivation.bind()

    return replace(derivation, bind=bind)


def misfits(node: FlowNode, context: Context) -> Iterator[Diagnostic]:
    known = {wire: rows for wire in node.wires_in if (rows := rows_on(wire, context))}
    for wire, rows in known.items():
        if not wire.acts and (kind := kind_of(rows)) not in wire.port.accepts:
            message = f"`{node.name.text}` cannot take {_ADJECTIVES[kind]}"
            hint = f"`{wire.source.name.text}` gives that; {_CURES[kind]}"
            yield Diagnostic("wrong-kind", message, wire.span, hint)
    if node.values.get("missing") == "mistake":
        yield from _lacking(known)


def _lacking(known: dict[Wire, Node]) -> Iterator[Diagnostic]:
    names = {name.casefold(): name for rows in known.values() for name in rows.schema.names}
    for wire, rows in known.items():
        if lacks := [f"`{name}`" for name in names.values() if not rows.schema.find(name)]:
            message = f"`{wire.source.name.text}` has no {' or '.join(lacks)}, and another wire has"
            hint = "compute or select the same columns on each, or set `missing` to null"
            yield Diagnostic("different-columns", message, wire.span, hint)
