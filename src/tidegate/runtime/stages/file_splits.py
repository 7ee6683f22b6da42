"""The splits of an input that is read to its end."""

from collections.abc import Collection, Generator, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from enum import IntEnum

from tidegate.connectors import Chunk
from tidegate.connectors.files.ranges import BadCutError, FileRange, RangeReader, cut
from tidegate.diagnostics import RunError
from tidegate.frozen import frozen
from tidegate.plan.types import Schema
from tidegate.project.inputs.design_files import DesignSource
from tidegate.runtime.records.arrivals import Arrival
from tidegate.runtime.records.intake import Intake, Ordering
from tidegate.runtime.records.repeated_hour import REMEMBERED_ROWS
from tidegate.runtime.stages.job import Job
from tidegate.runtime.stages.splits import Feed, Reading, Split

LEAST_SPLIT_BYTES = 32 << 20
MOST_SPLIT_BYTES = 256 << 20


class Cuts(IntEnum):
    """Where an input may be cut. Each `RecutError` takes it one further."""

    ANYWHERE = 0
    BETWEEN_FILES = 1
    NOWHERE = 2


class RecutError(Exception):
    def __init__(self, feed: str, fewer: Cuts) -> None:
        super().__init__(feed, fewer)
        self.feed, self.fewer = feed, fewer


@frozen
class FileSplit(Split):
    ranges: tuple[FileRange, ...] | None = None
    """None for the whole input."""
    is_first: bool = True
    first_line: int = 1
    cuts: Cuts = Cuts.NOWHERE

    def read(self, job: Job, *, origins: bool) -> Reading:
        reading = Reading(iter(()))
        reading.arrivals = self._arrivals(job, reading, origins)
        return reading

    def after(self, earlier: Split, lines: int) -> Split:
        if isinstance(earlier, FileSplit) and self.ranges and self.ranges[0].start:
            return replace(self, first_line=earlier.first_line + lines)
        return self

    def _arrivals(self, job: Job, reading: Reading, origins: bool) -> Iterator[Arrival]:
        feed = job.feeds[self.feed]
        assert feed.binding is not None
        source, part = feed.binding.source, None
        if self.ranges is not None:
            assert source.files is not None
            kind = RangeReader if self.is_first else _LaterReader
            source = source.reading(part := kind(source.files, self.ranges, self.first_line))
        # One task that has the whole input can sort it just as the embedded engine does.
        sorts = part is None and feed.watermark_delay is None
        ordering = Ordering.SORTED if sorts else Ordering.AS_READ
        columns, zone = job.columns_of(feed.stream), job.layout.zone
        intake = Intake(feed.binding, columns, ordering, zone, keeps_origins=origins)
        try:
            with closing(intake.arrivals(source.reader)) as arrivals:
                yield from arrivals
        except (BadCutError, RunError):
            # A message that names a line is right only if the file was read from its start.
            if part is None:
                raise
            raise RecutError(feed.name, Cuts(self.cuts + 1)) from None
        reading.lines = part.lines if part else 0
        reading.untimed = isinstance(source, DesignSource) and source.timed_by_arrival
        if reading.untimed and part is not None:
            raise RecutError(feed.name, Cuts(self.cuts + 1))


class _LaterReader(RangeReader):
    def chunks(
        self, schema: Schema, wanted: Collection[str], time_column: str | None, *, declared: bool
    ) -> Generator[Chunk]:
        with closing(super().chunks(schema, wanted, time_column, declared=declared)) as chunks:
            for number, chunk in enumerate(chunks):
                if not number and any(row < REMEMBERED_ROWS for row in chunk.shown_twice):
                    raise BadCutError
                yield chunk


def file_splits(job: Job, cuts: Mapping[str, Cuts], slots: int) -> list[FileSplit]:
    """Cut the feeds that have an end, for a cluster that runs `slots` tasks at once."""
    ending = ((place, feed) for place, feed in enumerate(job.feeds) if not feed.live)
    splits = (split for place, feed in ending for split in splits_of(feed, place, cuts, slots))
    return [replace(split, number=number) for number, split in enumerate(splits)]


def splits_of(feed: Feed, place: int, cuts: Mapping[str, Cuts], slots: int) -> list[FileSplit]:
    """Return those of the feed at some place in its job. They have yet to be numbered."""
    allowed = cuts.get(feed.name, Cuts.ANYWHERE)
    shares = _shares(feed, allowed, slots)
    if len(shares) <= 1:
        return [FileSplit(0, place)]
    return [
        FileSplit(0, place, ranges, is_first=not n, cuts=allowed) for n, ranges in enumerate(shares)
    ]


def _shares(feed: Feed, cuts: Cuts, slots: int) -> Sequence[tuple[FileRange, ...]]:
    assert feed.binding is not None
    files = feed.binding.source.files
    if not files or cuts is Cuts.NOWHERE or feed.binding.duplicate_key is not None:
        return ()
    waves = -(-files.size // (slots * MOST_SPLIT_BYTES)) or 1
    size = max(files.size // (slots * waves), LEAST_SPLIT_BYTES)
    return cut(files, size, within_files=cuts is Cuts.ANYWHERE)
