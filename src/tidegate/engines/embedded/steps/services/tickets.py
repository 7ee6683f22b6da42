"""What a step that calls remembers of its rows. Each stands for a call, so each is an object."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from tidegate.columnar.frames import filtered, taken
from tidegate.engines.embedded.batch import HIDDEN, in_sequence
from tidegate.engines.embedded.exchange import Call, Reply

_TICKET = HIDDEN + "ticket"

Results = list[str | None]
"""For each of a step's calls, its outputs as JSON, or None where the row names no service."""


@dataclass(slots=True)
class Ticket:
    calls: list[Call | None]
    replies: list[Reply | None]
    checks: list[int]
    """Those that it is yet to pass."""
    hold: int
    """The watermark before its row came."""
    awaited: list[int]
    fault: str | None = None
    dropped: bool = False

    @property
    def services(self) -> tuple[str | None, ...]:
        return tuple(call and call.service for call in self.calls)

    @property
    def results(self) -> Results:
        return [reply and reply.result for reply in self.replies]


class Queue:
    """The rows that wait, oldest first, and their tickets."""

    def __init__(self, restored: Callable[[Ticket], None]) -> None:
        self.rows = pl.DataFrame()
        self.tickets: list[Ticket] = []
        self._restored = restored

    @staticmethod
    def is_saved_as(part: pl.DataFrame) -> bool:
        return _TICKET in part.columns

    @property
    def causes(self) -> set[int]:
        return {call.cause for ticket in self.tickets for call in ticket.calls if call}

    def add(self, rows: pl.DataFrame, tickets: Sequence[Ticket]) -> None:
        joined = in_sequence([self.rows, rows]) if self.tickets else None
        self.rows = rows if joined is None else joined
        self.tickets += tickets

    def at(self, places: Sequence[int]) -> pl.DataFrame:
        return taken(self.rows, np.array(places))

    def take_finished(self) -> tuple[pl.DataFrame, list[Ticket]]:
        """A row stays behind any earlier one of the same services."""
        busy: set[tuple[str | None, ...]] = set()
        free = np.ones(len(self.tickets), bool)
        for place, ticket in enumerate(self.tickets):
            if ticket.checks or (busy and ticket.services in busy):
                busy.add(ticket.services)
                free[place] = False
        rows, tickets = self.rows, self.tickets
        self.rows, self.tickets = filtered(rows, ~free), [tickets[n] for n in np.flatnonzero(~free)]
        return filtered(rows, free), [tickets[n] for n in np.flatnonzero(free)]

    def save(self) -> pl.DataFrame:
        states = [[getattr(each, name) for name in Ticket.__slots__] for each in self.tickets]
        texts = pl.Series(_TICKET, [json.dumps(state) for state in states], pl.String)
        return self.rows.hstack([texts]) if states else texts.to_frame()

    def load(self, saved: pl.DataFrame) -> None:
        self.rows = saved.drop(_TICKET)
        for calls, replies, *rest in map(json.loads, saved[_TICKET]):
            calls = [each and Call(*each) for each in calls]
            replies = [each and Reply(*each) for each in replies]
            self.tickets.append(Ticket(calls, replies, *rest))
            self._restored(self.tickets[-1])


class Held:
    """The results of the rows that are in a relation, so that a deletion can repeat them."""

    def __init__(self) -> None:
        self._results: dict[str, list[Results | None]] = {}

    def insert(self, row: str, results: Results | None) -> None:
        """None says that the row was left out."""
        self._results.setdefault(row, []).append(results)

    def delete(self, row: str) -> Results | None:
        oldest, *others = self._results.pop(row, [None])
        if others:
            self._results[row] = others
        return oldest

    def save(self) -> pl.DataFrame:
        return pl.DataFrame({"held": [json.dumps(self._results)]})

    def load(self, saved: pl.DataFrame) -> None:
        self._results = json.loads(saved.item())
