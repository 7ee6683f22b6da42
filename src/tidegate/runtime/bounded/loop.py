"""One pass over the inputs, in the one order of events."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from tidegate.catalog.built_in import ACTIONS, ACTIONS_SCHEMA
from tidegate.engines.embedded import Outcome
from tidegate.engines.embedded.outcome import Failures
from tidegate.formats.rendering import json_objects
from tidegate.runtime.bounded.attempt import Attempt
from tidegate.runtime.bounded.decisions import Decisions
from tidegate.runtime.bounded.delivery import Delivery
from tidegate.runtime.outputs import COUNTED_ALARMS, REQUESTS
from tidegate.runtime.records.partition import Partition
from tidegate.runtime.records.set_aside import SetAsideRows
from tidegate.runtime.report import Tally

if TYPE_CHECKING:
    from tidegate.runtime.bounded.acting import Acting


class Loop:
    """Always reads the partition with the lowest watermark; of those that tie, the first."""

    def __init__(
        self,
        attempt: Attempt,
        partitions: Sequence[Partition],
        set_aside: SetAsideRows,
        delivery: Delivery,
        acting: Acting | None,
    ) -> None:
        self.partitions = partitions
        self.unfinished = list(partitions)
        self.awaited = {partition for partition in partitions if partition.binding.fed}
        """Those that are fed by hand, and so do not end when they have no rows."""
        self._engine, self._set_aside, self._delivery = attempt.engine, set_aside, delivery
        self._queried, self._copies = attempt.queried, attempt.copies
        self._attempt, self._batch_rows = attempt, attempt.batch_rows
        self.tally = Tally()
        self._decisions = acting and Decisions(acting, attempt, self.tally, self._copy)

    def begin(self) -> None:
        if self._decisions:
            self._decisions.begin(self._attempt.streaming)
        for stream in self._attempt.silent:
            self._deliver(self._engine.end(stream))

    def step(self) -> bool:
        """Move on by one batch. Return False if there was nothing to do."""
        limit = max(1, self._batch_rows // max(1, len(self.unfinished)))
        pending = {partition: partition.pending(limit) for partition in self.unfinished}
        ready = {
            p: rows for p, rows in pending.items() if rows is not None or p not in self.awaited
        }
        if not ready:
            return False
        if emptied := [p for p, rows in ready.items() if rows is not None and not rows.height]:
            for partition in emptied:
                partition.settle(0, None)
        else:
            self._advance(ready)
        self._pass_on_set_aside(self._queried)
        if self._attempt.streaming:
            self._pass_on_actions()
        return True

    def finish(self, *, sound: bool) -> None:
        """A run that is about to fail is not `sound`, and delivers no more actions."""
        for stream in self._queried:
            self._deliver(self._engine.end(stream))
        self._deliver(self._engine.finish())
        if self._decisions:
            self._decisions.settle(sound=sound)
            if self._attempt.reads_actions:
                self._pass_on_actions()
                self._deliver(self._engine.end(ACTIONS))
                self._decisions.settle(sound=sound)
        self._pass_on_set_aside(())

    def close(self) -> None:
        if self._decisions:
            self._decisions.close()

    def _advance(self, ready: Mapping[Partition, pl.DataFrame | None]) -> None:
        lowest, batch = self._next_in_order(ready)
        if batch:
            outcome = self._engine.step({p.binding.feed: rows for p, rows in batch.items()})
            for partition, rows in batch.items():
                partition.settle(rows.height, outcome)
            self._deliver(outcome)
        if ready[lowest] is None:
            self.unfinished.remove(lowest)
            self._deliver(self._engine.end(lowest.binding.feed))

    def _next_in_order(
        self, ready: Mapping[Partition, pl.DataFrame | None]
    ) -> tuple[Partition, dict[Partition, pl.DataFrame]]:
        """Return the partition that runs out of rows first, and all that is read until it does."""
        waiting = {partition: rows for partition, rows in ready.items() if rows is not None}
        if len(ready) == 1:
            return next(iter(ready)), waiting
        met = {p: self._engine.watermarks(p.binding.feed, rows) for p, rows in waiting.items()}
        left = {
            p: met[p][-1] if p in met else self._engine.watermark(p.binding.feed) for p in ready
        }
        lowest = min(ready, key=left.__getitem__)
        rank = self.partitions.index
        batch = {}
        for partition, rows in waiting.items():
            wins_ties = rank(partition) <= rank(lowest)
            count = np.searchsorted(
                met[partition][:-1], left[lowest], "right" if wins_ties else "left"
            )
            if count:
                batch[partition] = rows.head(int(count))
        return lowest, batch

    def _deliver(self, outcome: Outcome) -> None:
        for name, rows in outcome.outputs.items():
            if name == COUNTED_ALARMS:
                self.tally.add_alarms(rows)
            elif name == REQUESTS and self._decisions:
                self._decisions.request(rows)
            else:
                self._delivery.write(name, rows)
        if outcome.failed is not None:
            self._set_aside.add_failed(outcome.failed)

    def _pass_on_set_aside(self, queried: Iterable[str]) -> None:
        rows = self._set_aside.take()
        self._copy(rows)
        for stream in queried:
            for batch in rows[stream].iter_slices(self._batch_rows) if stream in rows else ():
                if failures := self._step_on(stream, batch):
                    failed = batch[failures.indexes].with_columns(reason=failures.reasons)
                    self._set_aside.add_failed(failed)
                # What fails in a query of `rejected` is not given to that query again.
                self._copy(self._set_aside.take())

    def _pass_on_actions(self) -> None:
        """Files' actions are read last and in time order, so that batching cannot matter."""
        for rows in self._decisions.unread() if self._decisions else ():
            for batch in rows.iter_slices(self._batch_rows):
                if failures := self._step_on(ACTIONS, batch):
                    raw = json_objects(batch[failures.indexes], "UTC", ACTIONS_SCHEMA)
                    failed = {"input": ACTIONS, "reason": failures.reasons, "raw": raw}
                    self._set_aside.add_failed(pl.DataFrame(failed))

    def _step_on(self, stream: str, rows: pl.DataFrame) -> Failures | None:
        outcome = self._engine.step({stream: rows})
        self._deliver(outcome)
        return outcome.rejected.get(stream)

    def _copy(self, rows: Mapping[str, pl.DataFrame]) -> None:
        for output, stream in self._copies.items():
            if stream in rows:
                self._delivery.write(output, rows[stream])
