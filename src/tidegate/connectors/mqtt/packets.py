"""Both versions of the protocol are spoken in the packets of MQTT 5."""

from collections.abc import Iterable
from enum import IntEnum
from typing import Protocol

from mqtt5 import Packet

PACKET_IDS = 65_535
REFUSALS = 0x80
"""Reason codes from this one up say that a request failed."""


class Codec(Protocol):
    def write(self, packets: Iterable[Packet]) -> bytes: ...

    def read(self, data: bytes | memoryview) -> list[Packet]: ...


def in_words(code: IntEnum, remark: str | None = None) -> str:
    words = code.name.lower().replace("_", " ")
    return f"{words} ({remark})" if remark else words
