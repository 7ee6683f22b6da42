"""The other side of each connector. To put a new one under the contract, add its peer to PEERS."""

import json
import uuid
from contextlib import contextmanager
from typing import ClassVar

import pytest

from tests.servers.process import LOOPBACK
from tests.servers.relay import Relay


class Peer:
    """Give `input` or `output`, or both: the settings of a binding that reaches this peer."""

    directions: ClassVar = ("input", "output")
    marks: ClassVar = ()
    carries_ids = True
    can_be_away = True
    many_rows = 2500
    holds_messages = True
    """Whether it keeps, and sends again, what Tidegate has not acknowledged."""

    is_dialled = True
    """Whether Tidegate goes to it for messages, in place of listening for them."""
    odd_messages = (b"\xff\x00 not text", b"x" * 700_000)
    many_messages = 500

    def as_published(self, payloads):
        """Return the journal's payloads in the form that `publish` was given."""
        return payloads

    def publish(self, payloads):
        """Hand messages over for the input. It is also called during an outage."""
        raise NotImplementedError

    def received(self):
        """Return (n, id) for each row that the output has delivered so far."""
        raise NotImplementedError

    def outage(self):
        """Return a context in which Tidegate cannot reach it."""
        raise NotImplementedError


class Mqtt5(Peer):
    version = "5"

    def __init__(self, fixture):
        self._broker = fixture("mosquitto")
        relay = fixture("cleanup").enter_context(Relay(self._broker.port))
        self.outage, self._listener = relay.outage, self._broker.client("out")
        url = f"mqtt://{LOOPBACK}:{relay.port}"
        self.input = {"url": f"{url}/in", "version": self.version, "keep_alive": "1 s"}
        self.output = self.input | {"url": f"{url}/out"}

    def publish(self, payloads):
        self._listener.publish("in", payloads)

    def received(self):
        return [
            (json.loads(m.payload)["n"], dict(getattr(m.properties, "UserProperty", ())).get("id"))
            for m in list(self._listener.messages)
        ]


class Mqtt311(Mqtt5):
    version, carries_ids = "3.1.1", False


class Kafka(Peer):
    def __init__(self, fixture):
        cluster = self._cluster = fixture("kafka")
        self._in, self._out, self._held = cluster.topic(), cluster.topic(), None
        self.input, self.output = {"url": cluster.url(self._in)}, {"url": cluster.url(self._out)}

    def publish(self, payloads):
        if self._held is None:
            self._cluster.publish(self._in, payloads)
        else:
            self._held += payloads

    @contextmanager
    def outage(self):
        held = self._held = []
        with self._cluster.outage():
            yield
        self._held = None
        self.publish(held)

    def received(self):
        messages = self._cluster.read(self._out)
        return [(json.loads(m.value())["n"], dict(m.headers())["id"].decode()) for m in messages]


class Amqp(Peer):
    marks = (pytest.mark.xdist_group("rabbitmq"),)

    def __init__(self, fixture):
        broker = self._broker = fixture("rabbitmq")
        relay = fixture("cleanup").enter_context(Relay(broker.port))
        self.outage, self._name, self._taken = relay.outage, uuid.uuid4().hex, []
        broker.bind(self._name, self._name, "out")
        self.input = {"url": broker.url(f"{self._name}/in", relay.port), "keep_alive": "1 s"}
        self.output = self.input | {"url": broker.url(f"{self._name}/out", relay.port)}

    def publish(self, payloads):
        self._broker.publish(self._name, "in", payloads)

    def received(self):
        self._taken += self._broker.take(self._name)
        return [
            (json.loads(body)["n"], properties.message_id) for _, properties, body in self._taken
        ]


PEERS = (Mqtt5, Mqtt311, Kafka, Amqp)


def peers(direction, *abilities):
    """Return the parameters for a fixture that is given each fitting peer's class in turn."""
    from tests.connectors.contract.field_peers import PEERS as FIELD
    from tests.connectors.contract.other_peers import PEERS as OTHERS
    from tests.connectors.contract.store_peers import PEERS as STORES

    return [
        pytest.param(peer, id=peer.__name__.lower(), marks=peer.marks)
        for peer in (*PEERS, *OTHERS, *FIELD, *STORES)
        if direction in peer.directions and all(getattr(peer, name) for name in abilities)
    ]
