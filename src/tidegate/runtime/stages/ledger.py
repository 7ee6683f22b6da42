"""What the driver knows of one batch's records, from the notes of its tasks."""

import pickle
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence

from tidegate.engines.embedded.progress import NO_WATERMARK
from tidegate.plan.windows import MILLISECOND
from tidegate.runtime.report import FIRST_CAUSES, Cause, Counts
from tidegate.runtime.stages.notes import (
    Behind,
    Filled,
    Note,
    Read,
    Redeemed,
    SetAsideIn,
    Settled,
    Spent,
    Written,
)
from tidegate.runtime.stages.parcels import Parcel
from tidegate.runtime.stages.settling import Settlement
from tidegate.runtime.stages.splits import Feed, Split
from tidegate.runtime.stages.verdicts import DERIVED


class Ledger:
    """A task may run twice, so a note replaces an earlier one about the same thing."""

    def __init__(self, feeds: Sequence[Feed]) -> None:
        self.feeds = feeds
        self.reads: dict[int, Read] = {}
        self.written: dict[str, Written] = {}
        self.handed_behind = False
        self.filled: set[int] = set()
        self.spent: set[str] = set()
        self.redeemed: Redeemed | None = None
        self._judged: set[int] = set()
        self._settled: dict[int, Settled] = {}

    def take(self, parcels: Iterable[Parcel]) -> None:
        for parcel in parcels:
            self.note(pickle.loads(parcel.body))

    def note(self, note: Note) -> None:
        match note:
            case Read():
                self.reads[note.split.number] = note
            case SetAsideIn():
                self._judged.add(note.split)
            case Settled():
                self._settled[note.split] = note
            case Written():
                self.written[note.name] = note
            case Filled():
                self.filled.add(note.stage)
            case Spent():
                self.spent.add(note.node_id)
            case Redeemed():
                self.redeemed = note
            case Behind():
                self.handed_behind = True

    def settlements(self, listeners: Mapping[str, str], *, always: bool) -> list[Settlement]:
        """Return what must be read again: for its rows, for its counts, or for the first causes.

        With `always`, the listeners are told of their streams' end even if those have no rows.
        """
        orders, described = [], Counter[int]()
        for split, read in self._numbered():
            is_shown = read.counts.rejected and (listeners or described[split.feed] < FIRST_CAUSES)
            described[split.feed] += read.counts.rejected
            if is_shown or split.number in self._judged:
                orders.append(Settlement(split, listeners, split.number))
        if (listeners and (orders or always)) or DERIVED in self._judged:
            orders.append(Settlement(None, listeners, max(self.reads, default=0) + 1))
        return orders

    @property
    def counts(self) -> dict[int, Counts]:
        """By the place of each feed."""
        found: defaultdict[int, Counts] = defaultdict(Counts)
        for number, read in sorted(self.reads.items()):
            found[read.split.feed] += self._settled.get(number, read).counts
        return found

    @property
    def causes(self) -> dict[tuple[str, str], list[Cause]]:
        """By built-in stream and by feed, which is empty for derived rows."""
        found: dict[tuple[str, str], list[Cause]] = {}
        for number, settled in sorted(self._settled.items()):
            feed = "" if number == DERIVED else self.feeds[self.reads[number].split.feed].name
            for cause in settled.causes:
                found.setdefault((cause.stream, feed), []).append(cause)
        return {key: causes[:FIRST_CAUSES] for key, causes in found.items()}

    @property
    def failed(self) -> int:
        return sum(each.failed for each in self._settled.values())

    @property
    def streams_behind(self) -> set[str]:
        """The streams in which some row was behind the watermark, and so may be late."""
        found, reached = set(), defaultdict[int, int](lambda: NO_WATERMARK)
        for split, read in self._numbered():
            marker, feed = read.marker, self.feeds[split.feed]
            if marker.least is not None and not marker.sorts:
                if marker.behind or marker.least + feed.delay - MILLISECOND <= reached[split.feed]:
                    found.add(feed.stream)
                reached[split.feed] = max(reached[split.feed], marker.watermark)
        return found

    def _numbered(self) -> Iterator[tuple[Split, Read]]:
        """Yield the splits in order, each knowing its first line."""
        earlier, lines = None, 0
        for _, read in sorted(self.reads.items()):
            earlier = read.split if earlier is None else read.split.after(earlier, lines)
            lines = read.lines
            yield earlier, read
