"""An edge node whose payloads are made by sparkplug-payload, and sent by paho."""

import time

from tests.servers.node import NodeProgram


class Codec(NodeProgram):
    def __init__(self, folder):
        super().__init__(folder, "sparkplug.js")

    def encode(self, *payloads):
        return list(map(bytes.fromhex, self.ask("encode", payloads)))

    def decode(self, payload):
        return self.ask("decode", payload.hex())


def metric(name, value, type="Double", **more):
    """A `name` that is a number is an alias."""
    return {
        "alias" if isinstance(name, int) else "name": name,
        "value": value,
        "type": type,
        **more,
    }


class EdgeNode:
    def __init__(self, broker, codec, name="Plant/edge"):
        self._broker, self._codec = broker, codec
        self._group, self._node = name.split("/")
        self.seq, self.session = 0, 0
        self.connect()

    def connect(self):
        """Call it again after the broker has restarted."""
        self._client = self._broker.client(self.topic("NCMD"))

    def topic(self, kind, device=None):
        return "/".join(filter(None, ["spBv1.0", self._group, kind, self._node, device]))

    def send(self, kind, device=None, *metric_lists, qos=0, **fields):
        """Send one message for each list of metrics."""
        payloads = []
        for metrics in metric_lists or [[]]:
            now = int(time.time() * 1000)
            payloads.append({"timestamp": now, "seq": self.seq, "metrics": metrics, **fields})
            self.seq = (self.seq + 1) % 256
        self.send_bytes(kind, device, self._codec.encode(*payloads), qos)

    def send_bytes(self, kind, device, payloads, qos=0):
        self._client.publish(self.topic(kind, device), payloads, qos)

    def settle(self):
        """Return when the broker has passed on all that was sent."""
        self._client.publish("settled", [b""], 1)

    def be_born(self, *metrics):
        self.seq = 0
        own = [
            metric("bdSeq", self.session, "Int64"),
            metric("Node Control/Rebirth", False, "Boolean"),
        ]
        self.send("NBIRTH", None, [*own, *metrics])

    def die(self, session=None):
        number = metric("bdSeq", self.session if session is None else session, "Int64")
        will = self._codec.encode({"timestamp": 1_600_000_000_000, "metrics": [number]})
        self.send_bytes("NDEATH", None, will, qos=1)

    @property
    def commands(self):
        return [self._codec.decode(each.payload) for each in list(self._client.messages)]
