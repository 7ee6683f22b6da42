"""MQTT 3.1.1 between bytes and packets: paho, with memory in the place of its socket."""

from collections.abc import Iterable
from io import BytesIO
from typing import Any

import mqtt5
from mqtt5 import Packet
from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.enums import CallbackAPIVersion


class _Pipe:
    def __init__(self) -> None:
        self.incoming, self.outgoing = BytesIO(), bytearray()

    def recv(self, size: int) -> bytes:
        if data := self.incoming.read(size):
            return data
        raise BlockingIOError

    def send(self, data: bytes) -> int:
        self.outgoing += data
        return len(data)

    def setblocking(self, flag: bool) -> None:
        """Memory never blocks."""

    def close(self) -> None:
        """Memory holds nothing open."""


class _PipedClient(Client):
    def _create_socket(self) -> Any:
        return self.user_data_get()


class Version311:
    """What 3.1.1 has no place for, such as properties, is left out."""

    _client: Client

    def __init__(self) -> None:
        self._pipe = _Pipe()
        self._heard: list[Packet] = []
        self._packet_ids: dict[int, int] = {}
        """The caller's, by those that paho chose."""

    def write(self, packets: Iterable[Packet]) -> bytes:
        for packet in packets:
            match packet:
                case mqtt5.PubAckPacket() | mqtt5.PingReqPacket() | mqtt5.DisconnectPacket():
                    self._pipe.send(packet.write())  # These are the same bytes in both versions.
                case mqtt5.PublishPacket():
                    self._publish(packet)
                case mqtt5.SubscribePacket():
                    self._client.subscribe(
                        [(f.pattern, f.max_qos.value) for f in packet.topic_filters]
                    )
                case mqtt5.UnsubscribePacket():
                    self._client.unsubscribe(packet.patterns)
                case mqtt5.ConnectPacket():
                    self._connect(packet)
        data = bytes(self._pipe.outgoing)
        self._pipe.outgoing.clear()
        return data

    def read(self, data: bytes | memoryview) -> list[Packet]:
        incoming = self._pipe.incoming = BytesIO(data)
        while incoming.tell() < len(data):
            if self._client.loop_read():
                if not self._heard:
                    raise ValueError("it is not MQTT 3.1.1")
                break
        heard, self._heard = self._heard, []
        return heard

    def _connect(self, packet: mqtt5.ConnectPacket) -> None:
        client = self._client = _PipedClient(
            CallbackAPIVersion.VERSION2,
            packet.client_id,
            clean_session=packet.clean_start,
            userdata=self._pipe,
            reconnect_on_failure=False,
            manual_ack=True,
        )
        if packet.username is not None:
            client.username_pw_set(packet.username, (packet.password or b"").decode() or None)
        client.max_inflight_messages = 0
        client.on_connect, client.on_message = self._on_connect, self._on_message
        client.on_subscribe, client.on_unsubscribe = self._on_subscribe, self._on_unsubscribe
        client.on_publish = self._on_publish
        client.connect("memory", keepalive=packet.keep_alive)

    def _publish(self, packet: mqtt5.PublishPacket) -> None:
        sent = self._client.publish(packet.topic, packet.payload, packet.qos.value, packet.retain)
        if packet.packet_id:
            self._packet_ids[sent.mid] = packet.packet_id

    def _on_connect(self, _client: Client, _pipe: Any, flags: Any, code: Any, _: Any) -> None:
        reason = mqtt5.ConnAckReasonCode(code.value)
        self._heard.append(
            mqtt5.ConnAckPacket(session_present=flags.session_present, reason_code=reason)
        )

    def _on_subscribe(self, _client: Client, _pipe: Any, mid: int, codes: Any, _: Any) -> None:
        reasons = [mqtt5.SubAckReasonCode(code.value) for code in codes]
        self._heard.append(mqtt5.SubAckPacket(mid, reasons))

    def _on_unsubscribe(self, _client: Client, _pipe: Any, mid: int, *_: Any) -> None:
        self._heard.append(mqtt5.UnsubAckPacket(mid, [mqtt5.UnsubAckReasonCode.SUCCESS]))

    def _on_publish(self, _client: Client, _pipe: Any, mid: int, *_: Any) -> None:
        if packet_id := self._packet_ids.pop(mid, None):
            self._heard.append(mqtt5.PubAckPacket(packet_id))

    def _on_message(self, _client: Client, _pipe: Any, message: MQTTMessage) -> None:
        self._heard.append(
            mqtt5.PublishPacket(
                message.topic,
                bytes(message.payload),
                qos=mqtt5.QoS.AT_LEAST_ONCE if message.qos else mqtt5.QoS.AT_MOST_ONCE,
                retain=message.retain,
                packet_id=message.mid if message.qos else None,
                duplicate=message.dup,
            )
        )
