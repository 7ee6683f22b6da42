"""What the journal holds: everything that a live run's results are a function of."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import polars as pl

from tidegate.connectors.messages import Messages


@dataclass(frozen=True, slots=True)
class Received:
    stream: str
    feed: str
    messages: Messages


@dataclass(frozen=True, slots=True)
class Rows:
    """Rows that no message brought: a table as it was read, `status`, `actions` and the like."""

    stream: str
    rows: pl.DataFrame


@dataclass(frozen=True, slots=True)
class Mark:
    """A tick, a change of connection or a deploy. `details` are plain JSON values."""

    kind: str
    details: Mapping[str, object]


Content = Received | Rows | Mark


@dataclass(frozen=True, slots=True)
class Entry:
    position: int
    """Counts from 0. Each message takes one position, and any other content takes one in all."""
    arrived: int
    """In microseconds since the epoch."""
    content: Content

    @property
    def end(self) -> int:
        content = self.content
        return self.position + (len(content.messages) if isinstance(content, Received) else 1)


Round = Sequence[Entry]
"""The entries of one append. They are run together, and replayed together."""
