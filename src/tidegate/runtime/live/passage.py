"""Consecutive entries of the journal that the engine can take in one round."""

from collections.abc import Callable, Hashable
from typing import Any

import polars as pl

from tidegate.connectors.messages import Messages
from tidegate.engines.embedded import Outcome
from tidegate.engines.embedded.live.engine import LiveEngine
from tidegate.runtime.live.lanes import Gate, Lane


class Passage:
    """Gathers entries, so that each partition's messages are decoded at once, then plays them."""

    def __init__(self, engine: LiveEngine) -> None:
        self.retained = False
        self.has_tick = False
        self.arrived = self.size = 0
        self._engine = engine
        self._lanes: dict[Hashable, Lane] = {}
        self._moves: list[tuple[Lane | Callable[..., Any], tuple[Any, ...]]] = []

    def __bool__(self) -> bool:
        return bool(self._moves)

    def has_other_lane(self, gate: Gate, messages: Messages) -> bool:
        own = self._lanes.get((gate, messages.partition, messages.header))
        return any(lane.gate is gate and lane is not own for lane in self._lanes.values())

    def add_messages(self, gate: Gate, messages: Messages, arrived: int) -> None:
        key = (gate, messages.partition, messages.header)
        lane = self._lane(key, gate.binding.feed, messages.partition, gate)
        lane.messages.append(messages)
        self._add_move(lane, len(messages), arrived)
        self.size += len(messages)

    def add_rows(self, feed: str, gate: Gate | None, rows: pl.DataFrame, arrived: int) -> None:
        lane = self._lane(feed, feed, "", gate)
        lane.frames.append(rows)
        self._add_move(lane, rows.height, arrived)

    def add_tick(self, silence: int, arrived: int) -> None:
        self.has_tick = True
        self.add_change(self._engine.tick, (silence, arrived), arrived)

    def add_change(self, change: Callable[..., Any], values: tuple[Any, ...], arrived: int) -> None:
        """Have something done in its turn among the rows."""
        self._moves.append((change, values))
        self.arrived = arrived

    def play(self) -> Outcome:
        engine, arrivals, counts = self._engine, {}, {}
        for lane in self._lanes.values():
            arrival, arrived, counts[lane.name] = lane.admit()
            arrivals[lane.name] = arrival
            if arrival.rows.height:
                engine.offer(lane.name, lane.feed, lane.partition, arrival.rows, arrived)
        for move, values in self._moves:
            if not isinstance(move, Lane):
                move(*values)
            elif count := counts[move.name][values[0]]:
                engine.take(move.name, count, move.arrived[values[0]], retained=self.retained)
        outcome = engine.play(self.arrived, retained=self.retained)
        for lane in self._lanes.values():
            if lane.gate:
                lane.gate.open(arrivals[lane.name])
                lane.gate.settle(arrivals[lane.name].rows.height, outcome, lane.name)
        return outcome

    def failures_of_built_ins(self, outcome: Outcome) -> list[pl.DataFrame]:
        """Return the rows of built-in streams on which an expression failed, as derived rows."""
        failed = []
        for lane in self._lanes.values():
            if lane.gate is None and (failures := outcome.rejected.get(lane.name)):
                rows = lane.admit()[0].origins(failures.indexes)
                failed.append(rows.with_columns(input=pl.lit(lane.feed), reason=failures.reasons))
        return failed

    def _lane(self, key: Hashable, feed: str, partition: str, gate: Gate | None) -> Lane:
        if (lane := self._lanes.get(key)) is None:
            lane = self._lanes[key] = Lane(f"lane {len(self._lanes)}", feed, partition, gate)
        return lane

    def _add_move(self, lane: Lane, size: int, arrived: int) -> None:
        """Entries that arrived together, with nothing between them, are taken in one move."""
        if self._moves and self._moves[-1][0] is lane and lane.arrived[-1] == arrived:
            lane.sizes[-1] += size
            return
        self._moves.append((lane, (len(lane.sizes),)))
        lane.sizes.append(size)
        lane.arrived.append(arrived)
        self.arrived = arrived
