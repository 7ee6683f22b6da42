"""Commands that were sent, and wait for their device to report the effect."""

from collections.abc import Iterator, Sequence

import polars as pl

from tidegate.catalog.devices import ID
from tidegate.columnar.frames import filtered, stacked, without
from tidegate.engines.embedded.expressions.evaluator import Evaluator
from tidegate.plan.nodes import Node
from tidegate.plan.polars_types import polars_type
from tidegate.plan.types import BOOLEAN
from tidegate.project.action_binding import ActionBinding, values_of
from tidegate.project.program import Program
from tidegate.runtime.dispatch.routes import columns_of
from tidegate.storage.outbox import Lane, Outbox

_NUMBER, _INSTANCE, _ATTRIBUTE = "\x1enumber", "\x1einstance", "\x1eattribute "


def witnessed_streams(program: Program) -> dict[str, Node]:
    """Return the streams that some `confirm` reads."""
    return {each.confirm.stream: each.confirm.node for each in program.actions if each.confirm}


class Awaited:
    """Those of one method. Each has when it was sent (`since`), its `deadline` and its `tries`.

    Call what changes it in a transaction.
    """

    def __init__(self, binding: ActionBinding, outbox: Outbox, zone: str, now: int) -> None:
        assert binding.confirm
        self.confirm, self._outbox, self._zone = binding.confirm, outbox, zone
        self._lane = Lane("awaited", binding.name)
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
        self._rows = outbox.everything(self._lane)
        if self._rows is not None:
            # A report that came while no run was listening is still on its way.
            self._rows = self._rows.with_columns(
                deadline=pl.lit(now + self.confirm.within, pl.Int64)
            )

    @property
    def next_due(self) -> int | None:
        return None if self._rows is None else self._rows["deadline"].to_numpy().min().item()

    def add(self, commands: pl.DataFrame, since: int, now: int) -> None:
        times = {"since": since, "deadline": now + self.confirm.within, "tries": 0}
        added = commands.with_columns(pl.lit(n, pl.Int64).alias(name) for name, n in times.items())
        self._outbox.add(self._lane, added, now)
        self._become(stacked([self._rows, added]))

    def confirmed_by(self, reports: pl.DataFrame, arrived: int) -> pl.DataFrame | None:
        """Take out the commands whose effect some of these reports show."""
        if self._rows is None:
            return None
        commands = columns_of(self._rows, self._values, self._zone).with_columns(
            self._rows["instance"].alias(_INSTANCE),
            pl.int_range(self._rows.height, eager=True).alias(_NUMBER),
        )
        commands = filtered(commands, self._rows["since"] <= arrived)
        numbers = [self._shown(pairs) for pairs in self._pairs(commands, reports) if pairs.height]
        if not any(map(len, numbers)):
            return None
        is_shown = pl.int_range(self._rows.height, eager=True).is_in(pl.concat(numbers).implode())
        return self._take(is_shown)

    def overdue(self, now: int) -> pl.DataFrame | None:
        """Take out the commands whose time is up."""
        due = self.next_due
        if self._rows is None or due is None or due > now:
            return None
        return self._take(self._rows["deadline"] <= now)

    def again(self, overdue: pl.DataFrame, now: int) -> pl.DataFrame:
        """Wait once more, and return the commands to send again."""
        deadline = pl.lit(now + self.confirm.within, pl.Int64)
        added = overdue.with_columns(deadline=deadline, tries=pl.col("tries") + 1)
        self._outbox.add(self._lane, added, now)
        self._become(stacked([self._rows, added]))
        return without(added, "since", "deadline", "tries").with_columns(
            expires=pl.min_horizontal("expires", deadline), again=True
        )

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

    def _take(self, wanted: pl.Series) -> pl.DataFrame:
        assert self._rows is not None
        taken, left = filtered(self._rows, wanted), filtered(self._rows, ~wanted)
        self._outbox.remove(self._lane, self._rows.height)
        if left.height:
            self._outbox.add(self._lane, left, 0)
        self._become(left if left.height else None)
        return taken

    def _become(self, rows: pl.DataFrame | None) -> None:
        before, self._rows = self._rows, rows
        self._outbox.database.on_rollback(lambda: setattr(self, "_rows", before))
