"""The checks of a flow's inputs and outputs that hold while other nodes are still wrong."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from tidegate.connectors.registry import output_model
from tidegate.diagnostics import Diagnostic, Mistakes
from tidegate.formats.templates import field_named, placeholders
from tidegate.lang.flow.kinds import rows_on
from tidegate.lang.flow.parts import FlowNode, Wire
from tidegate.lang.flow.places import pointer
from tidegate.lang.sql.context import Context
from tidegate.plan.builder import reported
from tidegate.plan.types import STRING, DataType, Schema
from tidegate.project.actions.binding import ARGUMENT, COMMAND_SCHEMA
from tidegate.project.settings.layers import Layer, sifted
from tidegate.project.settings.secrets import Secrets
from tidegate.project.settings.validation import validated

_OF_ACTIONS = ("payload", "expires", "confirm", "rate")
_TEMPLATES = ("url", "payload", "title", "body")
_FILES = {"file_in": "url", "table": "url", "file_out": "url", "train": "file"}


def layer_of(node: FlowNode) -> Layer:
    file = node.speller.file
    return Layer(
        node.binding,
        Path(file.name).parent,
        lambda path: pointer(file, (*node.path, "settings", *path)),
    )


def check_output(node: FlowNode, context: Context, secrets: Secrets, mistakes: Mistakes) -> None:
    layer = layer_of(node)
    own = _OF_ACTIONS if node.acts else ()
    with mistakes.gathered(node.name.span):
        model = output_model({"url": secrets.filled(layer.values["url"], layer.place(("url",)))})
        validated(model, sifted((layer,), own, keep=False), secrets, own)
    for schema in filter(None, (_values_on(wire, context) for wire in node.wires_in)):
        for key in _TEMPLATES:
            for name in placeholders(layer.values.get(key)):
                with mistakes.gathered(layer.place((key,))):
                    field_named(name.removeprefix(ARGUMENT) if node.acts else name, schema)


def _values_on(wire: Wire, context: Context) -> Schema | None:
    """Return what the templates of an output can name."""
    if (rows := rows_on(wire, context)) is None:
        return None
    if not wire.acts:
        return reported(rows).schema
    state = () if wire.output.name == "fired" else ("alarm", "alarm_state")
    types: dict[str, DataType] = dict.fromkeys(state, STRING)
    for other in (rows_on(each, context) for each in wire.source.wires("latest")):
        if other is None:
            return None
        types |= other.schema.types
    return Schema.of({**types, **COMMAND_SCHEMA.types, **rows.schema.types}.items())


def split_jobs(nodes: Sequence[FlowNode], folder: Path) -> Iterator[Diagnostic]:
    """All nodes of a flow start together, so none can wait for a file that another writes."""
    written: dict[str, FlowNode] = {}
    files = [(node, path) for node in nodes if (path := _file_of(node, folder))]
    for node, path in sorted(files, key=lambda each: not _writes(each[0])):
        span = pointer(node.speller.file, (*node.path, "settings", _FILES[_type(node)]))
        if (writer := written.get(path)) is None:
            written |= {path: node} if _writes(node) else {}
        elif _writes(node):
            message = f"`{writer.name.text}` writes this file too"
            yield Diagnostic("one-job", message, span, "give each its own, or use a union")
        else:
            message = f"a flow runs as one job, so it cannot read what `{writer.name.text}` writes"
            hint = "put the two in separate flows, and run one after the other"
            yield Diagnostic("one-job", message, span, hint)


def _type(node: FlowNode) -> str:
    return node.type.name if node.type else ""


def _writes(node: FlowNode) -> bool:
    return bool(node.type and not node.type.outputs)


def _file_of(node: FlowNode, folder: Path) -> str | None:
    path = node.settings.get(_FILES.get(_type(node), ""))
    return os.path.normpath(folder / path) if isinstance(path, str) and path != "-" else None
