"""The journal's rounds, put together again from history."""

import json
from bisect import bisect_right
from collections.abc import Callable, Iterator
from itertools import groupby
from operator import itemgetter
from pathlib import Path

import polars as pl

from tidegate.storage import disk, records
from tidegate.storage.entries import Content, Entry, Mark, Round, Rows
from tidegate.storage.folder import StateFolder
from tidegate.storage.history import layout
from tidegate.storage.history.columns import ARRIVED, OFFSET, POSITION, RAW, ROUTE, stored_name
from tidegate.storage.history.tabulation import HEAD, checksum


def rounds_in_history(
    folder: StateFolder, start: int, end: int, wanted: Callable[[str], bool]
) -> Iterator[Round]:
    """Yield the rounds between two positions, without the entries of streams that are unwanted."""
    streams: dict[str, _StreamFiles] = {}
    position = start
    for first, listed in groupby(_index(folder, start, end), itemgetter(0)):
        if first != position:
            break
        entries = []
        for _, arrived, text in listed:
            head = json.loads(text)
            if "mark" in head:
                entries.append(Entry(position, arrived, Mark(head["mark"], head["details"])))
            elif wanted(name := head["stream"]):
                if name not in streams:
                    streams[name] = _StreamFiles(layout.stream_folder(folder, name))
                entries.append(Entry(position, arrived, streams[name].content(head, position)))
            position += head.get("messages", 1)
        if entries:
            yield entries
    if position != end:
        raise disk.damage(folder.history, f"it has no round at position {position:,}")


def _index(folder: StateFolder, start: int, end: int) -> Iterator[tuple[int, int, str]]:
    files = layout.files_in(folder.history / layout.INDEX)
    for path in files[max(0, bisect_right(files, start, key=layout.first_position) - 1) :]:
        if layout.first_position(path) < end:
            index = layout.read_file(path).filter(pl.col(POSITION).is_between(start, end - 1))
            yield from index.select(POSITION, pl.col(ARRIVED).to_physical(), HEAD).iter_rows()


class _StreamFiles:
    """Reads one file at a time. An entry never spans two."""

    def __init__(self, stream: Path) -> None:
        self._stream, self._files = stream, layout.files_in(stream)
        self._firsts = list(map(layout.first_position, self._files))
        self._number = -1

    def content(self, head: records.Head, position: int) -> Content:
        count = head.get("messages")
        if count == 0:
            has_routes, has_offsets = "routes" in head, "offsets" in head
            return records.received_from(
                head, [], [] if has_routes else None, [] if has_offsets else None
            )
        self._reach(position)
        if count is None:
            start, end = self._positions.searchsorted([position, position + 1])
            if end - start != max(head["rows"], 1):
                raise self._lacks(position)
            rows = self._rows.slice(start, head["rows"])
            named = [rows[stored_name(name)].alias(name) for name in head["columns"]]
            return Rows(head["stream"], pl.DataFrame(named))
        start = self._message_positions.searchsorted(position)
        part = slice(start, start + count)
        received = records.received_from(
            head,
            self._payloads[part],
            self._routes[part] if "routes" in head else None,
            self._offsets[part] if "offsets" in head else None,
        )
        if len(received.messages) != count or checksum(received.messages) != head["checksum"]:
            raise self._lacks(position)
        return received

    def _reach(self, position: int) -> None:
        number = bisect_right(self._firsts, position) - 1
        if number < 0 or (number != self._number and not self._files[number].exists()):
            raise self._lacks(position)
        if number != self._number:
            self._number, self._rows = number, layout.read_file(self._files[number])
            self._positions = self._rows[POSITION].to_numpy()
            messages = self._rows[[POSITION, RAW, ROUTE, OFFSET]].drop_nulls(RAW)
            self._message_positions = messages[POSITION].to_numpy()
            self._payloads, self._routes, self._offsets = (
                messages[name].to_list() for name in (RAW, ROUTE, OFFSET)
            )

    def _lacks(self, position: int) -> Exception:
        return disk.damage(self._stream, f"what arrived at position {position:,} is not as it was")
