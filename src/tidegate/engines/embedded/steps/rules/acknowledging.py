"""Acknowledges raised alarms: by their name and key, or by a row that matches their own."""

import numpy as np
import polars as pl

from tidegate.columnar.arrays import Ints, integers
from tidegate.columnar.frames import NO_ROW
from tidegate.engines.embedded.batch import EVENT
from tidegate.engines.embedded.steps.rules.book import Book
from tidegate.engines.embedded.steps.rules.cells import Cells
from tidegate.engines.embedded.steps.rules.clock import times_in
from tidegate.engines.embedded.steps.rules.firing import ACKNOWLEDGE, Firings, Turn


def by_name(book: Book, commands: pl.DataFrame, turn: Turn) -> None:
    times, events = times_in(commands, "time"), integers(commands[EVENT])
    for cells, own, found in book.found(commands):
        slots, firsts = np.unique(found, return_index=True)
        _acknowledge(cells, slots, times[own[firsts]], events[own[firsts]], NO_ROW, turn)


def by_row(book: Book, row: int, match: pl.Series, time: int, turn: Turn) -> None:
    """An alarm is matched by the row that raised it."""
    for cells, raised in book.raised():
        own = book.acknowledgers(cells.parts(cells.names[raised])[1], cells.raising.read(raised))
        slots = raised[own.eq_missing(match).to_numpy()]
        times, events = (np.full(len(slots), each) for each in (time, turn.events[row]))
        _acknowledge(cells, slots, times, events, row, turn)


def _acknowledge(
    cells: Cells, slots: Ints, times: Ints, events: Ints, cause: int, turn: Turn
) -> None:
    if (fresh := cells.raised[slots] & ~cells.acknowledged[slots]).any():
        slots = slots[fresh]
        cells.acknowledged[slots] = True
        times = np.maximum(times[fresh], np.maximum(cells.since[slots], turn.horizon))
        rules, rows = cells.parts(cells.names[slots])[1], turn.pool.add(cells.raising.read(slots))
        firings = Firings.timed(rules, ACKNOWLEDGE, times, events[fresh], rows)
        turn.fire(firings._replace(cause=np.full(len(slots), cause)))
        turn.confirm()
