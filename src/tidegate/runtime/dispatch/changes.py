"""New rows of `actions`, kept in the outbox until the journal has them."""

from collections.abc import Callable

import polars as pl

from tidegate.columnar.frames import stacked
from tidegate.runtime.dispatch.records import PENDING
from tidegate.storage.outbox import Lane, Outbox

_LANE = Lane("changes")
_IDENTITY = ["id", "status"]


class Changes:
    def __init__(self, outbox: Outbox, wake: Callable[[], None]) -> None:
        self._outbox, self._wake = outbox, wake
        self._fresh: list[pl.DataFrame] = []
        self._started = False
        self.settled = pl.Series("id", dtype=pl.String)
        """The commands whose outcome the journal has, although the outbox has lost it."""

    def start(self) -> None:
        """Hand out again what an earlier process left."""
        self._started = True
        if (left := self._outbox.everything(_LANE)) is not None:
            self._fresh = [left]

    def add(self, rows: pl.DataFrame) -> None:
        """Call it in a transaction."""
        if not rows.height:
            return
        if self._outbox.durable:
            self._outbox.add(_LANE, rows, 0)
        if self._started or not self._outbox.durable:
            self._outbox.database.on_commit(lambda: self._fresh.append(rows))
            self._outbox.database.on_commit(self._wake)

    def take(self, *, synced: bool) -> pl.DataFrame | None:
        """A replay cannot tell which commands still await a report, so then it is `synced`."""
        if not self._fresh:
            return None
        with self._outbox.database.lock:
            if synced:
                self._outbox.flush()
            fresh, self._fresh = self._fresh, []
        return stacked(fresh)

    def journalled(self, rows: pl.DataFrame) -> None:
        """Forget the oldest changes, which these are.

        In a replay after a power cut, the journal may have some that the outbox has lost.
        """
        if not self._outbox.durable:
            return
        if self._started:
            self._outbox.remove(_LANE, rows.height)
            return
        kept = self._outbox.everything(_LANE)
        kept = rows.clear() if kept is None else kept
        lost = rows.filter(pl.col("status") != PENDING).join(kept, _IDENTITY, "anti")
        if lost.height:
            self.settled = pl.concat([self.settled, lost["id"]])
        self._outbox.remove(_LANE, kept.height)
        left = kept.join(rows[_IDENTITY], _IDENTITY, "anti", maintain_order="left")
        if left.height:
            self._outbox.add(_LANE, left, 0)
