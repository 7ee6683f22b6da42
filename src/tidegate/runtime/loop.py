"""One pass over the inputs, in the one order of events."""

from collections.abc import Collection, Iterable, Mapping, Sequence

import numpy as np
import polars as pl

from tidegate.engines.embedded import Engine, Outcome
from tidegate.runtime.delivery import Delivery
from tidegate.runtime.partition import Partition
from tidegate.runtime.set_aside import SetAsideRows


class Loop:
    """Always reads the partition with the lowest watermark; of those that tie, the first."""

    def __init__(
        self,
        engine: Engine,
        partitions: Sequence[Partition],
        set_aside: SetAsideRows,
        delivery: Delivery,
        *,
        queried: Collection[str],
        copies: Mapping[str, str],
        batch_rows: int,
    ) -> None:
        """The plan reads the built-in streams in `queried`; `copies` maps outputs to one."""
        self.partitions = partitions
        self.unfinished = list(partitions)
        self.awaited = {partition for partition in partitions if partition.binding.fed}
        """Those that are fed by hand, and so do not end when they have no rows."""
        self._engine, self._set_aside, self._delivery = engine, set_aside, delivery
        self._queried, self._copies, self._batch_rows = queried, copies, batch_rows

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
        return True

    def finish(self) -> None:
        for stream in self._queried:
            self._deliver(self._engine.end(stream))
        self._deliver(self._engine.finish())
        self._pass_on_set_aside(())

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
            self._delivery.write(name, rows)
        if outcome.failed is not None:
            self._set_aside.add_failed(outcome.failed)

    def _pass_on_set_aside(self, queried: Iterable[str]) -> None:
        rows = self._set_aside.take()
        self._copy(rows)
        for stream in queried:
            for batch in rows[stream].iter_slices(self._batch_rows) if stream in rows else ():
                outcome = self._engine.step({stream: batch})
                self._deliver(outcome)
                if failures := outcome.rejected.get(stream):
                    failed = batch[failures.indexes].with_columns(reason=failures.reasons)
                    self._set_aside.add_failed(failed)
                # What fails in a query of `rejected` is not given to that query again.
                self._copy(self._set_aside.take())

    def _copy(self, rows: Mapping[str, pl.DataFrame]) -> None:
        for output, stream in self._copies.items():
            if stream in rows:
                self._delivery.write(output, rows[stream])
