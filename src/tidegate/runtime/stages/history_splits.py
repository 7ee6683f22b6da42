"""A state folder's past, in shares that workers read from the folder themselves."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import pairwise
from pathlib import Path

import numpy as np

from tidegate.frozen import frozen
from tidegate.plan.nodes import Scan
from tidegate.runtime.history.description import Description
from tidegate.runtime.history.past import Period, Share, StoredPast
from tidegate.runtime.history.supply import rows_of
from tidegate.runtime.live.lanes import already_admitted
from tidegate.runtime.stages.job import Job
from tidegate.runtime.stages.message_splits import Arrived, arrivals_of
from tidegate.runtime.stages.splits import Reading, Split
from tidegate.storage.entries import Received
from tidegate.storage.folder import StateFolder
from tidegate.storage.history import layout
from tidegate.storage.replay import first_kept, rounds
from tidegate.storage.segments import Segments

_SPLITS_FOR_A_SLOT = 2


@frozen
class Moment:
    """A folder as it stood when a job began. Its run may go on writing it."""

    folder: Path
    sealed: int
    end: int

    @classmethod
    def now(cls, folder: StateFolder) -> "Moment":
        sealed, last = layout.Extent.of(folder).sealed, max(Segments(folder).starts(), default=0)
        end = max((round_[-1].end for round_ in rounds(folder, last)), default=last)
        return cls(folder.path.absolute(), sealed, end)


@frozen
class StoredSplit(Split):
    """Rows as history has them."""

    moment: Moment
    inputs: Mapping[str, Description]
    scan: Scan
    period: Period
    share: Share

    def read(self, job: Job, *, origins: bool) -> Reading:
        streams = list(self.inputs) if self.scan.name == "rejected" else [self.scan.name]
        folder = StateFolder(self.moment.folder)
        past = StoredPast(folder, streams, end=self.moment.end, share=self.share)
        return Reading(map(already_admitted, rows_of(past, self.inputs, self.scan, self.period)))


@frozen
class ReplaySplit(Split):
    """Messages as they came, to be decoded afresh."""

    folder: Path
    start: int
    stop: int

    def read(self, job: Job, *, origins: bool) -> Reading:
        return Reading(arrivals_of(job, self.feed, self._messages(job)))

    def _messages(self, job: Job) -> Iterator[Arrived]:
        feed = job.feeds[self.feed]
        for round_ in rounds(StateFolder(self.folder), self.start, self.stop, [feed.stream]):
            for entry in round_:
                if isinstance(content := entry.content, Received) and content.feed == feed.name:
                    yield from [(content.messages, entry.arrived)] * bool(len(content.messages))


def shares(moment: Moment, stream: str, facts: Description | None, slots: int) -> list[Share]:
    """A table's last reading, and a row's duplicates, can be found only by one who sees all."""
    is_whole = facts is None or facts["kind"] == "table" or facts["drop_duplicates"]
    files = layout.files_in(layout.stream_folder(StateFolder(moment.folder), stream))
    starts = [] if is_whole else [layout.first_position(path) for path in files]
    edges = [0, *_evenly(starts, slots)[1:], None]
    return [Share(moment.sealed, first or 0, stop) for first, stop in pairwise(edges)]


def stretches(moment: Moment, streams: Sequence[str], slots: int) -> Iterable[tuple[int, int]]:
    """Cut the journal where rounds begin, from as early as all these streams are kept."""
    folder = StateFolder(moment.folder)
    first = first_kept(folder, streams)
    indexes = map(layout.first_position, layout.files_in(folder.history / layout.INDEX))
    starts = {first, *indexes, *Segments(folder).starts()}
    inside = sorted(start for start in starts if first <= start < moment.end) or [moment.end]
    return pairwise([*_evenly(inside, slots), moment.end])


def _evenly(starts: Sequence[int], slots: int) -> list[int]:
    parts = np.array_split(starts, _SPLITS_FOR_A_SLOT * slots)
    return [int(part[0]) for part in parts if len(part)]
