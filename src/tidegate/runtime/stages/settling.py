"""The task that accounts for a split's records, once the steps have said which they set aside.

It reads the split again. That spares every row from carrying its bytes through each shuffle.
"""

from collections.abc import Iterable, Iterator, Mapping

import polars as pl

from tidegate.columnar.arrays import integers
from tidegate.columnar.frames import stacked
from tidegate.engines.embedded import Outcome
from tidegate.engines.embedded.outcome import Failures
from tidegate.frozen import frozen
from tidegate.runtime.records.account import Account
from tidegate.runtime.records.set_aside import SetAsideRows
from tidegate.runtime.report import Counts
from tidegate.runtime.stages.job import Job
from tidegate.runtime.stages.notes import Settled, to_driver
from tidegate.runtime.stages.parcels import SETTLE, Parcel
from tidegate.runtime.stages.reading import send_derived
from tidegate.runtime.stages.splits import Split
from tidegate.runtime.stages.verdicts import DERIVED, REASON, ROW, Verdicts
from tidegate.storage.frame_file import FrameFile


@frozen
class Settlement:
    """What to settle: a split or, with None, the derived rows."""

    split: Split | None
    listeners: Mapping[str, str]
    """The streams of the plan that are to get the rows, each with `rejected` or `late`."""
    number: int
    """Where its rows come among those of the others."""

    @property
    def group(self) -> int:
        return DERIVED if self.split is None else self.split.number


def settle(job: Job, order: Settlement, parcels: Iterable[Parcel]) -> Iterator[Parcel]:
    set_aside = SetAsideRows(set(order.listeners.values()), job.secrets)
    kept = {stream: FrameFile() for stream in order.listeners.values()}
    judged, counts = stacked(parcel.rows for parcel in parcels), Counts()
    try:
        for counts in _accounted(job, order.split, judged, set_aside):  # noqa: B007
            for stream, rows in set_aside.take().items():
                kept[stream].append(rows)
        verdicts = Verdicts(SETTLE, order.number)
        for name, stream in order.listeners.items():
            for scan in job.anchors_of(name):
                yield from send_derived(job, scan, order.number, verdicts, iter(kept[stream]))
        yield from verdicts.parcels()
    finally:
        for file in kept.values():
            file.close()
    causes = tuple(cause for each in set_aside.causes.values() for cause in each)
    yield to_driver(Settled(order.group, counts, causes, set_aside.failed))


def _accounted(
    job: Job, split: Split | None, judged: pl.DataFrame | None, set_aside: SetAsideRows
) -> Iterator[Counts]:
    """Yield the counts so far, after each batch."""
    if split is not None and judged is not None:
        failures_first = judged.sort(ROW, pl.col(REASON).is_null(), maintain_order=True)
        judged = failures_first.unique(ROW, keep="first", maintain_order=True)
    if split is None or (binding := job.feeds[split.feed].binding) is None:
        if split is not None and judged is not None:
            unplaced = {
                "input": pl.lit(job.feeds[split.feed].stream),
                "raw": pl.lit(None, pl.String),
            }
            judged = judged.drop_nulls(REASON).with_columns(**unplaced)
        if judged is not None:
            set_aside.add_failed(judged)
        yield Counts()
        return
    account, first = Account(binding, set_aside), 0
    for arrival in split.read(job, origins=True).arrivals:
        count = arrival.rows.height
        account.open(arrival)
        account.settle(count, None if judged is None else _outcome(judged, first, count), "rows")
        first += count
        yield account.counts


def _outcome(judged: pl.DataFrame, first: int, count: int) -> Outcome:
    start, stop = integers(judged[ROW]).searchsorted([first, first + count]).tolist()
    own = judged.slice(start, stop - start)
    late, failed = own.filter(pl.col(REASON).is_null()), own.drop_nulls(REASON)
    failures = Failures(integers(failed[ROW]) - first, failed[REASON])
    return Outcome(late={"rows": integers(late[ROW]) - first}, rejected={"rows": failures})
