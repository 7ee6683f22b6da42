"""Reads and decodes ahead of the consumer, on other threads and within a bound."""

import os
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, suppress
from dataclasses import dataclass
from itertools import chain
from queue import Empty, Queue
from threading import Thread

from tidegate.formats.chunks import Chunk
from tidegate.formats.decoder import Decoder, UndecidedDates
from tidegate.formats.records import Batch

_WORKERS = min(4, os.cpu_count() or 1)
_READ_AHEAD = 3
"""Enough blocks to keep the workers busy while the engine takes a step."""

Batches = Generator[Batch]


@dataclass(frozen=True)
class _Job:
    batch: Batch
    decoder: Decoder
    chunk: Future[Chunk]


class Pipeline:
    """`again` reads the input once more, where that is possible, to settle its dates."""

    def __init__(self, batches: Batches, again: Callable[[], Iterable[Batch]]) -> None:
        self._batches = batches
        self._again = again
        self._jobs: Queue[_Job | Exception | None] = Queue(_READ_AHEAD)
        self._undelivered: list[_Job | Exception | None] = []
        self._workers = ThreadPoolExecutor(_WORKERS, "tidegate-decode")
        self._feeder = Thread(target=self._feed, name="tidegate-read", daemon=True)
        self._closed = False

    def chunks(self, decoder: Decoder) -> Generator[Chunk]:
        """Called again with another decoder, it goes on from the first undelivered batch."""
        self._decoder = decoder
        if self._feeder.ident is None:
            self._feeder.start()
        while job := self._next_job():
            chunk = self._result(job)
            self._undelivered.clear()
            if chunk.rows.height:
                yield chunk

    def close(self) -> None:
        self._closed = True
        with suppress(Empty):
            while True:
                self._jobs.get_nowait()
        self._workers.shutdown(cancel_futures=True)

    def _feed(self) -> None:
        ending = None
        try:
            with closing(self._batches):
                for batch in self._batches:
                    decoder = self._decoder
                    if self._closed:
                        return
                    self._jobs.put(
                        _Job(batch, decoder, self._workers.submit(decoder.decode, batch))
                    )
        except Exception as error:
            ending = error
        self._jobs.put(ending)

    def _next_job(self) -> _Job | None:
        if not self._undelivered:
            self._undelivered.append(self._jobs.get())
        if isinstance(job := self._undelivered[0], Exception):
            raise job
        return job

    def _result(self, job: _Job) -> Chunk:
        if job.decoder is self._decoder:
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
