"""The calls of a live run. Replies, time-outs and changes of order become rounds of its journal."""

import json
import logging
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

from tidegate.catalog.built_in import REPLIES
from tidegate.engines.embedded.exchange import Answer, Call, Reply, as_rows
from tidegate.project.settings.secrets import Secrets
from tidegate.runtime.live import marks
from tidegate.runtime.live.core import Core
from tidegate.runtime.services import MEASURES_FILE
from tidegate.runtime.services.attempts import Callers
from tidegate.runtime.services.measures import REORDERED, measures
from tidegate.runtime.services.switchboard import Switchboard
from tidegate.storage import disk
from tidegate.storage.entries import Content, Mark, Rows

log = logging.getLogger("tidegate")

MAX_WAITING_ROWS = 10_000
"""With so many rows waiting for replies, a run takes no more input."""
_SAVE_SECONDS = 2.0
_WAIT_SECONDS = 0.2
_QUIET_SECONDS = 300.0
_MOST_WARNINGS = 20


class LiveCalls:
    def __init__(
        self,
        core: Core,
        secrets: Secrets,
        *,
        wake: Callable[[], None] | None = None,
        folder: Path | None = None,
        stubs: Answer | None = None,
    ) -> None:
        """With no `wake` the clock is virtual, and only `stubs` take any of its time."""
        program, plan = core.wiring.program, core.wiring.plan
        self._board = Switchboard(Callers(program, plan), secrets, wake or (lambda: None))
        self._real, self._folder, self._stubs = wake is not None, folder, stubs
        self._placed: set[Call] = set()
        self._coming: dict[Call, tuple[int, Reply]] = {}
        self._saved, self._has_news = 0.0, False
        self._quiet_until: dict[str, float] = {}

    @property
    def next_due(self) -> int | None:
        """When the next reply comes on a virtual clock."""
        return min((instant for instant, _ in self._coming.values()), default=None)

    def has_room(self, core: Core) -> bool:
        return sum(step.waiting_rows for step in core.engine.invocations) < MAX_WAITING_ROWS

    def rounds(self, core: Core, now: int, *, wait: bool = False) -> Iterator[list[Content]]:
        """Make the core's new calls, and yield what has come. Commit each before the next."""
        if not core.engine.invocations:
            return
        self._place(core, now)
        while replies := self._take(now, wait):
            past = {call: replies.pop(call) for call in core.engine.exchange.past & replies.keys()}
            if past:
                yield [marks.past(), Rows(REPLIES, as_rows(past))]
            if replies:
                yield [Rows(REPLIES, as_rows(replies))]
            for step in core.engine.invocations:
                if order := step.order.better(core.engine.exchange):
                    log.info("calls at %s change their order", step.node.span)
                    yield [Mark(REORDERED, {"step": step.node.id, "order": order})]
            self._has_news = True
            self._place(core, now)
            if self._real:
                break
        if time.monotonic() - self._saved >= _SAVE_SECONDS:
            self.save(core)

    def drain(self, core: Core, now: int, seconds: float) -> Iterator[list[Content]]:
        """Calls that are unanswered after this are made again by the next run."""
        end = time.monotonic() + seconds
        yield from self.rounds(core, now)
        while self._real and self._placed and time.monotonic() < end:
            yield from self.rounds(core, now, wait=True)
        self.save(core)

    def save(self, core: Core) -> None:
        if self._folder and self._has_news:
            self._saved, self._has_news = time.monotonic(), False
            with suppress(disk.DiskError):  # Only `explain` reads it.
                text = json.dumps(measures(core.engine))
                disk.replace_file(self._folder / MEASURES_FILE, text.encode())

    def close(self) -> None:
        self._board.close()

    def _place(self, core: Core, now: int) -> None:
        unsent = core.engine.exchange.take_unsent()
        calls = {call: relation for call, relation in unsent.items() if call not in self._placed}
        self._placed.update(calls)
        if calls and self._real:
            self._board.place(calls)
        elif calls:
            for call, reply in (self._stubs or self._board.answer)(calls).items():
                self._coming[call] = now + (reply.latency if self._stubs else 0), reply

    def _take(self, now: int, wait: bool) -> dict[Call, Reply]:
        if self._real:
            replies = self._board.take(_WAIT_SECONDS * wait)
        else:
            due = [call for call, (instant, _) in self._coming.items() if instant <= now]
            replies = {call: self._coming.pop(call)[1] for call in due}
        self._placed -= replies.keys()
        for call, reply in replies.items() if self._real else ():
            self._note(str(call), reply.error)
        return replies

    def _note(self, name: str, error: str | None) -> None:
        """One that fails by turns must not fill the log."""
        now = time.monotonic()
        if error and now >= self._quiet_until.get(name, now):
            self._quiet_until = {k: end for k, end in self._quiet_until.items() if end > now}
            if len(self._quiet_until) < _MOST_WARNINGS:
                self._quiet_until[name] = now + _QUIET_SECONDS
                log.warning("%s: %s", name, error)
