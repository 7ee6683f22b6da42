"""An input that joins a running program. Its refusal refuses the edit, and never ends the run."""

from collections.abc import Callable, Collection
from concurrent.futures import Future, InvalidStateError, wait
from typing import Self

from tidegate.connectors.messages import Messages
from tidegate.runtime.live.inlet import Inlet, Port


class PortOnTrial(Port):
    """Its source's first word decides. A server that is away is no fault of the edit."""

    def __init__(self, inlet: Inlet, stream: str, feed: str) -> None:
        super().__init__(inlet, stream, feed)
        self._refusal = Future[Exception | None]()

    @classmethod
    def passed(cls, inlet: Inlet, stream: str, feed: str) -> Self:
        port = cls(inlet, stream, feed)
        port.require_admission(0)
        return port

    def require_admission(self, patience: float) -> None:
        """End the trial, and raise if it has failed."""
        wait([self._refusal], max(patience, 0))
        self._decide(None)
        if refusal := self._refusal.result():
            raise refusal

    def put(self, messages: Messages, stored: Callable[[], None] | None = None) -> None:
        super().put(messages, stored)
        if stored or len(messages):  # It is signed in, and may be waiting for the journal.
            self._decide(None)

    def connected(self, partitions: Collection[str] = ("",)) -> None:
        super().connected(partitions)
        self._decide(None)

    def disconnected(self, error: str) -> None:
        super().disconnected(error)
        self._decide(None)

    def denied(self, error: Exception) -> bool:
        return self._decide(error)

    def failed(self, error: Exception) -> None:
        if not self._decide(error):
            super().failed(error)

    def _decide(self, refusal: Exception | None) -> bool:
        """Return whether the trial was still open."""
        if self._refusal.done():
            return False
        try:
            self._refusal.set_result(refusal)
        except InvalidStateError:  # Another thread was quicker.
            return False
        return True
