"""What only the driver can receive, such as MQTT, on its way to the workers.

The driver acknowledges a message once it is in the state folder's log. A ticket names a stretch of
that log, and is what Spark's checkpoint counts. The first ticket stands for the run's files.
"""

import json
import threading
from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import Path

import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession

from tidegate.frozen import frozen
from tidegate.runtime.live.inlet import Haul
from tidegate.runtime.live.state import State
from tidegate.runtime.stages.job import Job
from tidegate.runtime.stages.message_splits import inbox_entries, inbox_splits
from tidegate.runtime.stages.notes import Redeemed, to_driver
from tidegate.runtime.stages.parcels import Parcel
from tidegate.runtime.stages.reading import give, read
from tidegate.runtime.stages.splits import Split
from tidegate.storage import disk
from tidegate.storage.entries import Mark, Received
from tidegate.storage.segments import Segments

MOST_WAITING = 1_000_000
"""With so many messages waiting for Spark, no more are taken."""
_PAST = "past"


class Inbox:
    """The run's thread fills it. Spark's says what is `done`."""

    def __init__(self, state: State, tickets: Path) -> None:
        self._state, self._tickets = state, tickets
        disk.make_folder(tickets)
        if not (issued := self._issued()):
            self._issue(0, 0)
        self._ticketed = self._done = max(issued, default=0)
        self._lock = threading.Lock()

    @property
    def has_room(self) -> bool:
        return self._state.journal.end - self._done < MOST_WAITING

    def stream(self, spark: SparkSession) -> DataFrame:
        tickets = spark.readStream.schema("start BIGINT, stop BIGINT")
        return tickets.json(self._tickets.absolute().as_uri()).coalesce(1)

    def keep(self, haul: Haul, now: int) -> None:
        if received := [each for each in haul.contents if isinstance(each, Received)]:
            past = [Mark(_PAST, {})] if haul.past else []
            self._state.journal.append([*received, *past, Mark("kept", {})], now)
        for acknowledge in haul.stored.values():
            acknowledge()

    def offer(self) -> None:
        """Issue the next ticket when the last is done, so that Spark sees them in order."""
        with self._lock:
            if self._done >= self._ticketed < (end := self._state.journal.end):
                self._issue(self._ticketed, end)
                self._ticketed = end

    def done(self, start: int, stop: int) -> None:
        """Spark has a batch with this stretch, and so has committed all before it."""
        with self._lock:
            self._done = max(self._done, stop)
            for number in self._issued():
                if number < start:
                    disk.remove(self._tickets / f"{number}.json")
        segments = Segments(self._state.folder)
        for first, following in pairwise(segments.starts()):
            if following <= min(start, self._state.journal.sealed):
                disk.remove(segments.path(first))

    def _issued(self) -> list[int]:
        return [int(path.stem) for path in self._tickets.glob("[0-9]*.json")]

    def _issue(self, start: int, stop: int) -> None:
        ticket = json.dumps({"start": start, "stop": stop}).encode()
        disk.replace_file(self._tickets / f"{stop}.json", ticket)


@frozen
class InboxReading:
    folder: Path
    files: Sequence[Split]

    def __call__(self, job: Job, batches: Iterator[pa.RecordBatch]) -> Iterator[Parcel]:
        tickets = [ticket for batch in batches for ticket in batch.to_pylist()]
        if not tickets:
            return
        start, stop = min(t["start"] for t in tickets), max(t["stop"] for t in tickets)
        is_first = any(ticket["stop"] == 0 for ticket in tickets)
        for split in self.files if is_first else ():
            yield from read(job, split)
        if is_first and (constants := job.constants(len(self.files))):
            yield from give(job, constants)
        entries = inbox_entries(self.folder, start, stop)
        for split, reading in inbox_splits(job, entries, self.folder, start, stop):
            yield from read(job, split, reading)
        is_past = is_first and any(job.feeds[split.feed].time_column for split in self.files)
        is_past |= any(isinstance(x.content, Mark) and x.content.kind == _PAST for x in entries)
        yield to_driver(Redeemed(start, stop, is_past))
