"""The stages that a binding's records pass before they wait for the engine."""

from collections import deque
from collections.abc import Collection, Generator, Iterator
from contextlib import closing
from enum import Enum, auto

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
        can_fail: bool,
        recalled: Collection[str] = (),
        clock: Clock | None = None,
    ) -> None:
        """`can_fail` says whether the engine may reject a row, and so ask where it came from."""
        self.binding = binding
        self.ordering = ordering
        self.bytes_read = 0
        self._wanted = [
            n for n in binding.schema.names if n in {*columns, *binding.checked_columns}
        ]
        self._can_fail = can_fail
        self._recalled = [name for name in self._wanted if name in recalled]
        self._admission = Admission(binding, zone)
        time = binding.time_column
        self._repeated_hour = RepeatedHour(time) if time and zone != "UTC" else None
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
                arrivals = in_time_order(arrivals, time, keep_origins=self._can_fail)
            yield from map(self._duplicates, arrivals) if self._duplicates else arrivals

    def admitted(self, reader: Reader) -> Generator[Arrival]:
        binding = self.binding
        chunks = reader.chunks(
            binding.schema, self._wanted, binding.time_column, declared=binding.declared
        )
        try:
            with closing(chunks):
                yield from map(self._admit, chunks)
        except SchemaWidened as widened:
            raise Widened(binding, widened.schema) from None

    def settle_columns(self) -> None:
        """Read a file through, so that it raises `Widened` now or never."""
        if not self.binding.declared:
            deque(self.admitted(self.binding.source.reader), 0)

    def _admit(self, chunk: Chunk) -> Arrival:
        self.bytes_read = chunk.bytes_read
        chunk = self._repeated_hour(chunk) if self._repeated_hour else chunk
        return self._admission(chunk, self._clock.now())
