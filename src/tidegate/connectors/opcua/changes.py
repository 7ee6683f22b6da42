"""A server's notifications as rows. A value that is not good is left out of its row."""

import json
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime
from functools import lru_cache
from operator import itemgetter

from asyncua import ua

from tidegate.connectors.field.readings import side_by_side, value_or_text
from tidegate.connectors.opcua.items import Item
from tidegate.connectors.opcua.session import status_name
from tidegate.connectors.opcua.settings import OpcUaInput
from tidegate.connectors.opcua.variants import plain

_UNCERTAIN, _BAD = 0x4000_0000, 0x8000_0000
_OVERFLOW = 0x0480
_GOOD = '"quality":"good"'
_NO_TIME = datetime(1601, 1, 2, tzinfo=UTC)
"""A time that a server leaves unset is at the start of its calendar."""

Change = tuple[datetime, int, int, object]


class Changes:
    """An item's handle is its place among those that were added."""

    def __init__(self, settings: OpcUaInput) -> None:
        self._is_wide, self._is_local = bool(settings.nodes), settings.clock == "local"
        self._unusable = _BAD if settings.uncertain else _BAD | _UNCERTAIN
        self._names: list[tuple[str, str]] = []
        self._noted: list[Change] = []
        self._last: list[object] = []
        self._unheard: dict[int, datetime] = {}

    def add(self, item: Item, now: datetime) -> int:
        """Its first value may date from long ago. It holds `now`, so it is given that time."""
        self._names.append((json.dumps(item.instance), json.dumps(item.column)))
        self._last.append(None)
        self._unheard[len(self._names) - 1] = now
        return len(self._names) - 1

    def __len__(self) -> int:
        return len(self._noted)

    def rows(self) -> list[bytes]:
        """Return those that were noted, in order of time. A server sends them item by item."""
        changes, self._noted = _spelt(sorted(self._noted, key=itemgetter(0))), []
        if self._is_wide:
            return self._by_instance(changes)
        names = self._names
        return [
            f'{{"ts":"{ts}","node":{names[handle][1]},'
            f"{value_or_text(value)},{_quality(code) if code else _GOOD}}}".encode()
            for ts, handle, code, value in changes
        ]

    def note(self, items: Sequence[ua.MonitoredItemNotification], sent: datetime) -> None:
        last, unheard, local = self._last, self._unheard, self._is_local and datetime.now(UTC)
        for item in items:
            handle, data = item.ClientHandle, item.Value
            code = data.StatusCode.value if data.StatusCode else 0
            value = None if code & self._unusable else plain(data.Value)
            time = data.SourceTimestamp or data.ServerTimestamp
            # A server may tell the present values again when a session is taken up.
            if handle >= len(last) or (told := (time, code, value)) == last[handle]:
                continue
            last[handle] = told
            # A value that has gone bad may keep the time of the last good one.
            if not time or time < _NO_TIME or code & self._unusable:
                time = sent
            if unheard:
                time = max(time, unheard.pop(handle, time))
            self._noted.append((local or time, handle, code, value))

    def _by_instance(self, changes: Iterable[tuple[str, int, int, object]]) -> list[bytes]:
        names = self._names
        keyed = (
            ((ts, names[handle][0], code), names[handle][1], value)
            for ts, handle, code, value in changes
        )
        return [
            f'{{"ts":"{ts}","id":{instance},{members},{_quality(code)}}}'.encode()
            for (ts, instance, code), members in side_by_side(keyed)
        ]


def _spelt(changes: list[Change]) -> Iterator[tuple[str, int, int, object]]:
    before, text = None, ""
    for time, handle, code, value in changes:
        if time != before:
            before, text = time, time.isoformat()
        yield text, handle, code, value


@lru_cache(1024)
def _quality(code: int) -> str:
    quality = "bad" if code & _BAD else "uncertain" if code & _UNCERTAIN else "good"
    reasons = [status_name(code)] if code >> 16 else []
    reasons += ["Overflow"] if code & _OVERFLOW == _OVERFLOW else []
    return f'"quality":"{quality}","reason":{json.dumps(" ".join(reasons) or None)}'
