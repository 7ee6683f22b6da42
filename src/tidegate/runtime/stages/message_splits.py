"""The splits of a live input: the messages that one partition brought in one batch."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from pathlib import Path

import numpy as np
import polars as pl

from tidegate.connectors.decoding import joined
from tidegate.connectors.messages import Messages
from tidegate.frozen import frozen
from tidegate.runtime.live.inlet import MOST_MESSAGES
from tidegate.runtime.live.lanes import Gate, already_admitted
from tidegate.runtime.records.arrivals import Arrival
from tidegate.runtime.records.set_aside import SetAsideRows
from tidegate.runtime.stages.job import Job
from tidegate.runtime.stages.splits import Reading, Split
from tidegate.storage.entries import Entry, Received
from tidegate.storage.folder import StateFolder
from tidegate.storage.replay import rounds

_PARTITION_BITS = 16

Arrived = tuple[Messages, int]
_Kind = tuple[bool, bool, object]


def number_of(feed: int, partition: int) -> int:
    """Live splits come after those of files."""
    return ((feed + 1) << _PARTITION_BITS) + partition


@frozen
class MessageSplit(Split):
    partition: str
    start: int
    stop: int
    """Where its messages are in their log."""
    arrived: int

    def read(self, job: Job, *, origins: bool) -> Reading:
        return self.reading_of(job, self.messages(job))

    def reading_of(self, job: Job, messages: Iterable[Arrived]) -> Reading:
        """Read it from messages that are at hand."""
        return Reading(arrivals_of(job, self.feed, messages), self.partition, self.arrived)

    def messages(self, job: Job) -> Iterable[Arrived]:
        raise NotImplementedError


@frozen
class InboxSplit(MessageSplit):
    """Messages that the driver received, and keeps in the state folder until they are done."""

    folder: Path

    def messages(self, job: Job) -> Iterable[Arrived]:
        lanes = _lanes(job, inbox_entries(self.folder, self.start, self.stop))
        return lanes[self.feed, self.partition]


def inbox_entries(folder: Path, start: int, stop: int) -> list[Entry]:
    return [entry for round_ in rounds(StateFolder(folder), start, stop) for entry in round_]


def inbox_splits(
    job: Job, entries: Iterable[Entry], folder: Path, start: int, stop: int
) -> Iterator[tuple[Split, Reading]]:
    """`entries` are those of this stretch, which a split reads again only to report a row."""
    for place, ((feed, partition), own) in enumerate(_lanes(job, entries).items()):
        split = InboxSplit(number_of(feed, place), feed, partition, start, stop, own[-1][1], folder)
        yield split, split.reading_of(job, own)


def _lanes(job: Job, entries: Iterable[Entry]) -> dict[tuple[int, str], list[Arrived]]:
    places = {feed.name: place for place, feed in enumerate(job.feeds)}
    lanes: dict[tuple[int, str], list[Arrived]] = {}
    for entry in entries:
        match entry:
            case Entry(content=Received(_, feed, messages)) if len(messages) and feed in places:
                lane = lanes.setdefault((places[feed], messages.partition), [])
                lane.append((messages, entry.arrived))
    return lanes


def arrivals_of(job: Job, place: int, messages: Iterable[Arrived]) -> Iterator[Arrival]:
    """A retained message must fire no rule, and with no ticks nothing else could tell it apart."""
    feed, nothing = job.feeds[place], already_admitted(pl.DataFrame())
    assert feed.binding is not None
    columns, set_aside = job.columns_of(feed.stream), SetAsideRows((), job.secrets)
    gate = Gate(feed.binding, columns, job.layout.zone, set_aside)
    for (is_duplicate, is_filtered, _), alike in _portions(messages):
        batches, times = zip(*alike, strict=True)
        sizes: Sequence[int] = list(map(len, batches))
        if is_duplicate:
            yield Arrival(nothing.rows, nothing.origins, duplicate=sum(sizes))
        elif is_filtered:
            yield Arrival(nothing.rows, nothing.origins, filtered=sum(sizes))
        else:
            yield gate.admit(joined(batches), np.repeat(times, sizes))[0]


def _portions(messages: Iterable[Arrived]) -> Iterator[tuple[_Kind, list[Arrived]]]:
    """Gather those that can be decoded together."""
    for kind, alike in groupby(messages, _kind):
        portion, count = [], 0
        for each in alike:
            portion.append(each)
            if (count := count + len(each[0])) >= MOST_MESSAGES:
                yield kind, portion
                portion, count = [], 0
        if portion:
            yield kind, portion


def _kind(arrived: Arrived) -> _Kind:
    messages = arrived[0]
    shape = messages.header, messages.routes is None, messages.offsets is None
    return messages.duplicate, messages.stray or messages.retained, shape
