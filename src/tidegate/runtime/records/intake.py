"""The stages that a binding's records pass before they wait for the engine."""

from collections import deque
from collections.abc import Collection, Generator, Iterator
from contextlib import closing
from enum import Enum, auto
from functools import partial

from tidegate.connectors import Chunk, Reader, SchemaWidened
from tidegate.plan.types import Schema
from tidegate.project.program import Binding
from tidegate.runtime.clock import Clock, WallClock
from tidegate.runtime.records.admission import Admission
from tidegate.runtime.records.arrivals import Arrival
from tidegate.runtime.records.duplicates import duplicates_for
from tidegate.runtime.records.ordering import checked, in_time_order
from tidegate.runtime.records.repeated_hour import RepeatedHour


class Ordering(Enum):
    AS_READ = auto()
    UNTIL_LATE = auto()
    """Assumed to be in time order, until a row comes out late."""
    CHECKED = auto()
    """Assumed to be in time order, until any row is not."""
    SORTED = auto()


class Widened(Exception):  # noqa: N818
    """A binding's inferred columns proved too narrow."""

    def __init__(self, binding: Binding, schema: Schema) -> None:
        self.binding, self.schema = binding, schema


class Intake:
    def __init__(
        self,
        binding: Binding,
        columns: Collection[str],
        ordering: Ordering,
        zone: str,
        *,
        keeps_origins: bool = False,
        recalled: Collection[str] = (),
        clock: Clock | None = None,
    ) -> None:
        """One that `keeps_origins` can say at little cost where any sorted row came from."""
        self.binding = binding
        self.ordering = ordering
        self.bytes_read = 0
        self._wanted = [
            n for n in binding.schema.names if n in {*columns, *binding.checked_columns}
        ]
        self._keeps_origins = keeps_origins
        self._recalled = [name for name in self._wanted if name in recalled]
        self._admission = Admission(binding, zone)
        self._zone = zone
        self._duplicates = duplicates_for(binding)
        self._clock = clock or WallClock()

    def arrivals(self, reader: Reader) -> Generator[Arrival]:
        time = self.binding.time_column
        with closing(self.admitted(reader)) as admitted:
            arrivals: Iterator[Arrival] = admitted
            if time and self.ordering is Ordering.CHECKED:
                arrivals = checked(arrivals, time, self.binding.feed)
            elif time and self.ordering is Ordering.UNTIL_LATE and self._recalled:
                arrivals = checked(arrivals, time, self.binding.feed, self._recalled)
            elif time and self.ordering is Ordering.SORTED:
                read = partial(self.admitted, reader)
                arrivals = in_time_order(read, time, keep_origins=self._keeps_origins)
            yield from map(self._duplicates, arrivals) if self._duplicates else arrivals

    def admitted(self, reader: Reader) -> Generator[Arrival]:
        binding = self.binding
        chunks = reader.chunks(
            binding.schema, self._wanted, binding.time_column, declared=binding.declared
        )
        time = binding.time_column
        repeated_hour = RepeatedHour(time) if time and self._zone != "UTC" else None
        try:
            with closing(chunks):
                yield from map(self._admit, map(repeated_hour, chunks) if repeated_hour else chunks)
        except SchemaWidened as widened:
            raise Widened(binding, widened.schema) from None

    def settle_columns(self) -> None:
        """Read a file through, so that it raises `Widened` now or never."""
        if not self.binding.declared:
            deque(self.admitted(self.binding.source.reader), 0)

    def _admit(self, chunk: Chunk) -> Arrival:
        self.bytes_read = max(self.bytes_read, chunk.bytes_read)
        return self._admission(chunk, self._clock.now())
