"""Contracts whose rows come from key groups, which each did a share of the work."""

import polars as pl

from tidegate.columnar.arrays import integers
from tidegate.columnar.frames import with_arrays, without
from tidegate.engines.embedded.batch import untracked
from tidegate.engines.embedded.sorting import ascending, sorted_rows
from tidegate.engines.embedded.state import TimerIndex
from tidegate.engines.embedded.state.timers import DUE
from tidegate.engines.embedded.steps.contexts.contract import (
    Contract,
    Deliveries,
    Periodic,
    Provided,
    Sampling,
    Setting,
)
from tidegate.engines.embedded.steps.contexts.pairs import PAIR
from tidegate.engines.embedded.steps.contexts.settling import Turn
from tidegate.plan.behaviour import VALUE
from tidegate.plan.nodes.contexts import TIME
from tidegate.plan.nodes.shares import UNTIL, Relayed
from tidegate.plan.polars_types import no_rows


class _Relaying(Contract):
    """Its periods are those of the whole stream, whose bounds are its source."""

    _clause: Relayed

    def _deliveries(self, rows: pl.DataFrame | None, turn: Turn) -> Deliveries | None:
        if rows is not None:
            self._count_from(rows, turn)
        return super()._deliveries(turn.batches[self._clause.given].rows, turn)


class RelayedProvided(_Relaying, Provided):
    pass


class RelayedPeriodic(_Relaying, Periodic):
    pass


class Resampled(_Relaying, Sampling):
    """Puts each sample together from those that key groups took."""

    def __init__(self, setting: Setting) -> None:
        super().__init__(setting)
        self._coming = setting.step.keeps(f"{setting.name}/coming", TimerIndex())
        self._held = setting.step.keeps(f"{setting.name}/held", TimerIndex())
        self._no_pairs = no_rows(self._clause.given.schema)
        self._pieced: pl.DataFrame | None = None

    def _hold(self, rows: pl.DataFrame, turn: Turn) -> None:
        self._coming.push(with_arrays(untracked(rows), {DUE: integers(rows[TIME])}))

    def _sample_at(self, end: int) -> pl.DataFrame:
        if (new := self._coming.pop(end)) is not None:
            self._held.push(with_arrays(without(new, DUE), {DUE: integers(new[UNTIL])}))
        over = self._held.pop(end - 1)
        if self._pieced is None or new is not None or over is not None:
            held = self._held.save() if len(self._held) else self._no_pairs
            if instance := self._clause.instance:
                pairs = held[[*PAIR, *instance]].explode(VALUE, *instance, empty_as_null=False)
                held = sorted_rows(pairs, ascending(instance))
            self._pieced = held
        return self._pieced
