"""Neighbouring registers, which one request reads."""

import json
import struct
from collections.abc import Mapping, Sequence
from operator import call, itemgetter

from tidegate.connectors.modbus.registers import BIT_TABLES, Register
from tidegate.connectors.modbus.values import speller

Entry = tuple[str, Register]


class Block:
    def __init__(self, entries: Sequence[Entry]) -> None:
        self.entries = entries
        names, registers = zip(*entries, strict=True)
        self.table, self.address = registers[0].table, registers[0].address
        self.count = max(each.end for each in registers) - self.address
        self.has_bits = self.table in BIT_TABLES
        self.size = -(-self.count // 8) if self.has_bits else 2 * self.count
        """The bytes of its answer."""
        self._starts = [each.address - self.address for each in registers]
        self._in_order = itemgetter(
            *(
                2 * start + place
                for start, register in zip(self._starts, registers, strict=True)
                for place in register.byte_places
            )
        )
        self._unpack = struct.Struct(">" + "".join(each.code for each in registers)).unpack
        self._spellers = list(map(speller, registers))
        self._template = "".join(f",{json.dumps(name).replace('%', '%%')}:%s" for name in names)

    def members(self, answer: bytes) -> str:
        """Return its values as members of a JSON object, each after a comma."""
        if self.has_bits:
            bits = int.from_bytes(answer, "little")
            values: Sequence[object] = [bits >> start & 1 for start in self._starts]
        else:
            values = self._unpack(bytes(self._in_order(answer)))
        return self._template % tuple(map(call, self._spellers, values))

    def halves(self) -> list["Block"]:
        middle = len(self.entries) // 2
        return [Block(self.entries[:middle]), Block(self.entries[middle:])]


def blocks_of(registers: Mapping[str, Register], max_gap: int, max_read: int) -> list[Block]:
    """A value is never split between two requests, since it could change between them."""
    runs: list[list[Entry]] = []
    table, start, end = "", 0, 0
    for name, register in sorted(registers.items(), key=lambda e: (e[1].table, e[1].address)):
        most = 16 * max_read if register.table in BIT_TABLES else max_read
        is_near = register.table == table and register.address - end <= max_gap
        if not is_near or register.end - start > most:
            runs.append([])
            table, start, end = register.table, register.address, 0
        runs[-1].append((name, register))
        end = max(end, register.end)
    return list(map(Block, runs))
