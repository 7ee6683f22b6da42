"""Acknowledges raised alarms: by their name and key, or by a row that matches their own."""

import numpy as np
import polars as pl

from tidegate.columnar.arrays import Ints, integers
from tidegate.columnar.frames import NO_ROW
from tidegate.engines.embedded.batch import EVENT
from tidegate.engines.embedded.steps.rules.alarms.cells import Cells
from tidegate.engines.embedded.steps.rules.book import Book
from tidegate.engines.embedded.steps.rules.clock import times_in
from tidegate.engines.embedded.steps.rules.firing import ACKNOWLEDGE, SHELVE, Firings, Turn


def by_name(book: Book, commands: pl.DataFrame, turn: Turn) -> None:
    """One that shelves an alarm is only told of: the outbox holds back its actions."""
    times, events = times_in(commands, "time"), integers(commands[EVENT])
    is_shelving = commands["shelved"].fill_null(False).to_numpy()
    for cells, named, places in book.found(commands):
        if (shelved := is_shelving[named] & cells.raised[places]).any():
            own = named[shelved]
            _tell(SHELVE, cells, places[shelved], times[own], events[own], NO_ROW, turn)
        own, found = named[~is_shelving[named]], places[~is_shelving[named]]
        slots, firsts = np.unique(found, return_index=True)
        _acknowledge(cells, slots, times[own[firsts]], events[own[firsts]], NO_ROW, turn)


def by_row(book: Book, row: int, match: str, time: int, turn: Turn) -> None:
    """An alarm is matched by the row that raised it."""
    for cells, slots in book.raised(match):
        times, events = (np.full(len(slots), each) for each in (time, turn.events[row]))
        _acknowledge(cells, slots, times, events, row, turn)


def _acknowledge(
    cells: Cells, slots: Ints, times: Ints, events: Ints, cause: int, turn: Turn
) -> None:
    if (fresh := cells.raised[slots] & ~cells.acknowledged[slots]).any():
        slots = slots[fresh]
        cells.acknowledged[slots] = True
        _tell(ACKNOWLEDGE, cells, slots, times[fresh], events[fresh], cause, turn)


def _tell(
    kind: int, cells: Cells, slots: Ints, times: Ints, events: Ints, cause: int, turn: Turn
) -> None:
    times = np.maximum(times, np.maximum(cells.since[slots], turn.horizon))
    rules, rows = cells.rules_in(slots), turn.pool.add(cells.raising.read(slots))
    firings = Firings.timed(rules, kind, times, events, rows)
    turn.fire(firings._replace(cause=np.full(len(slots), cause)))
    turn.confirm()
