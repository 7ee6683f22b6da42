"""What a worker does with the parcels that it is given."""

import pickle
from collections import deque
from collections.abc import Iterable, Iterator
from itertools import chain, groupby
from operator import attrgetter

from tidegate.engines.stages.layout import Stage
from tidegate.runtime.bounded.delivery import Delivery, Timing
from tidegate.runtime.outputs import COUNTED_ALARMS
from tidegate.runtime.report import Tally
from tidegate.runtime.stages.job import Job
from tidegate.runtime.stages.key_group import KeyGroup
from tidegate.runtime.stages.notes import Written, to_driver
from tidegate.runtime.stages.parcels import ORDER, READ, SETTLE, Parcel
from tidegate.runtime.stages.reading import give, read
from tidegate.runtime.stages.settling import Settlement, settle
from tidegate.runtime.stages.splits import Constants, Split


def work(job: Job, parcels: Iterable[Parcel]) -> Iterator[Parcel]:
    for (to, group), own in groupby(parcels, attrgetter("to", "group")):
        yield from _task(job, to, group, own)


def _task(job: Job, to: int, group: int, parcels: Iterator[Parcel]) -> Iterator[Parcel]:
    if to == READ:
        order = pickle.loads(next(parcels).body)
        yield from give(job, order) if isinstance(order, Constants) else read(job, order)
    elif to == SETTLE:
        # The verdicts on a split that the driver settles come without an order.
        if (first := next(parcels)).port == ORDER:
            yield from settle(job, pickle.loads(first.body), parcels)
    elif (stage := job.layout.numbered[to]).output is None:
        yield from KeyGroup(job, stage, group).run(parcels)
    elif (first := next(parcels)).port == ORDER:
        yield from pickle.loads(first.body)(job, stage, parcels)
    else:
        yield from _write(job, stage, chain([first], parcels))


def reading_order(split: Split | Constants) -> Parcel:
    return Parcel(READ, split.number, ORDER, 0, 0, pickle.dumps(split))


def settling_order(order: Settlement) -> Parcel:
    return Parcel(SETTLE, order.group, ORDER, 0, 0, pickle.dumps(order))


def _write(job: Job, stage: Stage, parcels: Iterable[Parcel]) -> Iterator[Parcel]:
    assert stage.output is not None
    name, delivery, tally = stage.output, Delivery(), Tally()
    try:
        delivery.start(job.writers.get(name, ()), Timing.GATHERED, resume=False)
        for rows in KeyGroup(job, stage, 0).results(parcels):
            if name == COUNTED_ALARMS:
                tally.add_alarms(rows)
            delivery.write(name, rows)
        deque(delivery.commit(), 0)
    finally:
        delivery.abandon()
    yield to_driver(Written(name, delivery.rows.get(name, 0), tally.alarms))
