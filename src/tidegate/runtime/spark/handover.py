"""Brings each batch from Spark's thread to the run's, which alone may use the outbox."""

from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from queue import SimpleQueue
from threading import Event
from typing import Generic, TypeVar

_POLL_SECONDS = 0.1

T = TypeVar("T")


class Handover(Generic[T]):
    def __init__(self, stopping: Event, wake: Callable[[], None]) -> None:
        self._stopping, self._wake = stopping, wake
        self._waiting: SimpleQueue[tuple[T, Future[None]]] = SimpleQueue()

    def give(self, batch: T) -> None:
        """Return only when it has been taken, since Spark then commits it."""
        self._waiting.put((batch, taken := Future[None]()))
        self._wake()
        while not self._stopping.is_set():
            with suppress(TimeoutError):
                return taken.result(_POLL_SECONDS)
        raise InterruptedError("the next run delivers this batch")

    def take(self, commit: Callable[[T], None]) -> bool:
        """Commit the batch that waits, and return whether there was one."""
        if self._waiting.empty():
            return False
        batch, taken = self._waiting.get()
        commit(batch)
        taken.set_result(None)
        return True
