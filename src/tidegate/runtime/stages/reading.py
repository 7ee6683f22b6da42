"""The task that reads one split."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np
import polars as pl

from tidegate.columnar.arrays import Ints, integers, is_ascending
from tidegate.engines.embedded.feeds import FeedClock, marks_left
from tidegate.engines.embedded.outcome import SetAside
from tidegate.engines.embedded.progress import NO_WATERMARK
from tidegate.engines.embedded.steps import build_steps
from tidegate.plan.nodes import Node, Plan
from tidegate.plan.windows import MILLISECOND
from tidegate.runtime.report import Counts
from tidegate.runtime.stages.job import Job
from tidegate.runtime.stages.notes import Read, to_driver
from tidegate.runtime.stages.parcels import AT, MARK, READ, TURN, Marker, Parcel, turn_of
from tidegate.runtime.stages.sending import Sender
from tidegate.runtime.stages.splits import Constants, Reading, Split
from tidegate.runtime.stages.verdicts import Verdicts


class SplitReader:
    """Gives a split's rows with their places. Each has met only the split's own watermark."""

    def __init__(self, job: Job, split: Split, reading: Reading | None = None) -> None:
        self._split, self._feed = split, job.feeds[split.feed]
        self._reading = reading or split.read(job, origins=False)
        self._clock = FeedClock(self._feed.delay, self._feed.time_column)
        self._counts = Counts()
        self._marker = Marker(
            lane=f"{self._feed.name}/{self._reading.partition}",
            delay=self._feed.delay,
            sorts=self._feed.watermark_delay is None,
            arrived=self._reading.arrived or 0,
        )

    def __iter__(self) -> Iterator[tuple[pl.DataFrame, pl.DataFrame]]:
        for arrival in self._reading.arrivals:
            rows, first = arrival.rows, turn_of(self._split.number, self._counts.accepted)
            refused = 0 if arrival.refused is None else arrival.refused.height
            parts = rows.height, refused, arrival.filtered, arrival.duplicate
            self._counts += Counts(sum(parts), *parts)
            if rows.height:
                turns = np.arange(first, first + 2 * rows.height, 2)
                yield rows, pl.DataFrame({TURN: turns, **self._times(rows)})

    @property
    def note(self) -> Read:
        """What is known when all rows have been given."""
        watermark, reading = self._clock.watermark.value, self._reading
        end = None if self._feed.live else (watermark, turn_of(self._split.number + 1) - 1)
        marker = replace(self._marker, watermark=watermark, end=end)
        return Read(self._split, self._counts, marker, reading.lines, reading.untimed)

    def _times(self, rows: pl.DataFrame) -> dict[str, Ints]:
        feed, marker, arrived = self._feed, self._marker, self._reading.arrived
        watermarks = self._clock.watermarks(rows, arrived)
        met, self._clock.watermark.value = watermarks[:-1], int(watermarks[-1])
        if feed.time_column is None:
            return {AT: met, MARK: np.zeros(rows.height, np.int64)}
        times = integers(rows[feed.time_column])
        marks = marks_left(times, feed.delay)
        least = int(marks.min())
        self._marker = replace(
            marker,
            least=least if marker.least is None else min(least, marker.least),
            ascends=marker.ascends and bool(marks[0] >= met[0]) and is_ascending(marks),
            behind=marker.behind or bool((times - MILLISECOND <= met).any()),
        )
        return {AT: met, MARK: marks}


def read(job: Job, split: Split, reading: Reading | None = None) -> Iterator[Parcel]:
    reader, verdicts = SplitReader(job, split, reading), Verdicts(READ, split.number)
    anchors = job.anchors_of(job.feeds[split.feed].stream)
    senders = [Sender(job, scan, split.number, verdicts) for scan in anchors]
    for rows, places in reader:
        for sender in senders:
            yield from sender.send(rows, places)
    for sender in senders:
        yield from sender.close(reader.note.marker)
    yield from _lead(job, reader.note, verdicts)
    yield from verdicts.parcels()
    yield to_driver(reader.note)


def _lead(job: Job, read: Read, verdicts: Verdicts) -> Iterator[Parcel]:
    """Tell the streams that follow a live split's own how far it got."""
    feed, own = job.feeds[read.split.feed], read.marker
    if not feed.live or own.watermark == NO_WATERMARK:
        return
    for stream, pace in job.followers.get(feed.stream, {}).items():
        delay = max(each.delay for each in job.feeds if each.stream == stream)
        watermark = own.watermark - max(delay - feed.delay, 0)
        marker = Marker(watermark=watermark, delay=delay, arrived=own.arrived, pace=pace)
        for scan in job.anchors_of(stream):
            yield from Sender(job, scan, read.split.number, verdicts).close(marker)


def give(job: Job, constants: Constants) -> Iterator[Parcel]:
    verdicts = Verdicts(READ, constants.number)
    for node in job.layout.readers:
        if node.id in constants.nodes:
            step = build_steps(Plan({"": node}), SetAside()).get(node)
            rows = step.process().rows if step else None
            frames = () if rows is None else [rows]
            yield from send_derived(job, node, constants.number, verdicts, frames)
    yield from verdicts.parcels()


def send_derived(
    job: Job, node: Node, number: int, verdicts: Verdicts, frames: Iterable[pl.DataFrame]
) -> Iterator[Parcel]:
    """Send the whole of a stream that has no time, and whose rows are of no input."""
    sender, place = Sender(job, node, number, verdicts), (NO_WATERMARK, turn_of(number) - 1)
    for rows in frames:
        places = {name: np.full(rows.height, n) for name, n in zip((AT, TURN), place, strict=True)}
        yield from sender.send(rows, pl.DataFrame(places))
    yield from sender.close(Marker(end=place))
