"""The known instances of a device."""

import numpy as np
import polars as pl

from tidegate.catalog.devices import ID
from tidegate.columnar.arrays import Mask
from tidegate.columnar.frames import blanks, filtered, taken, taken_or_null
from tidegate.engines.embedded.batch import EVENT, HIDDEN
from tidegate.engines.embedded.groups import Groups, equal_rows, group_rows, key_frame
from tidegate.engines.embedded.state import KeyedStore
from tidegate.engines.embedded.state.slots import FEW_ROWS, MOST_RECENT
from tidegate.engines.embedded.state.store import ABSENT
from tidegate.plan.polars_types import polars_schema
from tidegate.plan.types import Schema

_HEARD = HIDDEN + "heard"


class Roster:
    """Each instance that is declared or was heard, with the last known value of each attribute."""

    def __init__(self, sightings: Schema) -> None:
        """The rows that it learns from have an `id`, and then the attributes."""
        _, *attributes = polars_schema(sightings).items()
        self.attributes = dict(attributes)
        self._names = list(self.attributes)
        self._schema = pl.Schema({ID: pl.String(), **self.attributes})
        self._store = KeyedStore()
        self._recent: dict[str | None, tuple[object, ...]] = {}

    def __len__(self) -> int:
        return len(self._store)

    def knows(self, rows: pl.DataFrame | None) -> bool:
        """Whether these are a few rows that only repeat what each instance said last."""
        if rows is None or rows.height > FEW_ROWS:
            return rows is None
        ids, said = self._listed(rows)
        return list(map(self._recent.get, ids)) == said

    def learn(self, rows: pl.DataFrame | None, declared: bool = False) -> pl.DataFrame | None:
        """Return the instances that are new or changed, as they stand after each such row."""
        if rows is None or self.knows(rows):
            return None
        if declared or rows.height > FEW_ROWS or len(self._recent) >= MOST_RECENT:
            self._recent.clear()
        else:
            self._recent.update(zip(*self._listed(rows), strict=True))
        if rows[ID].has_nulls() and not (rows := filtered(rows, rows[ID].is_not_null())).height:
            return None
        groups = group_rows(key_frame(rows, [ID]))
        slots, new = self._store.insert(groups.keys)
        changed = np.zeros(rows.height, bool)
        changed[groups.starts[new]] = True
        if new.all() or not self._names:
            before = self._blank(len(slots))
        else:
            places = np.where(new, ABSENT, np.cumsum(~new) - 1)
            before = taken_or_null(self._store.values.read(slots[~new], self._names), places)
        after = [
            _carried(rows[name][groups.order], before[name], groups, changed)
            for name in self._names
        ]
        if not declared or new.any():
            marked = slots[new] if declared else slots
            self._store.values.write(
                marked, pl.DataFrame({_HEARD: np.full(len(marked), not declared)})
            )
        if not changed.any():
            return None
        if after:
            lasts = groups.ends - 1
            self._store.values.write(slots, taken(pl.DataFrame(after), lasts))
        places = np.flatnonzero(changed)
        places = places[np.argsort(groups.order[places])]
        own = taken(rows[[ID, EVENT]], groups.order[places])
        return own.hstack([column[places] for column in after])[[*self._schema, EVENT]]

    def forget_declared(self) -> None:
        slots = self._store.slots()
        if len(slots):
            self._store.remove(slots[~self._store.values.array(_HEARD)[slots]])

    def known(self, ids: pl.Series | None = None) -> pl.DataFrame:
        """Return all instances, or those that have one of these ids, in the order of their ids."""
        if ids is None:
            slots = self._store.slots()
        else:
            slots = self._store.find(key_frame(ids.unique().to_frame(ID), [ID]))
            slots = slots[slots != ABSENT]
        if not len(slots):
            return self._blank(0)
        values = self._store.values.read(slots, self._names) if self._names else ()
        return pl.DataFrame([self._store.keys(slots).to_series().alias(ID), *values]).sort(ID)

    def save(self) -> pl.DataFrame:
        return self._store.save()

    def load(self, saved: pl.DataFrame) -> None:
        self._store.load(saved)

    def _listed(self, rows: pl.DataFrame) -> tuple[list[str | None], list[tuple[object, ...]]]:
        columns = [rows.get_column(name).to_list() for name in self._schema]
        return columns[0], list(zip(*columns, strict=True))

    def _blank(self, height: int) -> pl.DataFrame:
        return blanks(self._schema, height)


def _carried(given: pl.Series, before: pl.Series, groups: Groups, changed: Mask) -> pl.Series:
    """Return an attribute after each row, for rows in their groups. Mark those that change it."""
    count = len(given)
    values = pl.concat([given, before]).to_frame()
    places = np.arange(count)
    latest = np.maximum.accumulate(np.where(given.is_null().to_numpy(), -1, places))
    after = np.where(latest >= groups.starts[groups.numbers], latest, count + groups.numbers)
    earlier = np.roll(after, 1)
    earlier[groups.starts] = count + np.arange(len(before))
    carried = taken(values, after)
    changed |= ~equal_rows(carried, taken(values, earlier))
    return carried.to_series()
