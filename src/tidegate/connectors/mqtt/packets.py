"""Both versions of the protocol are spoken in the packets of MQTT 5."""

from collections.abc import Iterable
from enum import IntEnum
from typing import TYPE_CHECKING, Protocol

if TYPE_CHECKING:
    from mqtt5.mqtt5 import Packet
else:
    Packet = object

__all__ = ["PACKET_IDS", "Codec", "Packet", "in_words"]

PACKET_IDS = 65_535


class Codec(Protocol):
    def write(self, packets: Iterable[Packet]) -> bytes: ...

    def read(self, data: bytes | memoryview) -> list[Packet]: ...


def in_words(code: IntEnum, remark: str | None = None) -> str:
    words = code.name.lower().replace("_", " ")
    return f"{words} ({remark})" if remark else words
