"""`grouped by`, `map` and `reduce`."""

from collections.abc import Iterable, Sequence

import numpy as np
import polars as pl

from tidegate.columnar.frames import selected, stacked, with_arrays
from tidegate.engines.embedded.batch import EVENT, HIDDEN, untracked
from tidegate.engines.embedded.sorting import ascending, sorted_rows
from tidegate.engines.embedded.steps.base import Step
from tidegate.engines.embedded.steps.contexts.publications import elements, spread_out, with_value
from tidegate.plan.behaviour import KEY, VALUE, Behaviour, sampled_field
from tidegate.plan.contracts import WITHDRAWS, Phases
from tidegate.plan.nodes.contexts import TIME
from tidegate.plan.polars_types import INSTANT, no_rows

PAIR = (KEY, VALUE, TIME)
_COMPUTED_KEY = HIDDEN + KEY
_COMPUTED = 1


class Pairs:
    def __init__(self, step: Step, phases: Phases, behaviour: Behaviour, contract: int) -> None:
        self._step, self._phases = step, phases
        self._behaviour, self._contract = behaviour, contract
        self._nothing = no_rows(phases.result)
        key = phases.key
        self._key = None if key is None else step.evaluator([(_COMPUTED_KEY, key)])
        self.are_given = key is None
        """Whether rows come as pairs, and not as publications."""
        self.reads: Sequence[str] = PAIR
        """The columns that it needs of rows that come as pairs."""

    def keyed(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Reject the pairs that no group can take."""
        if not rows[KEY].has_nulls():
            return rows
        cause = pl.lit(f"{' or '.join(self._phases.labels)} is NULL, so it is in no group")
        is_stray = pl.col(KEY).is_null()
        if WITHDRAWS in rows.columns:
            is_stray &= ~pl.col(WITHDRAWS)
        return self._step.passing(rows, rows.select(pl.when(is_stray).then(cause))[:, 0])

    def mapped(
        self, rows: pl.DataFrame, sampled: Sequence[pl.DataFrame], known: Sequence[pl.DataFrame]
    ) -> pl.DataFrame | None:
        """Return pairs of `key` and `value`.

        `sampled` are the other sources at these rows, and `known` the instances that make groups.
        """
        pairs = self._for_each_group(rows, known) if known else self._of_publications(rows)
        pairs = selected(pairs, list(PAIR))
        if not pairs.height:
            return None
        pairs = with_snapshots(pairs, sampled)
        if self._phases.maps:
            pairs = self._behaviour.map(self._contract, pairs)
        return selected(pairs, [KEY, VALUE]) if pairs.height else None

    def reduced(self, portions: Iterable[pl.DataFrame | None], time: int) -> pl.DataFrame:
        pairs = stacked(self._reduced(each, time) for each in portions if each is not None)
        return self._nothing if pairs is None else sorted_rows(pairs, ascending([KEY]))

    def _reduced(self, pairs: pl.DataFrame, time: int) -> pl.DataFrame:
        if not self._phases.reduces:
            return pairs
        times = pl.Series(TIME, np.full(pairs.height, time)).cast(INSTANT)
        return self._behaviour.reduce(self._contract, pairs.hstack([times]))

    def _for_each_group(self, rows: pl.DataFrame, known: Sequence[pl.DataFrame]) -> pl.DataFrame:
        assert self._key is not None
        keys = pl.concat([self._key(instances)[0][_COMPUTED_KEY] for instances in known])
        groups = sorted_rows(keys.drop_nulls().unique().to_frame(KEY), ascending([KEY]))
        values = with_value(elements(rows[[VALUE, TIME]]))
        return values.join(groups, how="cross", maintain_order="left_right")

    def _of_publications(self, rows: pl.DataFrame) -> pl.DataFrame:
        if self._key is None:
            return rows
        rows = with_value(elements(untracked(rows)))
        keys, causes = self._key(spread_out(rows))
        pairs = pl.DataFrame([keys[_COMPUTED_KEY].alias(KEY), rows[VALUE], rows[TIME]])
        pairs = with_arrays(pairs, {EVENT: np.full(pairs.height, _COMPUTED)})
        return self.keyed(self._step.passing(pairs, causes))


def with_snapshots(pairs: pl.DataFrame, sampled: Sequence[pl.DataFrame]) -> pl.DataFrame:
    if not sampled:
        return pairs
    fields = [pl.col(VALUE)]
    for place, readings in enumerate(sampled):
        name = sampled_field(place)
        by_key = readings.group_by(KEY).agg(pl.col(VALUE).alias(name))
        pairs = pairs.join(by_key, on=KEY, how="left", maintain_order="left")
        fields.append(pl.col(name).fill_null([]))
    return pairs.select(KEY, pl.struct(fields).alias(VALUE), TIME)
