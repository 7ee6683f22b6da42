"""The rows that one engine round takes from each partition, and how they came to be admitted."""

from collections.abc import Collection
from dataclasses import dataclass, field
from functools import cached_property, partial

import numpy as np
import polars as pl

from tidegate.columnar.arrays import Ints
from tidegate.columnar.frames import conformed, end_to_end, taken
from tidegate.connectors.decoding import joined
from tidegate.connectors.messages import Messages
from tidegate.functions.spelling import rows_as_json
from tidegate.plan.polars_types import polars_schema
from tidegate.project.program import Binding
from tidegate.runtime.live.decoding import FeedDecoder
from tidegate.runtime.records.account import Account
from tidegate.runtime.records.admission import Admission
from tidegate.runtime.records.arrivals import Arrival
from tidegate.runtime.records.duplicates import duplicates_for
from tidegate.runtime.records.set_aside import SetAsideRows


class Gate(Account):
    """Decodes and admits the messages of one binding, and keeps its account."""

    def __init__(
        self, binding: Binding, columns: Collection[str], zone: str, set_aside: SetAsideRows
    ) -> None:
        super().__init__(binding, set_aside)
        self.duplicates = duplicates_for(binding) if binding.source.live else None
        self._admission = Admission(binding, zone)
        self._zone = zone
        read = (name for name in binding.schema.names if name in (*columns, binding.time_column))
        self.schema = binding.schema.select(read)
        """The columns that the engine is given."""

    @cached_property
    def _decoder(self) -> FeedDecoder:
        wanted = {*self.schema.names, *self.binding.checked_columns}
        return FeedDecoder(self.binding, self._zone, wanted)

    def conformed(self, rows: pl.DataFrame) -> pl.DataFrame:
        return conformed(rows, polars_schema(self.schema))

    def admit(self, messages: Messages, arrived: Ints) -> tuple[Arrival, Ints]:
        """Return what is admitted, and for each of its rows the index of its message."""
        chunk, owners = self._decoder.decode(messages, arrived)
        arrival = self._admission(chunk, arrived[owners])
        if self.duplicates:
            arrival = self.duplicates(arrival, arrived[_admitted(owners, arrival)])
        return arrival, _admitted(owners, arrival)


@dataclass
class Lane:
    """Entries of one partition that can be decoded together, or else rows that need no decoding."""

    name: str
    feed: str
    partition: str
    gate: Gate | None
    """None for a built-in stream."""
    messages: list[Messages] = field(default_factory=list)
    frames: list[pl.DataFrame] = field(default_factory=list)
    sizes: list[int] = field(default_factory=list)
    """How many messages or rows each of its moves has."""
    arrived: list[int] = field(default_factory=list)

    def admit(self) -> tuple[Arrival, Ints, list[int]]:
        """Return the rows, when each arrived, and how many of them each move brought."""
        sizes = self.sizes
        arrived = np.array(self.arrived).repeat(sizes)
        if self.gate is None or not self.messages:
            return already_admitted(end_to_end(self.frames)), arrived, sizes
        arrival, owners = self.gate.admit(joined(self.messages), arrived)
        counts = [len(owners)]
        if len(sizes) > 1:
            counts = np.diff(np.searchsorted(owners, np.cumsum(sizes)), prepend=0).tolist()
        return arrival, arrived[owners], counts


def already_admitted(rows: pl.DataFrame) -> Arrival:
    return Arrival(rows, partial(_origins, rows))


def _origins(rows: pl.DataFrame, records: Ints) -> pl.DataFrame:
    raw = pl.DataFrame({"raw": rows_as_json(taken(rows, records), "UTC")})
    return raw.with_columns(position=pl.lit(None, pl.String))


def _admitted(owners: Ints, arrival: Arrival) -> Ints:
    return owners if arrival.records is None else owners[arrival.records]
