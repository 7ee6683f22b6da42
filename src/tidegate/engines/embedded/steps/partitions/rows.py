"""Steps that ready rows for the journey to another task."""

import numpy as np
import polars as pl

from tidegate.columnar.arrays import Ints, distinct
from tidegate.columnar.frames import taken
from tidegate.engines.embedded.batch import Batch, watermarks_met
from tidegate.engines.embedded.state.roster import Roster
from tidegate.engines.embedded.steps.base import Context, Step, emit
from tidegate.engines.embedded.steps.rows import RowStep
from tidegate.engines.embedded.steps.rules.clock import times_in
from tidegate.plan.nodes.partitions import Bounds, Keyed, Sightings


class BoundsStep(RowStep):
    """It keeps nothing: the bounds of a stream are among those of its batches."""

    def __init__(self, node: Bounds, context: Context) -> None:
        super().__init__(node, context)
        self._time = node.time_column

    def transform(self, rows: pl.DataFrame) -> pl.DataFrame:
        times = times_in(rows, self._time)
        kept = [_extremes(times), np.array([rows.height - 1])]
        if 0 < len(timely := np.flatnonzero(times >= watermarks_met(rows))) < rows.height:
            kept.append(timely[_extremes(times[timely])])
        return taken(rows, distinct(np.concatenate(kept)))


def _extremes(times: Ints) -> Ints:
    """Return the places of the greatest time, and of each that is the least so far."""
    least = np.minimum.accumulate(times[: times.argmin() + 1])
    return np.concatenate([[0, times.argmax()], np.flatnonzero(least[1:] < least[:-1]) + 1])


class KeyedStep(RowStep):
    def __init__(self, node: Keyed, context: Context) -> None:
        super().__init__(node, context)
        self._key = self.evaluator([(node.name, node.key)])

    def transform(self, rows: pl.DataFrame) -> pl.DataFrame:
        return rows.hstack(self._key(rows)[0])


class SightingsStep(Step):
    def __init__(self, node: Sightings, context: Context) -> None:
        super().__init__(node, context)
        self._node = node
        self._roster = self.keeps("instances", Roster(node.schema))

    def process(self, *batches: Batch) -> Batch:
        (batch,) = batches
        return emit(self._node, self._roster.learn(batch.rows), batch.progress)
