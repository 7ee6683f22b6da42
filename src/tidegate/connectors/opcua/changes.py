"""A server's notifications as rows. A value that is not good is left out of its row."""

import json
from collections.abc import Sequence
from datetime import UTC, datetime
from functools import lru_cache
from operator import itemgetter

from asyncua import ua

from tidegate.connectors.opcua.items import Item
from tidegate.connectors.opcua.session import status_name
from tidegate.connectors.opcua.settings import OpcUaInput
from tidegate.connectors.opcua.variants import plain
from tidegate.connectors.readings import side_by_side, value_and_text

_UNCERTAIN, _BAD = 0x4000_0000, 0x8000_0000
_OVERFLOW = 0x0480
_NO_TIME = datetime(1601, 1, 2, tzinfo=UTC)
"""A time that a server leaves unset is at the start of its calendar."""

Change = tuple[datetime, int, int, object]


class Changes:
    """An item's handle is its place among those that were added."""

    def __init__(self, settings: OpcUaInput) -> None:
        self._is_wide, self._clock = bool(settings.nodes), settings.clock
        self._unusable = _BAD if settings.uncertain else _BAD | _UNCERTAIN
        self._names: list[tuple[str, str]] = []
        self._last: list[object] = []
        self._unheard: dict[int, datetime] = {}

    def add(self, item: Item, now: datetime) -> int:
        """Its first value may date from long ago. It holds `now`, so it is given that time."""
        self._names.append((json.dumps(item.instance), json.dumps(item.column)))
        self._last.append(None)
        self._unheard[len(self._names) - 1] = now
        return len(self._names) - 1

    def rows(self, items: Sequence[ua.MonitoredItemNotification], sent: datetime) -> list[bytes]:
        changes = self._in_order(items, sent)
        if self._is_wide:
            return self._by_instance(changes)
        names = self._names
        return [
            f'{{"ts":"{_iso(time)}","node":{names[handle][1]},'
            f"{value_and_text(value)},{_quality(code)}}}".encode()
            for time, handle, code, value in changes
        ]

    def _in_order(
        self, items: Sequence[ua.MonitoredItemNotification], sent: datetime
    ) -> list[Change]:
        changes, local = list[Change](), datetime.now(UTC)
        for item in items:
            handle, data = item.ClientHandle, item.Value
            if handle >= len(self._names):
                continue
            code = data.StatusCode.value if data.StatusCode else 0
            is_usable = not code & self._unusable
            value = plain(data.Value) if is_usable else None
            # A server may tell the present values again when a session is taken up.
            if (told := (data.SourceTimestamp, code, value)) == self._last[handle]:
                continue
            self._last[handle] = told
            # A value that has gone bad may keep the source's time of the last good one.
            time = data.SourceTimestamp if is_usable and self._clock == "source" else None
            if not time or time < _NO_TIME:
                time = max(time or _NO_TIME, data.ServerTimestamp or _NO_TIME)
                time = sent if time == _NO_TIME else time
            if self._unheard:
                time = max(time, self._unheard.pop(handle, time))
            changes.append((local if self._clock == "local" else time, handle, code, value))
        changes.sort(key=itemgetter(0))
        return changes

    def _by_instance(self, changes: list[Change]) -> list[bytes]:
        names = self._names
        keyed = (
            ((time, names[handle][0], code), names[handle][1], value)
            for time, handle, code, value in changes
        )
        return [
            f'{{"ts":"{_iso(time)}","id":{instance},{members},{_quality(code)}}}'.encode()
            for (time, instance, code), members in side_by_side(keyed)
        ]


_iso = lru_cache(64)(datetime.isoformat)


@lru_cache(1024)
def _quality(code: int) -> str:
    quality = "bad" if code & _BAD else "uncertain" if code & _UNCERTAIN else "good"
    reasons = [status_name(code)] if code >> 16 else []
    reasons += ["Overflow"] if code & _OVERFLOW == _OVERFLOW else []
    return f'"quality":"{quality}","reason":{json.dumps(" ".join(reasons) or None)}'
