"""MQTT 5 between bytes and packets."""

from collections.abc import Iterable

import mqtt5
from mqtt5 import Packet, PubAckPacket, PubAckReasonCode

_PUBACK = 0x40


class Version5:
    def __init__(self) -> None:
        self._unread = bytearray()

    def write(self, packets: Iterable[Packet]) -> bytes:
        return b"".join([packet.write() for packet in packets])

    def read(self, data: bytes | memoryview) -> list[Packet]:
        """Return the packets that `data` completes. Raises ValueError for what is not MQTT 5."""
        self._unread += data
        packets: list[Packet] = []
        read, at = mqtt5.read, 0
        with memoryview(self._unread) as view:
            while at < len(view):
                try:
                    packet, size = read(view[at:])
                except IndexError:
                    break
                except ValueError:
                    if view[at] != _PUBACK or not 3 <= view[at + 1] < 128:
                        raise
                    packet, size = _refusal(bytes(view[at : at + 5])), 2 + view[at + 1]
                except BaseException as error:
                    # The library panics at a text that is not UTF-8, and PyO3 exports no class.
                    if type(error).__name__ != "PanicException":
                        raise
                    raise ValueError("a text in it is not UTF-8") from None
                packets.append(packet)
                at += size
        del self._unread[:at]
        return packets


def _refusal(start: bytes) -> PubAckPacket:
    """Mosquitto refuses a large message with a code that the standard does not allow here."""
    return PubAckPacket(
        int.from_bytes(start[2:4]),
        reason_code=PubAckReasonCode.IMPLEMENTATION_SPECIFIC_ERROR,
        reason_str="too large" if start[4] == 0x95 else f"code {start[4]}",
    )
