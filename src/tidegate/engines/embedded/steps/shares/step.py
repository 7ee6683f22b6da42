"""Runs one contract for some instances or keys, up to where it would activate."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from tidegate.columnar.frames import stacked, with_arrays
from tidegate.engines.embedded.batch import EVENT, Batch
from tidegate.engines.embedded.progress import NO_WATERMARK
from tidegate.engines.embedded.state import Number
from tidegate.engines.embedded.steps.base import Context, Step, emit
from tidegate.engines.embedded.steps.contexts.contract import Contract, Setting
from tidegate.engines.embedded.steps.contexts.pairs import Pairs
from tidegate.engines.embedded.steps.contexts.relayed import (
    RelayedPeriodic,
    RelayedProvided,
    Resampled,
)
from tidegate.engines.embedded.steps.contexts.settling import Moments, Settling, Turn, in_order
from tidegate.engines.embedded.steps.shares.mapping import TracedPairs
from tidegate.plan.behaviour import KEY
from tidegate.plan.nodes.contexts import TIME
from tidegate.plan.nodes.shares import UNTIL, Reduce, Sample, Share
from tidegate.plan.polars_types import INSTANT
from tidegate.plan.windows import MILLISECOND


class SettlingStep(Step):
    """Its rows leave as their instants are settled, as the publications of a context do."""

    def __init__(self, node: Share, context: Context) -> None:
        super().__init__(node, context)
        self._node = node
        self._settled = self.keeps("settled", Number(NO_WATERMARK))
        self._settling = Settling(node, self._settled)

    def process(self, *batches: Batch) -> Batch:
        inputs, before = dict(zip(self.sources, batches, strict=True)), self._settled.value
        settled = self._settling.advance(inputs)
        rows = self.given(Turn(inputs, settled, before, retained=False))
        return emit(self._node, rows, settled.held_back(MILLISECOND))

    def given(self, turn: Turn) -> pl.DataFrame | None:
        raise NotImplementedError


@dataclass
class _Run:
    """Pairs that stay the same from one end of a period to another."""

    pairs: pl.DataFrame
    event: int
    first: int
    last: int

    def rows(self, *, packs: bool) -> pl.DataFrame:
        pairs = self.pairs.group_by(KEY).agg(pl.all()) if packs else self.pairs
        count = pairs.height
        ends = ((TIME, self.first), (UNTIL, self.last))
        times = [pl.Series(name, np.full(count, end)).cast(INSTANT) for name, end in ends]
        return with_arrays(pairs.hstack(times), {EVENT: np.full(count, self.event)})


class ShareStep(SettlingStep):
    def __init__(self, node: Share, context: Context) -> None:
        super().__init__(node, context)
        clause, behaviour = node.clause, node.actors[0].implementation.start(context.zone)
        assert clause.phases is not None
        kind: type[Contract] = Resampled if clause.period else RelayedProvided
        if isinstance(node, Reduce):
            pairs = Pairs(self, clause.phases, behaviour, node.contract)
        else:
            pairs = TracedPairs(self, clause.phases, behaviour, node.contract, clause.instance)
            kind = RelayedPeriodic if isinstance(node, Sample) else kind
        self._contract = kind(Setting(self, node, "contract", clause, pairs, (), self._take))
        self._runs: list[_Run] = []

    def given(self, turn: Turn) -> pl.DataFrame | None:
        for lookup in self._contract.sampled:
            lookup.begin(turn)
        for lane, part in in_order(list(self._contract.lanes(turn, (0, 0)))):
            lane.run(part)
        for lookup in self._contract.sampled:
            lookup.end()
        runs, self._runs = self._runs, []
        return stacked(
            run.rows(packs=not isinstance(self._node, Reduce)) for run in runs if run.pairs.height
        )

    def _take(self, moment: Moments, pairs: pl.DataFrame) -> None:
        end = int(moment.times[0])
        if self._runs and self._runs[-1].pairs is pairs:
            self._runs[-1].last = end
        else:
            self._runs.append(_Run(pairs, int(moment.events[0]), end, end))
