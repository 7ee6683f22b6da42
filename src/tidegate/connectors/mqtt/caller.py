"""A service behind an MQTT broker: a request on its topic, and the reply on one of the call's."""

import math
import secrets
import threading
from collections import deque
from concurrent.futures import Future
from contextlib import closing
from dataclasses import field
from itertools import cycle

import mqtt5
from mqtt5 import Packet
from mqtt5 import PubAckReasonCode as Code

from tidegate.connectors.failures import DeniedError, describe
from tidegate.connectors.live import Site
from tidegate.connectors.mqtt.dialling import Connection, Dialler
from tidegate.connectors.mqtt.packets import (
    LONGEST_TOPIC,
    PACKET_IDS,
    REFUSALS,
    in_words,
    passing_client_id,
)
from tidegate.connectors.mqtt.settings import MqttService
from tidegate.connectors.mqtt.wire import Wire
from tidegate.connectors.services.calls import MAX_REPLY_BYTES, CallError, Request
from tidegate.connectors.services.messages import (
    TOO_LARGE,
    filled,
    outputs_in,
    payload_of,
    values_of,
)
from tidegate.connectors.settings import seconds
from tidegate.frozen import frozen

_IDLE = 3600.0
_FRAMING = 64


@frozen
class _Call:
    topic: str
    payload: bytes
    reply_to: str
    timeout: float
    reply: Future[bytes] = field(default_factory=Future)

    @property
    def correlation(self) -> bytes:
        return self.reply_to.rpartition("/")[2].encode()


class MqttCaller:
    """Each call has a reply topic of its own, so that a reply on 3.1.1 needs no wrapping."""

    def __init__(self, settings: MqttService, site: Site) -> None:
        self._settings = settings
        self._dialler = Dialler(settings, site.base, seconds(settings.timeout))
        self._replies = f"{settings.reply_topic}/{secrets.token_hex(7)}"
        self._lock = threading.Lock()
        self._line: _Line | None = None

    def call(self, request: Request) -> object:
        topic = filled(self._settings.route, values_of(request))
        if not 0 < len(topic.encode()) <= LONGEST_TOPIC:
            raise CallError("a topic has from 1 to 65,535 bytes", retry=False)
        reply_to = f"{self._replies}/{secrets.token_hex(8)}"
        payload = payload_of(self._settings, request, reply_to=reply_to)
        call = _Call(topic, payload, reply_to, request.timeout)
        with self._lock:
            if self._line is None or self._line.is_over:
                self._line = _Line(self._settings, self._dialler, self._replies)
            line = self._line
        return outputs_in(line.ask(call), self._settings, request)

    def close(self) -> None:
        if self._line:
            self._line.close()


class _Line:
    """One connection, on a thread of its own. When it breaks, the calls on it fail."""

    def __init__(self, settings: MqttService, dialler: Dialler, replies: str) -> None:
        self._settings, self._dialler, self._filter = settings, dialler, f"{replies}/+"
        self._lock, self._closing = threading.Lock(), threading.Event()
        self._waiting: dict[str, _Call] = {}
        self._unsent: deque[_Call] = deque()
        self._in_flight: dict[int, _Call] = {}
        self._ids = cycle(range(1, PACKET_IDS + 1))
        self._wire: Wire | None = None
        self._is_subscribed = False
        self._end: tuple[str, bool] | None = None
        self._thread = threading.Thread(target=self._run, name="mqtt calls", daemon=True)
        self._thread.start()

    @property
    def is_over(self) -> bool:
        return self._end is not None

    def ask(self, call: _Call) -> bytes:
        with self._lock:
            if self._end:
                raise CallError(self._end[0], retry=self._end[1])
            self._waiting[call.reply_to] = call
            self._unsent.append(call)
        self._wake()
        try:
            return call.reply.result(call.timeout)
        finally:
            with self._lock:
                self._waiting.pop(call.reply_to, None)

    def close(self) -> None:
        self._closing.set()
        self._wake()
        self._thread.join(2)

    def _wake(self) -> None:
        if wire := self._wire:
            wire.wake()

    def _run(self) -> None:
        end = "the connection was closed", True
        try:
            client_id = self._settings.client_id or passing_client_id()
            with closing(self._dialler.connect(client_id)) as connection:
                self._converse(connection)
        except DeniedError as denial:
            end = denial.with_hint, False
        except OSError as error:
            end = describe(error, self._settings.address.place), True
        finally:
            with self._lock:
                self._end = end
                waiting = list(self._waiting)
            for reply_to in waiting:
                self._settle(reply_to, CallError(end[0], retry=end[1]))

    def _converse(self, connection: Connection) -> None:
        wire = self._wire = connection.wire
        replies = mqtt5.TopicFilter(self._filter, max_qos=mqtt5.QoS.AT_MOST_ONCE)
        wire.send([mqtt5.SubscribePacket(next(self._ids), [replies])])
        while not self._closing.is_set():
            for packet in wire.receive(_IDLE):
                self._take(packet)
            if self._is_subscribed:
                wire.send(self._requests(connection.terms))

    def _requests(self, terms: mqtt5.ConnAckPacket) -> list[Packet]:
        qos = mqtt5.QoS(min(self._settings.qos, terms.max_qos.value))
        packets: list[Packet] = []
        while self._unsent and len(self._in_flight) < terms.receive_max:
            call = self._unsent.popleft()
            size = _FRAMING + len((call.topic + call.reply_to).encode()) + len(call.payload)
            if size > (terms.max_packet_size or size):
                why = f"the broker takes no message over {terms.max_packet_size:,} bytes"
                self._settle(call.reply_to, CallError(why, retry=False))
            if call.reply_to not in self._waiting:
                continue
            if packet_id := next(self._ids) if qos.value else None:
                self._in_flight[packet_id] = call
            packets.append(
                mqtt5.PublishPacket(
                    call.topic,
                    call.payload,
                    qos=qos,
                    packet_id=packet_id,
                    message_expiry_interval=min(math.ceil(call.timeout), 2**32 - 1),
                    response_topic=call.reply_to,
                    correlation_data=call.correlation,
                )
            )
        return packets

    def _take(self, packet: Packet) -> None:
        if isinstance(packet, mqtt5.PublishPacket):
            call = self._waiting.get(packet.topic)
            if call and packet.correlation_data in (None, call.correlation):
                fits = len(packet.payload) <= MAX_REPLY_BYTES
                reply = packet.payload if fits else CallError(TOO_LARGE, retry=False)
                self._settle(call.reply_to, reply)
        elif isinstance(packet, mqtt5.PubAckPacket):
            call, code = self._in_flight.pop(packet.packet_id, None), packet.reason_code
            if call and code == Code.NO_MATCHING_SUBSCRIBERS:
                self._settle(call.reply_to, CallError(f"nothing listens on `{call.topic}`"))
            elif call and code.value >= REFUSALS:
                why = f"the broker refused the request: {in_words(code, packet.reason_str)}"
                self._settle(call.reply_to, CallError(why, retry=code == Code.QUOTA_EXCEEDED))
        elif isinstance(packet, mqtt5.SubAckPacket):
            if packet.reason_codes[0].value >= REFUSALS:
                hint = "set `reply_topic` to one that this user may read"
                raise DeniedError("the broker refused the subscription to replies", hint)
            self._is_subscribed = True

    def _settle(self, reply_to: str, outcome: bytes | CallError) -> None:
        with self._lock:
            call = self._waiting.pop(reply_to, None)
        if call and isinstance(outcome, CallError):
            call.reply.set_exception(outcome)
        elif call and isinstance(outcome, bytes):
            call.reply.set_result(outcome)
