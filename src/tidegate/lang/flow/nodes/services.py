"""The node that asks a service about each row."""

from collections.abc import Sequence

from tidegate.lang.flow.parts import FlowNode, NodeType, Text, listed
from tidegate.lang.flow.settings import Setting, typed_names
from tidegate.lang.sql.quoting import quoted, string

_SERVICE = quoted("the service")
ASKED = ".asked"
"""Ends the name of the view that has a node's virtual columns, which is no stream of the user's."""


def _service(node: FlowNode) -> Text:
    """The node's name is that of its interface, so `[services.NAME]` can bind it otherwise."""
    arguments, results = node["arguments"], node["results"]
    asked, method = quoted(node.name.text + ASKED), node["call"] or node.sql
    inputs = [quoted(f"argument {place}") for place in range(1, len(arguments) + 1)]
    values = (
        f"CAST({row['value']} AS {row['type']}) AS {name}"
        for row, name in zip(arguments, inputs, strict=True)
    )
    reference = f"{node['service'] or string(node.name.text)} AS {_SERVICE}"
    outputs = listed(row["name"] for row in results)
    virtual = listed(f"{row['name']} {row['type']} VIRTUAL" for row in results)
    parameters, replies = (
        listed(f"{row['name']} {row['type']}" for row in rows) for rows in (arguments, results)
    )
    return Text(
        f"CREATE SERVICE INTERFACE {node.sql} {{ {method}({parameters}) : ({replies}) }};"
        f"CREATE VIEW {asked} ({virtual}) USING BINDING PATTERNS "
        f"{{ {node.sql}({_SERVICE}).{method}({listed(inputs)}) : ({outputs}) }} "
        f"AS SELECT *, {listed(reference, values)} FROM {node.source()};"
        f"CREATE VIEW {node.sql} AS "
        f"SELECT * EXCLUDE ({listed(_SERVICE, inputs)}), {outputs} FROM {asked}"
    )


TYPES: Sequence[NodeType] = (
    NodeType(
        "service",
        "Call a service",
        "Rows",
        "Asks a web API or a device about each row, and adds the answer as columns.",
        _service,
        [
            Setting(
                "url",
                "text",
                "Address",
                "Over HTTP or MQTT. It may hold `{service}`, `{method}` and the arguments.",
                example="http://localhost:8000/forecast",
                hints={"widget": "url"},
            ),
            typed_names(
                "arguments",
                "Arguments",
                more=[Setting("value", "expression", "Value", required=True)],
            ),
            typed_names("results", "Results", help="The fields of its reply.", required=True),
            Setting(
                "service",
                "expression",
                "Which service",
                "For one of many, such as the row's camera. By default, this node's name.",
                advanced=True,
            ),
            Setting("call", "name", "Its method", "By default, this node's name.", advanced=True),
        ],
        binds=True,
        keeps_window=True,
    ),
)
