"""The catalogue, from which the workbench draws."""

import json

from tests.flows.drawing import checked, live_in, node, out
from tidegate.connectors.registry import live_connector, schemes_by_connector
from tidegate.project.flows.catalogue import catalogue


def entries():
    return {each["type"]: each for each in catalogue()["nodes"]}


def test_every_connector_has_its_nodes_and_all_its_settings():
    for name, schemes in schemes_by_connector().items():
        if connector := name != "file" and live_connector(f"{schemes[0]}://"):
            for way, model in (
                ("in", connector.input_settings),
                ("out", connector.output_settings),
            ):
                assert (f"{name}_{way}" in entries()) == bool(model)
                if model:
                    form = entries()[f"{name}_{way}"]["settings"]["properties"]
                    assert {x.alias or key for key, x in model.model_fields.items()} <= form.keys()


def test_forms_are_plain():
    text = json.dumps(catalogue())
    assert "$ref" not in text
    assert "anyOf" not in text
    password = entries()["mqtt_in"]["settings"]["properties"]["password"]
    assert (password["x-widget"], password["x-advanced"]) == ("secret", True)


def test_the_example_of_each_address_is_a_valid_one(tmp_path):
    nodes = {"r": live_in()}
    for name, entry in entries().items():
        if name.endswith(("_in", "_out")):
            (url,) = entry["settings"]["properties"]["url"]["examples"]
            if entry["inputs"]:
                nodes[name] = node(name, "r", url=url)
            else:
                nodes[name] = {**live_in(url), "type": name}
                nodes[f"after {name}"] = out(name, f"{name}.csv")
    mistakes = checked(tmp_path, **nodes)["mistakes"]
    assert [each["node"] for each in mistakes if "`url`" in each["message"]] == []
