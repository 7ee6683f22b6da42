"""Where a flow starts and ends: inputs, streams from elsewhere, and outputs."""

from collections.abc import Sequence

from tidegate.lang.flow.parts import DATA, FlowNode, InPort, NodeType, Text, Wire, listed
from tidegate.lang.flow.settings import Setting, typed_names
from tidegate.lang.sql.quoting import quoted


def input_type(name: str, title: str, help_: str, url: Setting, kind: str = "STREAM") -> NodeType:
    def spell(node: FlowNode) -> Text:
        declared = listed(f"{row['name']} {row['type']}" for row in node["columns"])
        return Text(f"CREATE {kind} {node.sql}" + (declared and f" ({declared})"))

    is_file = url.hints["widget"] == "path"
    about = "Leave them out to have them inferred." if is_file else "What each message holds."
    columns = typed_names("columns", "Columns", help=about, hints={"widget": "declared-columns"})
    return NodeType(name, title, "Inputs", help_, spell, (url, columns), inputs=(), binds=True)


def output_type(name: str, title: str, help_: str, url: Setting) -> NodeType:
    port = InPort(
        accepts=(*DATA, "action"),
        many=True,
        help="One stream of rows, or the actions of any rules.",
    )
    return NodeType(name, title, "Outputs", help_, _output, (url,), (port,), (), binds=True)


def method_for(wire: Wire) -> str:
    """Rules differ in their columns, so an output has a method for each wire that acts on it."""
    return quoted(f"{wire.source.name.text} {wire.output.name}")


def _output(node: FlowNode) -> Text:
    if not node.acts:
        return Text(f"CREATE SINK {node.sql} FROM {node.source()}")
    methods = " ".join(f"{method_for(wire)}();" for wire in node.wires_in)
    return Text(
        design=f"device {node.sql} {{ action {quoted(node.name.text + '.send')} {{ {methods} }} }}"
    )


def _reference(node: FlowNode) -> str | Text:
    is_namesake = str(node.refers_to).casefold() == node.name.key
    return Text() if is_namesake else f"SELECT * FROM {node['name']}"


TYPES: Sequence[NodeType] = (
    NodeType(
        "stream",
        "Stream",
        "Inputs",
        "Reads a stream that another file declares, or a built-in one such as `status`.",
        _reference,
        [Setting("name", "name", "Stream", required=True, hints={"widget": "stream"})],
        inputs=(),
    ),
)
