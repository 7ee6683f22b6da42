"""Reads and decodes ahead of the consumer, on other threads and within a bound."""

from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import field
from itertools import chain
from queue import SimpleQueue
from threading import Lock, Semaphore, Thread

import polars as pl

from tidegate.formats.chunks import Chunk
from tidegate.formats.decoder import Decoder, UndecidedDates
from tidegate.formats.records import Batch
from tidegate.frozen import frozen

_MOST_WORKERS = 3
_READ_AHEAD = 4
"""Enough blocks to keep the workers busy while the engine takes a step."""
_FAILURES = (Exception, pl.exceptions.PanicException)

Batches = Generator[Batch]


@frozen
class _Job:
    batch: Batch
    decoder: Decoder
    chunk: Future[Chunk] = field(default_factory=Future)

    def run(self) -> None:
        try:
            self.chunk.set_result(self.decoder.decode(self.batch))
        except _FAILURES as error:
            self.chunk.set_exception(error)


class Pipeline:
    """Each thread decodes what it read itself. So does the consumer, in place of waiting.

    That makes one thread for each core. With more, one is often put aside while it holds the
    interpreter's lock, and the run takes a sixth longer.
    """

    def __init__(
        self, batches: Batches, again: Callable[[], Iterable[Batch]], *, may_block: bool
    ) -> None:
        """`again` reads the input once more, where that is possible, to settle its dates."""
        self._batches = batches
        self._again = again
        self._may_block = may_block
        self._jobs: SimpleQueue[_Job | BaseException | None] = SimpleQueue()
        self._undelivered: list[_Job | BaseException | None] = []
        self._room = Semaphore(_READ_AHEAD)
        self._reading = Lock()
        self._workers: list[Lock] = []
        self._closed = False

    def chunks(self, decoder: Decoder) -> Generator[Chunk]:
        """Called again with another decoder, it goes on from the first undelivered batch."""
        self._decoder = decoder
        while len(self._workers) < min(max(pl.thread_pool_size() - 1, 1), _MOST_WORKERS):
            self._workers.append(busy := Lock())
            Thread(target=self._work, args=[busy], name="tidegate-decode", daemon=True).start()
        while job := self._next_job():
            chunk = self._result(job)
            self._undelivered.clear()
            self._room.release()
            if chunk.rows.height:
                yield chunk

    def close(self) -> None:
        """Wait for the work under way, except for the read of a pipe, which may never end."""
        self._closed = True
        for busy in self._workers if self._may_block else [*self._workers, self._reading]:
            self._room.release()
            with busy:
                pass
        self._jobs, self._undelivered = SimpleQueue(), []

    def _work(self, busy: Lock) -> None:
        while self._room.acquire() and (job := self._read()):
            with busy:
                if not self._closed:
                    job.run()
        with self._reading:
            self._batches.close()

    def _read(self) -> _Job | None:
        with self._reading:
            try:
                batch = None if self._closed else next(self._batches, None)
            except _FAILURES as error:
                self._jobs.put(error)
                return None
            job = None if batch is None else _Job(batch, self._decoder)
            self._jobs.put(job)
            return job

    def _help_until(self, is_ready: Callable[[], bool]) -> None:
        while not (self._may_block or is_ready()) and self._room.acquire(blocking=False):
            if (job := self._read()) is None:
                self._room.release()
                return
            job.run()

    def _next_job(self) -> _Job | None:
        if not self._undelivered:
            self._help_until(lambda: not self._jobs.empty())
            self._undelivered.append(self._jobs.get())
        if isinstance(job := self._undelivered[0], BaseException):
            raise job
        return job

    def _result(self, job: _Job) -> Chunk:
        if job.decoder is self._decoder:
            self._help_until(job.chunk.done)
            with suppress(UndecidedDates):
                return job.chunk.result()
        return decode_deciding(self._decoder, job.batch, self._again)


def decode_deciding(decoder: Decoder, batch: Batch, again: Callable[[], Iterable[Batch]]) -> Chunk:
    """Decode a batch, first looking through the input for the order of any doubtful dates."""
    while True:
        try:
            return decoder.decode(batch)
        except UndecidedDates as dates:
            decoder.decide(dates, chain([batch], again()))
