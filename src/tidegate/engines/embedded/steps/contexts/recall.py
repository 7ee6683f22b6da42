"""Giving a device's row the attributes that only an earlier row of its instance had."""

import polars as pl

from tidegate.catalog.devices import ID
from tidegate.columnar.frames import filtered, selected
from tidegate.engines.embedded.batch import EVENT
from tidegate.engines.embedded.state.roster import Roster
from tidegate.engines.embedded.steps.base import Context, Forgotten
from tidegate.engines.embedded.steps.rows import RowStep
from tidegate.formats.rendering import json_objects
from tidegate.plan.nodes.contexts import Recall
from tidegate.plan.types import Schema

_MOST_UNREAD_ROWS = 1 << 19
_MOST_UNREAD_BATCHES = 256


class _Heard:
    """Most devices repeat their attributes in every row, so rows are indexed only on demand."""

    def __init__(self, sightings: Schema) -> None:
        self._roster = Roster(sightings)
        self._columns = [*sightings.names, EVENT]
        self._unread: list[pl.DataFrame] = []
        self._unread_rows = 0
        self._was_asked = self._has_forgotten = False

    def note(self, rows: pl.DataFrame, *, may_forget: bool) -> None:
        """Each row must have all that is known of its instance."""
        if self._has_forgotten:
            return
        self._unread.append(selected(rows, self._columns))
        self._unread_rows += rows.height
        if self._unread_rows > _MOST_UNREAD_ROWS or len(self._unread) > _MOST_UNREAD_BATCHES:
            if may_forget and not self._was_asked:
                self._unread, self._unread_rows, self._has_forgotten = [], 0, True
            else:
                self._catch_up()

    def known(self, ids: pl.Series) -> pl.DataFrame:
        self._was_asked = True
        self._catch_up()
        return self._roster.known(ids)

    def save(self) -> pl.DataFrame:
        self._catch_up()
        return self._roster.save()

    def load(self, saved: pl.DataFrame) -> None:
        self._roster.load(saved)

    def _catch_up(self) -> None:
        if self._has_forgotten:
            raise Forgotten
        if self._unread_rows:
            rows = pl.concat(self._unread, rechunk=False)
            self._roster.learn(filtered(rows, rows[ID].is_last_distinct()).rechunk())
        self._unread, self._unread_rows = [], 0


class RecallStep(RowStep):
    def __init__(self, node: Recall, context: Context) -> None:
        super().__init__(node, context)
        self._attributes, self._names_the_nameless = list(node.attributes), node.names_the_nameless
        self._heard = self.keeps("heard", _Heard(node.schema.select([ID, *node.attributes])))

    def transform(self, rows: pl.DataFrame) -> pl.DataFrame:
        if any(rows[name].has_nulls() for name in self._attributes):
            rows = self._completed(rows)
        self._heard.note(rows, may_forget=self.context.round.may_forget)
        if self._names_the_nameless and rows[ID].has_nulls():
            names = json_objects(rows[self._attributes], self.context.zone)
            rows = rows.with_columns(rows[ID].fill_null(names))
        return rows

    def _completed(self, rows: pl.DataFrame) -> pl.DataFrame:
        lacking = filtered(rows, rows.select(pl.any_horizontal(self._are_null())).to_series())
        known = self._heard.known(lacking[ID].drop_nulls())
        said = pl.concat([known, rows[known.columns]])
        latest = said.select(
            pl.when(pl.col(ID).is_null()).then(name).otherwise(pl.col(name).forward_fill().over(ID))
            for name in self._attributes
        )
        return rows.with_columns(latest.slice(known.height))

    def _are_null(self) -> list[pl.Expr]:
        return [pl.col(name).is_null() for name in self._attributes]
