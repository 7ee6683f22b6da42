"""Commands that were sent, and wait for their device to report the effect."""

from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl

from tidegate.catalog.devices import ID
from tidegate.columnar.arrays import Ints
from tidegate.columnar.frames import filtered, without
from tidegate.engines.embedded.expressions.evaluator import Evaluator
from tidegate.plan.nodes import Node
from tidegate.plan.polars_types import polars_type
from tidegate.plan.types import BOOLEAN
from tidegate.plan.windows import SECOND
from tidegate.project.actions.binding import ActionBinding, values_of
from tidegate.project.program import Program
from tidegate.runtime.dispatch.records import QUEUED
from tidegate.runtime.dispatch.routes import columns_of
from tidegate.storage.outbox import PARCEL_ROWS, Outbox
from tidegate.storage.outbox_targets import Numbered, TargetQueues

_NUMBER, _INSTANCE, _ATTRIBUTE = "\x1enumber", "\x1einstance", "\x1eattribute "
_AWAITED = pl.Schema({**QUEUED, "since": pl.Int64(), "tries": pl.Int64()})
_ANY_INSTANCE = ""


def witnessed_streams(program: Program) -> dict[str, Node]:
    """Return the streams that some `confirm` reads."""
    return {each.confirm.stream: each.confirm.node for each in program.actions if each.confirm}


class Awaited:
    """Those of one method. Each has when it was sent (`since`) and its `tries`.

    Call what changes it in a transaction.
    """

    def __init__(self, binding: ActionBinding, outbox: Outbox, zone: str, now: int) -> None:
        assert binding.confirm
        self.confirm, self._outbox, self._zone = binding.confirm, outbox, zone
        self._queues = TargetQueues(outbox.database, f"awaited {binding.name}", _AWAITED)
        self._when = Evaluator([("when", self.confirm.when)], zone)
        values, reported = values_of(binding.device, binding.method), self.confirm.node.schema
        self._values = {name: values[value] for name, value in self.confirm.fields.items()}
        self._id = reported.find(ID)
        self._attributes = [
            field
            for each in binding.device.attributes
            if each.name in values and (field := reported.find(each.name))
            if self._values.setdefault(_ATTRIBUTE + field.name, values[each.name])
        ]
        self.next_due: int | None = None
        # A report that came while no run was listening is still on its way.
        with outbox.transaction():
            self._wait_afresh(now)

    def add(self, commands: pl.DataFrame, since: int, now: int) -> None:
        self._await(commands.with_columns(since=pl.lit(since, pl.Int64), tries=0), now)

    def is_due(self, now: int) -> bool:
        return (due := self.next_due) is not None and not now < due <= self._furthest(now)

    def confirmed_by(self, reports: pl.DataFrame, arrived: int, now: int) -> pl.DataFrame | None:
        """Take out the commands whose effect some of these reports show."""
        if self.next_due is None or (found := self._concerned(reports)) is None:
            return None
        rows, numbers = found
        commands = columns_of(rows, self._values, self._zone).with_columns(
            rows["instance"].alias(_INSTANCE), pl.Series(_NUMBER, numbers)
        )
        commands = filtered(commands, (rows["since"] <= arrived) | (rows["since"] > now + SECOND))
        shown = [self._shown(pairs) for pairs in self._pairs(commands, reports) if pairs.height]
        if not any(map(len, shown)):
            return None
        is_shown = np.isin(numbers, pl.concat(shown).to_numpy())
        self._forget(numbers[is_shown])
        return filtered(rows, pl.Series(is_shown))

    def overdue(self, now: int) -> pl.DataFrame | None:
        """Take out some of the commands whose time is up."""
        if self.next_due is not None and self.next_due > self._furthest(now):
            self._wait_afresh(now)
        if (found := self._queues.due_by(now, PARCEL_ROWS)) is None:
            return None
        self._forget(found[1])
        return found[0]

    def again(self, overdue: pl.DataFrame, now: int) -> pl.DataFrame:
        """Wait once more, and return the commands to send again."""
        self._await(overdue.with_columns(tries=pl.col("tries") + 1), now)
        return without(overdue, "since", "tries").with_columns(
            expires=pl.min_horizontal("expires", now + self.confirm.within), again=True
        )

    def _concerned(self, reports: pl.DataFrame) -> Numbered | None:
        if not self._id:
            return self._queues.after(0)
        ids = reports[self._id.name].cast(pl.String).drop_nulls()
        return self._queues.of([_ANY_INSTANCE, *ids.to_list()])

    def _pairs(self, commands: pl.DataFrame, reports: pl.DataFrame) -> Iterator[pl.DataFrame]:
        """Pair each command with the reports of its instance, or else of its attributes."""
        if self._id:
            ids = reports[self._id.name].cast(pl.String).alias(_INSTANCE)
            yield commands.join(reports.hstack([ids]), _INSTANCE)
            commands = commands.filter(pl.col(_INSTANCE).is_null())
        if commands.height:
            yield commands.join(reports, how="cross").filter(*self._same_attributes())

    def _same_attributes(self) -> Sequence[pl.Expr]:
        conditions = [pl.lit(True, polars_type(BOOLEAN))]
        for field in self._attributes:
            wanted = pl.col(_ATTRIBUTE + field.name).cast(polars_type(field.type), strict=False)
            conditions.append(wanted.is_null() | (wanted == pl.col(field.name)))
        return conditions

    def _shown(self, pairs: pl.DataFrame) -> pl.Series:
        result, failures = self._when(pairs)
        is_true = result["when"] if failures is None else result["when"] & failures.is_null()
        return pairs[_NUMBER].filter(is_true)

    def _furthest(self, now: int) -> int:
        """A later deadline was set before the clock was put back."""
        return now + self.confirm.within + SECOND

    def _wait_afresh(self, now: int) -> None:
        self._queues.set_dues(now + self.confirm.within)
        self._note_next_due()

    def _await(self, commands: pl.DataFrame, now: int) -> None:
        deadlines = pl.Series(np.full(commands.height, now + self.confirm.within))
        self._queues.add(commands, commands["instance"].fill_null(_ANY_INSTANCE), deadlines, now)
        self._note_next_due()

    def _forget(self, numbers: Ints) -> None:
        self._queues.remove(numbers.tolist())
        self._note_next_due()

    def _note_next_due(self) -> None:
        before, self.next_due = self.next_due, self._queues.next_due()
        self._outbox.database.on_rollback(lambda: setattr(self, "next_due", before))
