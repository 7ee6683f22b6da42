import subprocess
import sys

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import ValidationError

from tests.connectors.harness import SCHEMA
from tidegate.connectors.address import Address, without_password
from tidegate.connectors.live import Site
from tidegate.connectors.registry import input_model, live_connector, output_model
from tidegate.connectors.routes import Route
from tidegate.diagnostics import ProgramError
from tidegate.plan.types import INT, ArrayType, Schema, StructType


@pytest.mark.parametrize(
    ("template", "subscription", "topic", "values"),
    [
        ("plant/{line}/t", "plant/+/t", "plant/a b/t", {"line": "a b"}),
        ("plant/{line}/t", "plant/+/t", "plant/a/b/t", None),
        ("a/+/{rest...}", "a/+/#", "a/x/b/c", {"rest": "b/c"}),
        ("a/{rest...}", "a/#", "a", {}),
        ("{id}/#", "+/#", "m1/x/y", {"id": "m1"}),
        ("a/dev-{id}.{kind}", "a/+", "a/dev-7.t", {"id": "7", "kind": "t"}),
        ("a/dev-{id}", "a/+", "a/other", None),
        ("/a(b)/{id}", "/a(b)/+", "/a(b)/", {"id": ""}),
    ],
)
def test_a_template_subscribes_and_reads_columns(template, subscription, topic, values):
    route = Route(template)
    assert (route.filter, route.match(topic)) == (subscription, values)


@given(st.text(), st.text())
@settings(derandomize=True, deadline=None)
def test_no_value_changes_the_structure_of_a_topic(first, second):
    route = Route("{a}/x/{b}")
    topic = route.fill({"a": first, "b": second})
    assert topic.split("/")[1::2] == ["x"]
    assert topic.count("/") == 2
    assert not topic.startswith("$")
    assert not set(topic) & set("+#\0\n\uffff")


def test_only_a_spanning_name_keeps_separators():
    filled = Route("{a}/{b...}").fill({"a": "$x/+ü", "b": "p/#"})
    assert filled == "%24x%2F%2Bü/p/%23"


def test_rows_fill_a_route_whatever_the_case_of_its_names():
    filler = Route("t/{ID}/{n}").bound(SCHEMA, "the topic")
    assert filler(pl.DataFrame({"n": [1, 2], "id": ["a", None]})) == ["t/a/1", None]
    with pytest.raises(ProgramError, match="did you mean `id`"):
        Route("t/{idd}").bound(SCHEMA, "the topic")


@pytest.mark.parametrize("type_", [ArrayType(INT), StructType(Schema.of([("n", INT)]))])
def test_a_route_cannot_name_a_nested_column(type_):
    with pytest.raises(ProgramError, match="not a single value"):
        Route("t/{tags}").bound(Schema.of([("tags", type_)]), "the topic")


def test_an_address_keeps_wildcards_and_hides_its_password():
    url = "MQTTS://me%40x:p@ss#@[::1]/a/#"
    address = Address.parse(url)
    assert (address.place, address.path) == ("[::1]:8883", "a/#")
    assert (address.username, address.password) == ("me@x", "p@ss#")
    assert "p@ss" not in repr(address) + without_password(url)


@pytest.mark.parametrize(
    ("model", "values", "reason"),
    [
        (input_model, {"url": "mqtt://localhost"}, "needs a topic"),
        (input_model, {"url": "mqtt:///t"}, "needs a host"),
        (input_model, {"url": "mqtt://localhost:99999/t"}, "port from 1"),
        (input_model, {"url": "mqtt://localhost/a/#/b"}, "last level"),
        (input_model, {"url": "mqtt://localhost/a+"}, "whole level"),
        (input_model, {"url": "mqtt://localhost/{a}/{A}"}, "twice"),
        (input_model, {"url": "mqtt://localhost/{a"}, "write a column as"),
        (input_model, {"url": "mqtt://localhost/t", "ca_file": "ca.pem"}, "no TLS"),
        (input_model, {"url": "mqtt://localhost/t", "keep_alive": "10 ms"}, "at least 1 s"),
        (output_model, {"url": "mqtt://localhost/a/+"}, "an output cannot have"),
        (input_model, {"url": "kafka://localhost/a b"}, "one topic"),
        (input_model, {"url": "kafka://localhost/t", "options": {"enable.auto.commit": 1}}, "lost"),
        (input_model, {"url": "amqp://localhost/%2F"}, "vhost"),
        (input_model, {"url": "amqp://localhost/x/a.b", "component": "C"}, "routing key"),
        (output_model, {"url": "amqp://localhost/x/a.*"}, "an output cannot have"),
    ],
)
def test_bad_settings_are_explained(model, values, reason):
    with pytest.raises(ValidationError, match=reason):
        model(values).model_validate(values)


@pytest.mark.parametrize(
    ("scheme", "client"), [("mqtt", "mqtt5"), ("kafka", "confluent_kafka"), ("amqp", "pika")]
)
def test_a_missing_client_is_named_with_its_command(scheme, client, monkeypatch):
    for name in list(sys.modules):
        if name.startswith(f"tidegate.connectors.{scheme}.") and not name.endswith("settings"):
            monkeypatch.delitem(sys.modules, name)
    monkeypatch.setitem(sys.modules, client, None)
    connector = live_connector(url := f"{scheme}://localhost/t")
    with pytest.raises(ProgramError, match=rf"pip install 'tidegate\[{scheme}\]'"):
        connector.open_source(connector.input_settings(url=url), Site("r"))


def test_checking_settings_imports_no_client():
    script = (
        "import sys; from tidegate.connectors.registry import input_model\n"
        "for scheme in 'mqtt', 'kafka', 'amqp':\n"
        "    values = {'url': scheme + '://localhost/t'}; input_model(values)(**values)\n"
        "print({'polars', 'mqtt5', 'paho', 'pika', 'confluent_kafka'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"


def test_a_scheme_with_no_connector():
    with pytest.raises(ProgramError, match="did you mean `mqtt`"):
        live_connector("mqqt://localhost")
