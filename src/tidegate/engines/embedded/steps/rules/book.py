"""All that one step's rules remember, and the rows in which they say what they decided."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np
import polars as pl

from tidegate.columnar.arrays import Ints, Mask
from tidegate.columnar.frames import chained, end_to_end, taken
from tidegate.engines.embedded.batch import EVENT
from tidegate.engines.embedded.sorting import sort_order
from tidegate.engines.embedded.state.store import ABSENT
from tidegate.engines.embedded.steps.rules.cells import Cells
from tidegate.engines.embedded.steps.rules.clock import Places, StreamClock
from tidegate.engines.embedded.steps.rules.computed import Computed
from tidegate.engines.embedded.steps.rules.cooldowns import Cooldowns
from tidegate.engines.embedded.steps.rules.firing import CLEAR, Firings, Pool
from tidegate.engines.embedded.steps.rules.lanes import Lane
from tidegate.engines.embedded.steps.rules.lines import Lines
from tidegate.engines.embedded.steps.rules.silences import Silences
from tidegate.engines.embedded.steps.rules.slots import gathered
from tidegate.engines.embedded.steps.rules.subjects import Subjects
from tidegate.plan.expressions import Expression
from tidegate.plan.nodes import SortKey
from tidegate.plan.nodes.rules import Rules, Trigger
from tidegate.plan.polars_types import polars_schema

_VALUES_AT_ONCE = 1 << 20
_BY_KEY = (SortKey("run"), SortKey("key", nulls_first=True))


class Book:
    """A rule's number is its place in the node's `triggers`."""

    def __init__(self, node: Rules, zone: str) -> None:
        self.node = node
        triggers = node.triggers
        by_key: defaultdict[Expression, dict[int, Trigger]] = defaultdict(dict)
        for number, trigger in enumerate(triggers):
            by_key[trigger.key][number] = trigger
        self.subjects, self.key_texts = Subjects(zone), Computed(zone)
        self.lanes = [Lane(key, own, self.subjects) for key, own in by_key.items()]
        self._lane_of = np.array([self.key_texts.add(trigger.key) for trigger in triggers])
        places = np.zeros(len(triggers), np.int64)
        for lane in self.lanes:
            places[lane.alarms] = np.arange(len(lane.alarms))
        self.cells = Cells([lane.keys for lane in self.lanes], self._lane_of, places)
        for lane in self.lanes:
            lane.watch_silence(self.cells)
        self.waits = np.array([(each.when_for, each.until_for) for each in triggers]).T
        self.cooldowns = Cooldowns(np.array([each.cooldown for each in triggers]))
        self.clock = StreamClock()
        self.lines = Lines(triggers, zone)
        self.names = pl.Series([each.name for each in triggers])
        self._numbers = {each.name.lower(): number for number, each in enumerate(triggers)}
        shown = {name for each in triggers for name in _shown_by(each)}
        kept = node.input.schema.select(name for name in node.input.schema.names if name in shown)
        self.kept = polars_schema(kept) or pl.Schema({EVENT: pl.Int64()})
        """The columns that firings take values from. A frame needs one, to have any rows."""
        self.expected: pl.DataFrame | None = None
        """The declared instances, until it is known from when their silence counts."""
        self.started = False

    @property
    def silences(self) -> list[Silences]:
        return [lane.silences for lane in self.lanes if lane.silences]

    def fitted(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Give rows the kept columns. Those that they lack are NULL."""
        blank = pl.DataFrame(schema=self.kept).clear(rows.height)
        return pl.DataFrame([rows.get_column(each.name, default=each) for each in blank])

    def numbers_of(self, names: pl.Series) -> Ints:
        """Return the number of each rule, whatever its letter case, or `ABSENT`."""
        numbers = (self._numbers.get((name or "").lower(), ABSENT) for name in names.to_list())
        return np.fromiter(numbers, np.int64, len(names))

    def acknowledge(self, rows: pl.DataFrame) -> tuple[Ints, Ints]:
        """Return which of these rows acknowledged an alarm, and the slot of each one's cell."""
        rules = self.numbers_of(rows["alarm"])
        own = np.flatnonzero(rules != ABSENT)
        slots = self.cells.find(self.cells.locate(rules[own], rows["key"][own]))
        slots, firsts = np.unique(slots, return_index=True)
        slots, own = slots[slots != ABSENT], own[firsts[slots != ABSENT]]
        fresh = self.cells.raised[slots] & ~self.cells.acknowledged[slots]
        self.cells.acknowledged[slots[fresh]] = True
        return own[fresh], slots[fresh]

    def told(
        self, firings: Firings, pool: Pool, places: Places | None, *, cool: bool = True
    ) -> pl.DataFrame:
        """Put firings in their one order, hold back those in a cooldown, and spell them out."""
        order, tied = _in_order(firings)
        firings = firings.at(order)
        rows = pool.take(firings.row)
        keys = self._keys_of(firings.rule, rows)
        if tied.any():
            runs = np.concatenate([[0], np.cumsum(~tied)])
            order = sort_order(pl.DataFrame({"run": runs, "key": keys}), _BY_KEY)
            firings, rows, keys = firings.at(order), taken(rows, order), gathered(keys, order)
        held = np.zeros(len(keys), bool)
        cooling = (self.cooldowns.lengths[firings.rule] > 0) & (firings.kind < CLEAR)
        if cool and len(own := np.flatnonzero(cooling)):
            held[own] = self.cooldowns.held(
                firings.rule[own], gathered(keys, own), firings.time[own]
            )
        size = max(1024, _VALUES_AT_ONCE // (self.lines.width + 1))
        if len(keys) <= size:
            return self.lines(firings, rows, keys, held, places)
        parts = (slice(start, start + size) for start in range(0, len(keys), size))
        return end_to_end(
            [self.lines(firings.at(at), rows[at], keys[at], held[at], places) for at in parts]
        )

    def _keys_of(self, rules: Ints, rows: pl.DataFrame) -> pl.Series:
        texts = self.key_texts(rows).values
        if len(texts) == 1:
            return texts[0]
        return gathered(chained(texts), self._lane_of[rules] * len(rules) + np.arange(len(rules)))


def _shown_by(trigger: Trigger) -> Iterator[str]:
    yield from (name for name, _ in trigger.evidence)
    for invocation in (*trigger.actions, *trigger.on_clear):
        yield from invocation.columns


def _in_order(firings: Firings) -> tuple[Ints, Mask]:
    """By event and time, timers before rows, then by rule. Also says which tie with the next."""
    criteria = np.array([firings.rule, firings.cause, firings.time, firings.event])
    order = np.lexsort(criteria)
    criteria = criteria.take(order, axis=1)
    return order, (criteria[:, 1:] == criteria[:, :-1]).all(axis=0)
