"""A worker's delivery of one batch of a live result, through an outbox of that result's own."""

import pickle
from collections.abc import Iterator
from pathlib import Path

from tidegate.catalog import Catalog
from tidegate.columnar.frames import stacked
from tidegate.engines.stages.layout import Stage
from tidegate.frozen import frozen
from tidegate.functions import FunctionRegistry
from tidegate.project.program import Program
from tidegate.runtime.clock import WallClock
from tidegate.runtime.deploy.names import digest
from tidegate.runtime.dispatch import Dispatch
from tidegate.runtime.released import Released
from tidegate.runtime.stages.job import Job
from tidegate.runtime.stages.key_group import KeyGroup
from tidegate.runtime.stages.notes import Written, to_driver
from tidegate.runtime.stages.parcels import ORDER, Parcel
from tidegate.storage.folder import StateFolder

_PATIENCE = 30.0


@frozen
class LiveWriting:
    """An outbox passes over a `position` that it has already, so a batch may be run again."""

    folder: Path
    position: int

    def order(self, stage: Stage) -> Parcel:
        return Parcel(stage.number, 0, ORDER, 0, 0, pickle.dumps(self))

    def __call__(self, job: Job, stage: Stage, parcels: Iterator[Parcel]) -> Iterator[Parcel]:
        assert stage.output is not None
        name, clock = stage.output, WallClock()
        rows = stacked(KeyGroup(job, stage, 0).results(parcels))
        if rows is None:
            return
        no_program = Program(Catalog({}, {}, (), (), FunctionRegistry()), job.layout.zone, (), ())
        with (
            StateFolder.claim(self.folder / digest(name)) as folder,
            Dispatch(
                no_program,
                job.writers[name],
                clock=clock,
                secrets=job.secrets,
                folder=folder.path,
                identity=folder.identity,
            ) as dispatch,
        ):
            dispatch.take(Released(self.position, clock.now(), {name: rows}))
            dispatch.sync()
            dispatch.start()
            dispatch.drain(_PATIENCE)
            errors = (each.error or "it is slow" for each in dispatch.health() if each.waiting)
            yield to_driver(Written(name, rows.height, trouble=next(errors, None)))
