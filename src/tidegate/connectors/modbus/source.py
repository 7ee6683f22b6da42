"""Polls each unit at a steady rate. A unit's registers are one message."""

import json
import time
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache

from pymodbus.pdu import ModbusPdu
from pymodbus.pdu import data_message as pdus

from tidegate.connectors.failures import DeniedError, in_brief
from tidegate.connectors.field.readings import withdrawal
from tidegate.connectors.live import Site
from tidegate.connectors.messages import Messages
from tidegate.connectors.modbus.blocks import Block, blocks_of
from tidegate.connectors.modbus.line import Line, RefusalError, SilentError, Terms
from tidegate.connectors.modbus.settings import ModbusInput, Unit
from tidegate.connectors.receiving import ReconnectingSource
from tidegate.connectors.settings import seconds

_READS = {
    "coil": pdus.PDUreadCoils,
    "discrete": pdus.PDUreadDiscreteInputs,
    "holding": pdus.PDUreadHoldingRegisters,
    "input": pdus.PDUreadInputRegisters,
}
_LONGEST_GATHERING = 0.5
"""A row waits for those of the next units for a quarter of the period, or this long."""
_LONGEST_REST = 16
"""In timeouts. A unit that is silent is asked ever less often, since it holds the others up."""


@dataclass
class _Polled:
    id: str
    unit: Unit
    blocks: list[Block]
    problems: tuple[str, ...] = ()
    silences: int = 0
    rests_until: float = 0


class ModbusSource(ReconnectingSource):
    def __init__(self, settings: ModbusInput, site: Site) -> None:
        super().__init__(site, settings.place)
        self._settings, self._terms = settings, Terms(settings)
        self._period = seconds(settings.poll)
        blocks = blocks_of(settings.map, settings.max_gap, settings.max_read)
        self._units = [_Polled(name, unit, list(blocks)) for name, unit in settings.units.items()]
        self._request = cache(_request)
        self._rows: list[bytes] = []
        self._rows_due, self._is_connected = 0.0, False

    def _receive(self) -> None:
        self._is_connected, line = False, Line.join(self._settings)
        for each in self._units:
            each.rests_until = 0
        try:
            while self._wait_for_room():
                began = time.monotonic()
                self._poll(line)
                self._closing.wait(self._until_next(time.monotonic() - began))
        finally:
            self._hand_over()
            line.leave()

    def _until_next(self, spent: float) -> float:
        """Polls fall on multiples of the period, so one is at midnight and on each hour."""
        wait = -time.time() % self._period
        is_too_soon = spent + wait < min(self._period / 2, 1)
        return wait + self._period * is_too_soon

    def _poll(self, line: Line) -> None:
        answered = False
        for polled in self._units:
            if time.monotonic() < polled.rests_until or not (members := self._read(line, polled)):
                continue
            answered = True
            if not self._rows:
                self._rows_due = time.monotonic() + min(self._period / 4, _LONGEST_GATHERING)
            ts, name = datetime.now(UTC).isoformat(), json.dumps(polled.id)
            self._rows.append(f'{{"ts":"{ts}","id":{name}{members}}}'.encode())
        self._hand_over()
        problems = in_brief([problem for each in self._units for problem in each.problems])
        if answered:
            self._inlet.troubled(problems)
        elif any(each.silences for each in self._units):
            raise ConnectionError(problems)
        elif not self._closing.is_set():
            hint = "addresses count from 0, so a manual's 40001 is 0; and check `table`"
            raise DeniedError(f"{self._place}: {problems}", hint)

    def _read(self, line: Line, polled: _Polled) -> str:
        """A block that a unit refuses is halved, until only what it lacks is left out."""
        members, problems, blocks, done = "", [], polled.blocks, 0
        while done < len(blocks):
            if self._closing.is_set():
                return ""
            if polled.silences or time.monotonic() > self._rows_due:
                self._hand_over()
            block = blocks[done]
            try:
                members += block.members(self._answer(line, polled.unit, block))
            except RefusalError as refusal:
                if len(block.entries) > 1:
                    blocks[done : done + 1] = block.halves()
                    continue
                problems.append(f"unit `{polled.id}` refuses `{block.entries[0][0]}`: {refusal}")
            except SilentError as silence:
                rest = min(2**polled.silences, _LONGEST_REST) * self._terms.timeout
                polled.rests_until = time.monotonic() + rest
                polled.silences = min(polled.silences + 1, _LONGEST_REST)
                polled.problems = (f"unit `{polled.id}`: {silence}",)
                return ""
            done += 1
        polled.problems, polled.silences = tuple(problems), 0
        if members and (problems or "null" in members):
            values = json.loads(f"{{{members[1:]}}}")
            members += withdrawal([name for name in self._settings.map if values.get(name) is None])
        return members

    def _answer(self, line: Line, unit: Unit, block: Block) -> bytes:
        request = self._request(unit.unit, block.table, unit.base + block.address, block.count)
        with line.turn(unit.unit):
            answer = line.ask(self._terms, request)
        if len(answer) != 1 + block.size:
            raise SilentError(f"it sent {len(answer) - 1} bytes in place of {block.size}")
        return answer[1:]

    def _hand_over(self) -> None:
        if rows := self._rows:
            if not self._is_connected:
                self._is_connected = True
                self._inlet.connected()
            self._rows = []
            self._inlet.put(Messages(rows))


def _request(unit: int, table: str, address: int, count: int) -> bytes:
    request: ModbusPdu = _READS[table](True, unit, address=address, count=count)
    return request.to_bytes()
