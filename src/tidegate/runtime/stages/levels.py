"""What a slot of the cluster does at one level of a live job, and the state that it keeps."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import groupby
from operator import attrgetter

import polars as pl

from tidegate.runtime.stages.job import Job
from tidegate.runtime.stages.key_group import KeyGroup
from tidegate.runtime.stages.parcels import Parcel


class Slot:
    """It has one key group of each stage of its level. Parcels for later levels pass through."""

    def __init__(self, job: Job, level: int, snapshot: Mapping[str, pl.DataFrame]) -> None:
        self._job = job
        self._stages = {stage.number: stage for stage in job.layout.stages if stage.level == level}
        self.snapshot = dict(snapshot)
        self.has_changed = False

    def run(self, parcels: Iterable[Parcel]) -> Iterator[Parcel]:
        in_order = sorted(parcels, key=lambda parcel: parcel[:-1])
        for (to, number), own in groupby(in_order, attrgetter("to", "group")):
            yield from self._resumed(to, number, own)

    def _resumed(self, to: int, number: int, parcels: Iterable[Parcel]) -> Iterator[Parcel]:
        if to not in self._stages:
            yield from parcels
            return
        group, prefix = KeyGroup(self._job, self._stages[to], number), f"{to}/"
        saved = self.snapshot.items()
        if own := {
            name.removeprefix(prefix): rows for name, rows in saved if name.startswith(prefix)
        }:
            group.restore(own)
        yield from group.run(parcels)
        self.snapshot |= {prefix + name: rows for name, rows in group.snapshot().items()}
        self.has_changed = True
