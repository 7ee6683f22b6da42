"""A map that knows which reading each pair came from, so that pairs can find their order again."""

from collections.abc import Iterable, Sequence

import numpy as np
import polars as pl

from tidegate.columnar.arrays import integers, runs
from tidegate.columnar.frames import stacked, taken, with_arrays
from tidegate.engines.embedded.batch import EVENT, Batch
from tidegate.engines.embedded.grid import Grid, placed
from tidegate.engines.embedded.steps.base import Context, Step, emit
from tidegate.engines.embedded.steps.contexts.completeness import Complete
from tidegate.engines.embedded.steps.contexts.pairs import PAIR, Pairs, with_snapshots
from tidegate.plan.behaviour import KEY, ORIGIN, VALUE, Behaviour
from tidegate.plan.contracts import Phases
from tidegate.plan.nodes.contexts import TIME
from tidegate.plan.nodes.shares import MapEach


class TracedPairs(Pairs):
    """Each pair has the `carried` columns of its reading. They are left unreduced, and in order."""

    def __init__(
        self,
        step: Step,
        phases: Phases,
        behaviour: Behaviour,
        contract: int,
        carried: Sequence[str],
    ) -> None:
        super().__init__(step, phases, behaviour, contract)
        self._carried = list(carried)
        self.reads = tuple(dict.fromkeys([*PAIR, *carried]))

    def mapped(
        self, rows: pl.DataFrame, sampled: Sequence[pl.DataFrame], known: Sequence[pl.DataFrame]
    ) -> pl.DataFrame | None:
        if not rows.height:
            return None
        if not self._phases.maps:
            return rows[[KEY, VALUE, *self._carried]]
        pairs = with_snapshots(rows[list(PAIR)], sampled)
        pairs = with_arrays(pairs, {ORIGIN: np.arange(rows.height)})
        if not (pairs := self._behaviour.map(self._contract, pairs)).height:
            return None
        # A map over columns cannot say. If it gives as many rows as it takes, this is exact too.
        spaced = np.arange(pairs.height) * rows.height // pairs.height
        origins = integers(pairs[ORIGIN]) if ORIGIN in pairs.columns else spaced
        return pairs[[KEY, VALUE]].hstack(taken(rows[self._carried], origins))

    def reduced(self, portions: Iterable[pl.DataFrame | None], time: int) -> pl.DataFrame:
        pairs = stacked(portions)
        return self._nothing if pairs is None else pairs


class MapEachStep(Step):
    """Only readings that follow one another in one `every` are mapped together."""

    def __init__(self, node: MapEach, context: Context) -> None:
        super().__init__(node, context)
        self._node, self._grid = node, Grid(node.every, context.zone)
        self._complete = Complete(self, node.source)
        behaviour = node.implementation.start(context.zone)
        self._pairs = TracedPairs(self, node.phases, behaviour, node.contract, [TIME, EVENT])

    def process(self, *batches: Batch) -> Batch:
        (batch,) = batches
        if (rows := batch.rows) is None:
            return batch
        periods, _ = self._grid.span(placed(rows[TIME], self._node.source.closes))
        stretches = (rows.slice(*each) for each in np.stack(runs(periods), 1).tolist())
        pairs = (self._pairs.keyed(self._complete(each)) for each in stretches)
        mapped = stacked(self._pairs.mapped(each, (), ()) for each in pairs)
        return emit(self._node, mapped, batch.progress)
