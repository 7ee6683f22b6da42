"""The other sides of the field protocols. They carry numbers, and not bytes of any kind."""

import json
import uuid
from collections import deque
from contextlib import contextmanager
from itertools import groupby
from typing import ClassVar

import pytest

from tests.connectors.contract.peers import Peer
from tests.servers.modbus import ModbusServer
from tests.servers.process import LOOPBACK
from tests.servers.relay import Relay
from tests.servers.sparkplug import EdgeNode, metric

NOTHING_YET = -1


def numbers_in(payloads):
    return [json.loads(each).get("n", NOTHING_YET) for each in payloads]


class FieldPeer(Peer):
    carries_ids = holds_messages = False
    odd_messages, many_rows = (), 100

    def as_published(self, payloads):
        return [json.dumps({"n": n}).encode() for n in numbers_in(payloads) if n != NOTHING_YET]


class ModbusTcp(FieldPeer):
    """Its register takes the next number each time that it is read."""

    line, many_messages = "tcp", 30

    def __init__(self, fixture):
        self._server = fixture("cleanup").enter_context(
            ModbusServer(fixture("tmp_path"), self.line)
        )
        self._waiting, self._server.on_request = deque([NOTHING_YET]), self._move_on
        self.output = self._server.settings | {"timeout": "20 s"}
        self.output["registers"] = {"n": {"address": 0, "type": "int16"}}
        self.input = self.output | {"poll": "10 ms"}

    def _move_on(self, unit, function):
        if self._waiting:
            self._server.unit(unit).holding[0] = self._waiting.popleft()

    def as_published(self, payloads):
        return [payload for payload, _ in groupby(super().as_published(payloads))]

    def publish(self, payloads):
        self._waiting += numbers_in(payloads)

    def received(self):
        return [(value, None) for _, function, _, value in self._server.requests if function == 6]

    @contextmanager
    def outage(self):
        self._server.stop()
        yield
        self._server.start()


class ModbusRtu(ModbusTcp):
    line = "serial"


class OpcUa(FieldPeer):
    marks = (pytest.mark.xdist_group("opcua"),)

    def __init__(self, fixture):
        self._server, self._path = fixture("opcua"), f"{uuid.uuid4().hex}/n"
        self._server.set({self._path: NOTHING_YET})
        relay = fixture("cleanup").enter_context(Relay(self._server.port))
        self.outage, url = relay.outage, f"opc.tcp://{LOOPBACK}:{relay.port}"
        self.output = {"url": url, "security": "none", "timeout": "5 s", "nodes": {"n": self._path}}
        self.input = self.output | {"sample_every": "0 s", "publish_every": "0 s"}
        self.input["queue_size"] = 1000

    def publish(self, payloads):
        self._server.set([(self._path, n) for n in numbers_in(payloads)])

    def received(self):
        return [(value, None) for _, value, _ in self._server.written(self._path)]


class Sparkplug(FieldPeer):
    directions: ClassVar = ("input",)

    def __init__(self, fixture):
        self._node = EdgeNode(broker := fixture("mosquitto"), fixture("sparkplug_codec"))
        relay = fixture("cleanup").enter_context(Relay(broker.port))
        self.outage, url = relay.outage, f"sparkplug://{LOOPBACK}:{relay.port}/Plant"
        self.input = {"url": url, "metrics": {"n": "Count"}, "keep_alive": "1 s"}

    def publish(self, payloads):
        if not self._node.seq:
            self._node.be_born(metric("Count", NOTHING_YET, "Int32", alias=7))
        self._node.send("NDATA", None, *([metric(7, n, "Int32")] for n in numbers_in(payloads)))


PEERS = (ModbusTcp, ModbusRtu, OpcUa, Sparkplug)
