"""Turns a controller's commands into requests."""

from hashlib import blake2b

import numpy as np
import polars as pl

from tidegate.columnar.arrays import Ints, integers, owners, places_in_runs, runs
from tidegate.columnar.frames import taken
from tidegate.engines.embedded.progress import NO_WATERMARK
from tidegate.engines.embedded.state import Number
from tidegate.engines.embedded.steps.base import Step
from tidegate.functions.spelling import rows_as_json
from tidegate.plan.behaviour import ACTIVATION, VALUE, Activations
from tidegate.plan.contracts import Actor

_ITEMS_IN_EVIDENCE = 20
_NO_TEXT = pl.lit(None, pl.String)


class Requests:
    """A cause is the latest time at which it has commanded, and the command's number since then."""

    def __init__(self, step: Step, actor: Actor) -> None:
        self._zone = step.context.zone
        self._latest = step.keeps("latest command", Number(NO_WATERMARK))
        self._count = step.keeps("commands since", Number())
        version = blake2b(actor.implementation.identity.encode(), digest_size=6).hexdigest()
        self._constants = {
            "rule": pl.lit(actor.name),
            "version": pl.lit(version),
            "kind": pl.lit("fire"),
            "key": _NO_TEXT,
            "suppressed": _NO_TEXT,
        }

    def __call__(self, commands: pl.DataFrame, activations: Activations) -> pl.DataFrame:
        indexes = integers(commands[ACTIVATION])
        return commands.with_columns(
            **self._constants,
            cause=self._causes(np.array(activations.times)[indexes]),
            evidence=self._evidence(activations, indexes),
        )

    def _causes(self, times: Ints) -> pl.Expr:
        latest = np.maximum.accumulate(np.maximum(times, self._latest.value))
        numbers = places_in_runs(runs(latest)[1])
        numbers[latest == self._latest.value] += self._count.value
        self._latest.value, self._count.value = int(latest[-1]), int(numbers[-1]) + 1
        return pl.format("{}/{}", pl.Series(latest), pl.Series(numbers))

    def _evidence(self, activations: Activations, indexes: Ints) -> pl.Series:
        """Spell what each command's activation was given, or the start of it."""
        rows = activations.rows
        starts, counts = runs(indexes)
        if rows.height == len(activations.times):
            rows = taken(rows, indexes[starts])
        else:
            rows = rows.head(_ITEMS_IN_EVIDENCE).to_struct(VALUE).implode().to_frame()
        if isinstance(rows[VALUE].dtype, pl.List):
            rows = rows.with_columns(pl.col(VALUE).list.head(_ITEMS_IN_EVIDENCE))
        return rows_as_json(rows, self._zone).gather(owners(counts))
