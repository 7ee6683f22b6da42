"""The log of all that a live run has taken in. An append is on disk when the call returns."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Self

from tidegate.connectors.live import Resume
from tidegate.plan.windows import HOUR
from tidegate.storage import disk, records
from tidegate.storage.entries import Content, Round
from tidegate.storage.folder import StateFolder
from tidegate.storage.recollection import Recollection
from tidegate.storage.replay import rounds
from tidegate.storage.segments import Segments

_SEGMENT_ROUNDS = 32_768
"""Opening a journal and querying its tail take time for each round, however small."""


class Journal:
    """One thread appends. A segment is sealed when it is full, and when an hour has ended."""

    def __init__(self, folder: StateFolder, segment_bytes: int = 16 << 20) -> None:
        self._folder, self._segment_bytes = folder, segment_bytes
        self._segments = Segments(folder)
        self._resume_path = folder.journal / "resume"
        self._known = self._recalled()
        self.sealed = self._known.end
        """The segments before this position will not change, and opening needs none of them."""
        self.dropped = 0
        """The bytes of a torn tail that were dropped on opening."""
        start = max(self._segments.starts(), default=0)
        if start < self.sealed:
            raise disk.damage(folder.journal, f"{self._segments.path(self.sealed).name} is missing")
        self._path = self._segments.path(start)
        self._size = self._rounds = 0
        self._spoilt, self._sealing = False, start > self.sealed
        with disk.failures(self._path):
            self._file = disk.open_file(self._path)
            try:
                self._mend()
                for round_ in rounds(folder, self.sealed):
                    self._known.note(round_)
            except BaseException:
                self.close()
                raise

    @property
    def end(self) -> int:
        return self._known.end

    @property
    def arrived(self) -> int:
        return self._known.arrived

    def append(self, contents: Sequence[Content], arrived: int) -> Round:
        """Add one round. After a `DiskError` none of it was added, and the journal can go on."""
        round_ = records.numbered(contents, self.end, arrived)
        assert round_[-1].end > self.end, "a round is known by its position, so it must take one"
        record = self._segments.framed(records.encode(contents, arrived), self.end)
        try:
            if self._spoilt:
                self._cut_back()
            if self._sealing or self._is_due(arrived):
                self._seal()
            self._write(record)
        except OSError as error:
            raise disk.DiskError(self._path, error) from error
        self._known.note(round_)
        return round_

    def seal(self) -> None:
        """Begin a new segment now, so that history can take all the rounds so far."""
        with disk.failures(self._path):
            if self._spoilt:
                self._cut_back()
            if self._rounds or self._sealing:
                self._seal()

    def resume(self, feed: str) -> Resume:
        return self._known.resume(feed)

    def last_mark(self, kind: str) -> Mapping[str, object] | None:
        return self._known.marks.get(kind)

    def replay(self, start: int) -> Iterator[Round]:
        if start > self.end:
            what = f"it ends at position {self.end:,}, and the run had reached {start:,}"
            raise disk.damage(self._folder.journal, what)
        return rounds(self._folder, start, self.end)

    def close(self) -> None:
        if self._file >= 0:
            os.close(self._file)
            self._file = -1

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _write(self, record: bytes) -> None:
        # After a failed sync the system may call the lost pages clean, so that a second sync
        # would succeed and save nothing. The record is cut off instead, and written anew.
        try:
            disk.write(self._file, record, self._size)
            disk.sync(self._file)
        except BaseException:
            self._spoilt = True
            with suppress(OSError):
                self._cut_back()
            raise
        self._size += len(record)
        self._rounds += 1

    def _cut_back(self) -> None:
        disk.truncate(self._file, self._size)
        disk.sync(self._file)
        self._spoilt = False

    def _is_due(self, arrived: int) -> bool:
        return self._rounds > 0 and (
            self._size >= self._segment_bytes
            or self._rounds >= _SEGMENT_ROUNDS
            or arrived // HOUR != self.arrived // HOUR
        )

    def _seal(self) -> None:
        """Once the next file exists readers take this one for sealed, so there is no way back."""
        self._sealing = True
        if self._rounds:
            path = self._segments.path(self.end)
            file = disk.open_file(path)
            self.close()
            self._file, self._path = file, path
            self._size = self._rounds = 0
        disk.sync_folder(self._folder.journal)
        disk.replace_file(self._resume_path, self._segments.framed(self._known.encoded(), self.end))
        self.sealed, self._sealing = self.end, False

    def _recalled(self) -> Recollection:
        """Without a sound file, everything is learnt again from the first round."""
        data = self._resume_path.read_bytes() if self._resume_path.exists() else b""
        for position, body, _ in self._segments.records(self._resume_path, data):
            return Recollection.decoded(body, position)
        return Recollection()

    def _mend(self) -> None:
        data = self._path.read_bytes()
        last = 0
        for *_, end in self._segments.records(self._path, data):
            last, self._size = self._size, end
            self._rounds += 1
        self.dropped = len(data) - self._size
        # The last record may be only in the system's cache: its own sync may never have ended.
        disk.write(self._file, data[last : self._size], last)
        self._cut_back()
        disk.sync_folder(self._folder.journal)
