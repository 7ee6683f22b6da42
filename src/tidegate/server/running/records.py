"""The latest alarms, actions, and rejected and late rows, with those from before this process."""

import threading
from collections.abc import Iterable

import polars as pl

from tidegate.catalog.built_in import ACTIONS, BUILT_IN_STREAMS, REJECTED
from tidegate.plan.polars_types import INSTANT, no_rows
from tidegate.runtime.history.past import StoredPast
from tidegate.runtime.history.supply import rejected_rows
from tidegate.server.running.buffers import KEPT_ROWS, Recent
from tidegate.server.running.deployer import Deployer
from tidegate.storage.history.columns import ARRIVED, SKIPPED


class Records:
    def __init__(self, deployer: Deployer) -> None:
        self._deployer, self._lock = deployer, threading.Lock()
        self._earlier: dict[str, pl.DataFrame | None] = {}
        self._started = 0

    def latest(self, stream: str) -> pl.DataFrame:
        """Return a built-in stream's last rows, oldest first."""
        taps, session = self._deployer.taps, self._deployer.session
        empty = no_rows(BUILT_IN_STREAMS[stream].schema)
        is_real = session is None or not (session.simulated or session.on_files)
        tap = taps.streams.get(stream)
        frames = [self._before(stream) if is_real else None, tap.recent.last() if tap else None]
        own = (each[empty.columns] for each in frames if each is not None)
        return pl.concat([empty, *own], how="vertical_relaxed").tail(KEPT_ROWS)

    def actions(self) -> pl.DataFrame:
        """Return one row for each action, with the time at which it fired and its last status."""
        rows = self.latest(ACTIONS)
        first = pl.exclude("id", "status", "reason").first()
        return rows.group_by("id", maintain_order=True).agg(first, pl.last("status", "reason"))

    def _before(self, stream: str) -> pl.DataFrame | None:
        with self._lock:
            if self._started != (started := self._deployer.taps.started):
                self._earlier, self._started = {}, started
            if stream not in self._earlier:
                recent = Recent()
                for rows in self._stored(stream):
                    if rows.height:
                        recent.add(rows.tail(KEPT_ROWS))
                self._earlier[stream] = recent.last()
            return self._earlier[stream]

    def _stored(self, stream: str) -> Iterable[pl.DataFrame]:
        taps, folder = self._deployer.taps, self._deployer.folder
        started = pl.lit(taps.started).cast(INSTANT)
        if stream == REJECTED:
            inputs = taps.program.catalog.inputs if taps.program else {}
            past = StoredPast(folder, inputs)
            frames = (rows for name in inputs for rows in rejected_rows(past, name))
            return (rows.filter(pl.col("time") < started) for rows in frames)
        is_earlier = pl.col(SKIPPED).is_null() & (pl.col(ARRIVED) < started)
        names = BUILT_IN_STREAMS[stream].schema.names
        past = StoredPast(folder, [stream])
        return past.stored(
            stream, lambda rows: rows.filter(is_earlier).select(names).tail(KEPT_ROWS)
        )
