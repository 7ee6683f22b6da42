"""Both versions of the protocol are spoken in the packets of MQTT 5."""

import secrets
from collections.abc import Iterable
from enum import IntEnum
from typing import Protocol

from mqtt5 import Packet, SubAckPacket

from tidegate.connectors.failures import DeniedError

PACKET_IDS = LONGEST_TOPIC = 65_535
REFUSALS = 0x80
"""Reason codes from this one up say that a request failed."""


class Codec(Protocol):
    def write(self, packets: Iterable[Packet]) -> bytes: ...

    def read(self, data: bytes | memoryview) -> list[Packet]: ...


def in_words(code: IntEnum, remark: str | None = None) -> str:
    words = code.name.lower().replace("_", " ")
    return f"{words} ({remark})" if remark else words


def require_subscription(answer: SubAckPacket, topics: str, place: str, qos: int = 0) -> None:
    (code,) = answer.reason_codes
    refusal = f"the broker at {place} refused the subscription to `{topics}`"
    if code.value >= REFUSALS:
        why = in_words(code, answer.reason_str)
        raise DeniedError(f"{refusal}: {why}", "check the topic, and what this user may read")
    if code.value < qos:
        raise DeniedError(f"{refusal} at QoS 1", "set `qos = 0`, if messages may be lost")


def passing_client_id(start: str | None = None) -> str:
    """Return one that takes nobody's session. Every broker allows 23 letters and digits."""
    return f"{start or 'tidegate'}{secrets.token_hex(7)}"
