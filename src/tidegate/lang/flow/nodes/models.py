"""The nodes that train a model and apply one."""

from collections.abc import Sequence
from typing import get_args

from tidegate.lang.flow.parts import STREAMS, FlowNode, InPort, NodeType, Text, listed
from tidegate.lang.flow.settings import Setting, formulas
from tidegate.lang.flow.spelling import plain
from tidegate.lang.sql.quoting import quoted, string
from tidegate.plan.nodes.training import Method, Scale


def _train(node: FlowNode) -> Text:
    settings = [f"url = {node['file']}", f"type = {string(node['method'])}"]
    columns = node["features"]
    if target := node["target"]:
        settings.append(f"target = {target}")
        columns = [*(x for x in columns if plain(x).casefold() != plain(target).casefold()), target]
    else:
        settings += [f"clusters = {node['clusters']}", f"scale = {string(node['scale'])}"]
    query = f"SELECT {listed(columns)} FROM {node.source()}"
    return Text(f"CREATE MODEL {node.sql} WITH ({listed(settings)}) AS {query}")


def _apply(node: FlowNode) -> Text:
    at_the_file = (*node.path, "settings", "file")
    model = node.speller.marked(quoted(f"{node.name.text}.model"), at_the_file)
    features = (f"{row['name']} => {row['value']}" for row in node["features"])
    return Text(
        f"CREATE MODEL {model} WITH (url = {node['file']});"
        f"CREATE VIEW {node.sql} AS SELECT * FROM {model}({listed(node.source(), features)})"
    )


def _file(title: str) -> Setting:
    hints = {"widget": "path"}
    return Setting("file", "text", title, required=True, example="zones.model.json", hints=hints)


_CLUSTERING = {"method": ("kmeans",)}
_NUMBERS = {"types": "number"}

TYPES: Sequence[NodeType] = (
    NodeType(
        "train",
        "Train",
        "Models",
        "Learns clusters or a line from the rows of files, or from the history of a live stream.",
        _train,
        [
            Setting(
                "method",
                "choice",
                "Model",
                "kmeans finds groups and outliers. linear_regression predicts a number.",
                default="kmeans",
                choices=get_args(Method),
            ),
            Setting("features", "columns", "Features", required=True, hints=_NUMBERS),
            Setting("clusters", "integer", "Clusters", default=8, only_if=_CLUSTERING),
            Setting(
                "target",
                "column",
                "Column to predict",
                required=True,
                only_if={"method": ("linear_regression",)},
                hints=_NUMBERS,
            ),
            _file("Save as"),
            Setting(
                "scale",
                "choice",
                "Scale the features",
                "standard: by their spread. minmax: from 0 to 1. none: where they share a unit.",
                default="standard",
                choices=get_args(Scale),
                only_if=_CLUSTERING,
                advanced=True,
            ),
        ],
        (InPort(accepts=STREAMS),),
        (),
    ),
    NodeType(
        "apply",
        "Apply",
        "Models",
        "Adds a trained model's answer: `cluster` and `anomaly_score`, or `prediction`.",
        _apply,
        [
            _file("Model"),
            formulas(
                "features",
                "Features under other names",
                ("lat", "dropoff_lat"),
                help="By default, each is the column of its name.",
                advanced=True,
            ),
        ],
        keeps_window=True,
    ),
)
