"""What the rules of an engine hold, by name and key: for edits, and for acknowledgements."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Literal

import numpy as np
import polars as pl

from tidegate.columnar.arrays import Ints, integers
from tidegate.engines.embedded.state.store import ABSENT
from tidegate.engines.embedded.steps.base import Step
from tidegate.engines.embedded.steps.rules.book import Book
from tidegate.engines.embedded.steps.rules.firing import ACKNOWLEDGE, CLEAR, RAISE, Firings, Pool
from tidegate.engines.embedded.steps.rules.lines import instants
from tidegate.engines.embedded.steps.rules.saving import PART
from tidegate.engines.embedded.steps.rules.step import RulesStep
from tidegate.plan.polars_types import INSTANT, polars_schema
from tidegate.plan.requests import REQUEST_SCHEMA

_TEXT = pl.String()
_RAISED = pl.Schema(
    {
        "alarm": _TEXT,
        "key": _TEXT,
        "since": INSTANT,
        "acknowledged": pl.Boolean(),
        "version": _TEXT,
        "evidence": _TEXT,
    }
)
_COOLDOWNS = pl.Schema({"rule": _TEXT, "key": _TEXT, "fired": INSTANT})


class Standing:
    def __init__(self, steps: Iterable[Step]) -> None:
        self._steps = [step for step in steps if isinstance(step, RulesStep)]

    def raised(self) -> pl.DataFrame:
        frames = []
        for book, slots in self._raised():
            told = _told(book, slots, ACKNOWLEDGE, book.cells.since[slots], events=slots)
            acknowledged = pl.Series("acknowledged", book.cells.acknowledged[slots])
            frames.append(told.rename({"rule": "alarm", "time": "since"}).hstack([acknowledged]))
        return _together(frames, _RAISED).sort("alarm", "key")

    def requests(self, kind: Literal["raise", "clear"], time: int) -> pl.DataFrame:
        """Return what each raised key would ask for, with the values of the row that raised it."""
        frames = (
            _told(book, slots, RAISE if kind == "raise" else CLEAR, np.full(len(slots), time))
            for book, slots in self._raised()
        )
        return _together((f.filter("is_request") for f in frames), polars_schema(REQUEST_SCHEMA))

    def cooldowns(self) -> pl.DataFrame:
        frames = []
        for book in self._books():
            running = book.cooldowns.running(book.clock.watermark)
            names, fired = book.names[running["rule"]], instants(integers(running["fired"]))
            frames.append(running.with_columns(rule=names, fired=fired))
        return _together(frames, _COOLDOWNS).sort("rule", "key")

    def set_cooldowns(self, rows: pl.DataFrame) -> None:
        for book in self._books():
            rules = book.numbers_of(rows["rule"])
            if len(own := np.flatnonzero(rules != ABSENT)):
                book.cooldowns.install(rules[own], rows["key"][own], integers(rows["fired"])[own])

    def acknowledge(self, rows: pl.DataFrame) -> None:
        for book in self._books():
            book.acknowledge(rows)

    def adopt(self, snapshot: Mapping[str, pl.DataFrame]) -> set[str]:
        """Take the state of each rule that a snapshot has unchanged, and return their names.

        The engine must not have been used. Of several snapshots, the first that has a rule wins.
        """
        books = [frame for name, frame in snapshot.items() if name.endswith(f"/{PART}")]
        return {name for step in self._steps for book in books for name in step.saved.adopt(book)}

    def _books(self) -> Iterator[Book]:
        return (step.book for step in self._steps)

    def _raised(self) -> Iterator[tuple[Book, Ints]]:
        for book in self._books():
            slots = book.cells.slots()
            if len(slots := slots[book.cells.raised[slots]]):
                yield book, slots


def _told(
    book: Book, slots: Ints, kind: int, times: Ints, events: Ints | None = None
) -> pl.DataFrame:
    """With ascending `events`, the rows keep the order of the slots."""
    pool, rules = Pool(None, list(book.kept)), book.cells.parts(book.cells.names[slots])[1]
    rows = pool.add(book.cells.raising.read(slots))
    firings = Firings.timed(
        rules, kind, times, np.ones_like(slots) if events is None else events, rows
    )
    return book.told(firings, pool, None, cool=False)


def _together(frames: Iterable[pl.DataFrame], schema: pl.Schema) -> pl.DataFrame:
    return pl.concat([pl.DataFrame(schema=schema), *(frame[list(schema)] for frame in frames)])
