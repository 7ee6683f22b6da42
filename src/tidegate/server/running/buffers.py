"""Where the run's thread leaves rows for requests to read. Adding a batch copies nothing."""

import threading
from collections import deque
from collections.abc import Callable

import polars as pl

KEPT_ROWS = 1_000
KEPT_FOR_SUBSCRIBERS = 200_000
_SMALL_FRAMES = 32
_UNFOLDED_ROWS = 500_000


class Recent:
    """A stream's last rows. `count` numbers all that it was ever given, and so is a cursor."""

    def __init__(self) -> None:
        self.count = self.subscribers = 0
        self._held = self._loose = 0
        self._frames: deque[pl.DataFrame] = deque()
        self._lock = threading.Lock()

    def add(self, rows: pl.DataFrame) -> None:
        with self._lock:
            frames, kept = self._frames, KEPT_FOR_SUBSCRIBERS if self.subscribers else KEPT_ROWS
            frames.append(rows)
            self.count += rows.height
            self._held += rows.height
            self._loose = self._loose + 1 if rows.height < _SMALL_FRAMES else 0
            while self._held - frames[0].height >= kept:
                self._held -= frames.popleft().height
            if min(self._loose, len(frames)) >= _SMALL_FRAMES:
                # A frame of one row takes a hundred times the memory of the row.
                loose = [frames.pop() for _ in range(_SMALL_FRAMES)]
                frames.append(pl.concat(reversed(loose), how="vertical_relaxed", rechunk=True))
                self._loose = 0

    def since(self, cursor: int, limit: int) -> tuple[pl.DataFrame | None, int, int]:
        """Return the last rows after a cursor, the next cursor, and how many were left out."""
        with self._lock:
            new = self.count - (cursor if cursor <= self.count else 0)
            count, wanted = self.count, min(new, limit, self._held)
            frames, size = [], 0
            for frame in reversed(self._frames):
                if size >= wanted:
                    break
                frames.append(frame)
                size += frame.height
        rows = pl.concat(reversed(frames), how="vertical_relaxed").tail(wanted) if frames else None
        return rows, count, new - wanted

    def last(self) -> pl.DataFrame | None:
        return self.since(0, KEPT_ROWS)[0]

    def clear(self) -> None:
        with self._lock:
            self._frames.clear()
            self._held = self._loose = 0


class Folded:
    """Rows that `fold` reduces, which it does for many batches at once."""

    def __init__(self, fold: Callable[[pl.DataFrame], pl.DataFrame]) -> None:
        self._fold, self._lock = fold, threading.Lock()
        self._frames: list[pl.DataFrame] = []
        self._fresh = 0

    def add(self, rows: pl.DataFrame) -> None:
        with self._lock:
            self._frames.append(rows)
            self._fresh += rows.height
        if len(self._frames) > 8 * _SMALL_FRAMES or self._fresh > _UNFOLDED_ROWS:
            self.rows()

    def rows(self) -> pl.DataFrame | None:
        with self._lock:
            if self._fresh:
                folded = self._fold(pl.concat(self._frames, how="diagonal_relaxed"))
                self._frames, self._fresh = [folded.rechunk()], 0
            return self._frames[0] if self._frames else None
