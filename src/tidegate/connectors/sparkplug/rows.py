"""Readings, births and deaths as rows of JSON. Each starts with its message's number."""

import json
from collections.abc import Sequence
from functools import lru_cache

from tidegate.connectors.field.readings import as_json, side_by_side, value_or_text, withdrawal
from tidegate.connectors.sparkplug.metrics import Birth, Reading, UnreadableError, instant
from tidegate.connectors.sparkplug.settings import SparkplugInput

_OF_THE_PROTOCOL = ("bdSeq", "Node Control/", "Device Control/")
_quoted = lru_cache(2**16)(json.dumps)


class Rows:
    """One for each metric."""

    def of_birth(self, seq: int, time: int, member: str, readings: list[Reading]) -> list[str]:
        """A value in a birth may date from long ago. It holds now, so it has the birth's time."""
        present = [each._replace(time=max(each.time, time)) for each in readings]
        return self.of_data(seq, time, member, present) or [f"{_start(seq, time, member)}}}"]

    def of_data(self, seq: int, time: int, member: str, readings: list[Reading]) -> list[str]:
        return [
            f'{_start(seq, each.time or time, member)},"metric":{_quoted(each.name)},'
            f"{value_or_text(each.value)},{_remarks(each.quality, each.historical)}}}"
            for each in readings
            if not each.name.startswith(_OF_THE_PROTOCOL)
        ]

    def of_death(self, seq: int | None, time: int, member: str, birth: Birth) -> list[str]:
        return [f"{_start(seq, time, member, 'false')}}}"]


class MappedRows(Rows):
    """One for each device and instant, with a column for each metric that the settings name."""

    def __init__(self, metrics: dict[str, str]) -> None:
        self._columns = {name.casefold(): json.dumps(column) for column, name in metrics.items()}
        self._all_gone = withdrawal(metrics)

    def of_birth(self, seq: int, time: int, member: str, readings: list[Reading]) -> list[str]:
        is_wanted = self._has_any([each.name for each in readings])
        return super().of_birth(seq, time, member, readings) if is_wanted else []

    def of_data(self, seq: int, time: int, member: str, readings: list[Reading]) -> list[str]:
        changes = (
            ((each.time or time, each.quality, each.historical), column, each.value)
            for each in readings
            if (column := self._columns.get(each.name.casefold()))
        )
        return [
            f"{_start(seq, at, member)},{members},{_remarks(quality, historical)}}}"
            for (at, quality, historical), members in side_by_side(changes)
        ]

    def of_death(self, seq: int | None, time: int, member: str, birth: Birth) -> list[str]:
        is_wanted = self._has_any(list(birth.types))
        return [f"{_start(seq, time, member, 'false')}{self._all_gone}}}"] if is_wanted else []

    def _has_any(self, names: Sequence[str]) -> bool:
        return any(name.casefold() in self._columns for name in names)


class RosterRows(Rows):
    """The changes of a table. They are timed as they arrive."""

    def of_birth(self, seq: int, time: int, member: str, readings: list[Reading]) -> list[str]:
        return [f'{{"seq":{seq},"id":{_quoted(member)}}}']

    def of_data(self, seq: int, time: int, member: str, readings: list[Reading]) -> list[str]:
        return []

    def of_death(self, seq: int | None, time: int, member: str, birth: Birth) -> list[str]:
        return [f'{{"seq":{as_json(seq)},"id":{_quoted(member)},"op":"delete"}}']


def rows_for(settings: SparkplugInput) -> Rows:
    if settings.discover:
        return RosterRows()
    return MappedRows(settings.metrics) if settings.metrics else Rows()


@lru_cache(16)
def _start(seq: int | None, time: int, member: str, online: str = "true") -> str:
    return f'{{"seq":{as_json(seq)},"ts":"{_iso(time)}","id":{_quoted(member)},"online":{online}'


def _iso(milliseconds: int) -> str:
    try:
        return instant(milliseconds).isoformat()
    except OverflowError:
        raise UnreadableError(f"its time, {milliseconds}, is not in milliseconds") from None


def _remarks(quality: str, historical: bool) -> str:
    return f'"quality":"{quality}","historical":{"true" if historical else "false"}'
