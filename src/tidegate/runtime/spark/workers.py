"""What runs in Spark's Python workers: the job's tasks, between Arrow batches."""

import base64
import gc
import pickle
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import pyarrow as pa
from pyspark import Broadcast

from tidegate.diagnostics import TidegateError, UserCodeError
from tidegate.engines.spark.shipping import shipped
from tidegate.framework.failures import WorkerError, users_traceback
from tidegate.frozen import frozen
from tidegate.runtime.records.intake import Widened
from tidegate.runtime.stages.file_splits import RecutError
from tidegate.runtime.stages.job import Job
from tidegate.runtime.stages.parcels import Parcel
from tidegate.runtime.stages.tasks import work

PARCELS = "`to` INT, `group` INT, port INT, sender BIGINT, number BIGINT, body BINARY"
_TYPES = (pa.int32(), pa.int32(), pa.int32(), pa.int64(), pa.int64(), pa.binary())
PARCEL_SCHEMA = pa.schema(zip(Parcel._fields, _TYPES, strict=True))
_BATCH_BYTES = 4 << 20

_unpacked: dict[str, Job] = {}


@frozen
class Shipment:
    """A job, as the functions that Spark sends to its workers hold it."""

    token: str
    """No data can know it, and so none can pass for an error of a task's."""
    data: Broadcast[bytes]

    @contextmanager
    def job(self) -> Iterator[Job]:
        """Spark brings the driver only the text of an error, so those that it knows are in that."""
        if self.token not in _unpacked:
            is_first = not _unpacked
            _unpacked.clear()
            _unpacked[self.token] = pickle.loads(self.data.value)
            if is_first:
                gc.freeze()  # Spark collects after every task, which would go through all imports.
        try:
            with (job := _unpacked[self.token]).secrets.discreet():
                yield job
        except (TidegateError, Widened, RecutError) as error:
            cause = error.__cause__ if isinstance(error, UserCodeError) else None
            text = base64.b64encode(shipped((error, cause and users_traceback(cause)))).decode()
            raise RuntimeError(f"{self.token} {text};") from None

    def error_in(self, text: str) -> BaseException | None:
        if not (found := re.search(rf"{self.token} ([\w+/=]+);", text)):
            return None
        raised: tuple[Exception, str | None] = pickle.loads(base64.b64decode(found[1]))
        error, traceback = raised
        error.__cause__ = WorkerError(traceback) if traceback else None
        return error

    def task(self, run: Callable[[Job, Iterator[Any]], Iterable[Parcel]]) -> Callable[..., Any]:
        """Return a function for `mapInArrow` that gives parcels."""

        def task(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
            with self.job() as job:
                yield from as_batches(run(job, batches))

        return task


def on_parcels(job: Job, batches: Iterator[pa.RecordBatch]) -> Iterator[Parcel]:
    return work(job, parcels_in(batches))


def parcels_in(batches: Iterable[pa.RecordBatch]) -> Iterator[Parcel]:
    for batch in batches:
        yield from map(Parcel, *(column.to_pylist() for column in batch.columns))


def as_batches(parcels: Iterable[Parcel]) -> Iterator[pa.RecordBatch]:
    held: list[Parcel] = []
    size = 0
    for parcel in parcels:
        held.append(parcel)
        if (size := size + len(parcel.body)) >= _BATCH_BYTES:
            yield _batch(held)
            held, size = [], 0
    if held:
        yield _batch(held)


def _batch(parcels: list[Parcel]) -> pa.RecordBatch:
    return pa.record_batch(list(map(list, zip(*parcels, strict=True))), schema=PARCEL_SCHEMA)
