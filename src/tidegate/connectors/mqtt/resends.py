"""Recognises the messages that a broker sends again because it missed their acknowledgements."""

from collections import deque
from itertools import pairwise

from mqtt5 import PublishPacket

from tidegate.connectors.live import TAIL_MESSAGES
from tidegate.connectors.messages import Messages
from tidegate.connectors.mqtt.packets import PACKET_IDS

_HALF_A_TURN = PACKET_IDS // 2


class Resends:
    """One session's last messages.

    A resend is marked DUP, comes before anything new, and has the id, topic and bytes of its
    first copy. A new message can have all those too if the broker uses an id again soon, as a
    switch that says `ON` twice would show. So ids count only while they have always risen.
    """

    def __init__(self, by_payload: bool = True) -> None:
        self._by_payload = by_payload
        self._ids: deque[int] = deque(maxlen=TAIL_MESSAGES)
        self._contents: deque[int] = deque(maxlen=TAIL_MESSAGES)
        self._expected: dict[int, int] = {}

    def remember(self, messages: Messages) -> None:
        assert messages.offsets is not None
        assert messages.routes is not None
        self._ids.extend(messages.offsets)
        payloads = messages.payloads if self._by_payload else [b""] * len(messages)
        self._contents.extend(map(hash, zip(messages.routes, payloads, strict=True)))

    def expect(self) -> None:
        """Call it on connecting."""
        known = [pair for pair in zip(self._ids, self._contents, strict=True) if pair[0]]
        steps = [(after - before) % PACKET_IDS for (before, _), (after, _) in pairwise(known)]
        self._expected = {}
        if not all(0 < step < _HALF_A_TURN for step in steps):
            return
        behind = 0
        for (packet_id, content), step in zip(reversed(known), reversed([0, *steps]), strict=False):
            self._expected[packet_id] = content
            if (behind := behind + step) >= _HALF_A_TURN:
                break

    @property
    def are_expected(self) -> bool:
        return bool(self._expected)

    def recognises(self, packet: PublishPacket) -> bool:
        """Call it for each message in turn, while any are expected."""
        if packet.packet_id is None:
            return False
        content = self._expected.pop(packet.packet_id, None)
        payload = packet.payload if self._by_payload else b""
        if packet.duplicate and content == hash((packet.topic, payload)):
            return True
        self._expected.clear()
        return False
