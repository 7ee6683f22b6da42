"""One program's time in a live run, which an edit ends and the next program's begins."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing

from tidegate.runtime.history.archivist import Archivist
from tidegate.runtime.live.assembly import Assembly
from tidegate.runtime.live.commit import Committer
from tidegate.runtime.live.files import Files
from tidegate.runtime.live.inlet import Connection, Haul
from tidegate.runtime.live.loop import Loop
from tidegate.runtime.live.reception import Reception
from tidegate.runtime.live.status import Health, InputHealth
from tidegate.runtime.released import Released
from tidegate.storage.disk import DiskError

log = logging.getLogger("tidegate")

_DRAIN_SECONDS = 5.0
_BRIEF_DRAIN_SECONDS = 0.2


class Tenure:
    def __init__(
        self,
        parts: Assembly,
        reception: Reception,
        wait_for_disk: Callable[[DiskError], None],
        watch: Callable[[Released], None] | None,
    ) -> None:
        self.parts, self._reception = parts, reception
        self.loop: Loop | None = None
        """It is there once the program has begun."""
        with ExitStack() as opened:
            opened.enter_context(closing(parts.project))
            self.calls = opened.enter_context(closing(parts.open_calls()))
            self.committer = Committer(
                parts.core,
                opened.enter_context(parts.open_dispatch()),
                reception.state,
                actuate=parts.project.options.actuate,
                wait_for_disk=wait_for_disk,
                watch=watch,
            )
            self.close = opened.pop_all().close
        self.files = Files(parts.core, parts.program.zone, parts.project.secrets, parts.clock)

    @property
    def health(self) -> Health:
        return self.loop.health if self.loop else Health()

    def begin(self, archivist: Archivist | None, inputs: Sequence[InputHealth]) -> Iterator[None]:
        """Run from the journal's end on. `inputs` are as the program before left them.

        It pauses after each round of files, and may be left there.
        """
        parts, committer, now = self.parts, self.committer, self.parts.clock.now
        if archivist:
            archivist.deploy(parts.project, parts.program)
        started = [each for each in inputs if each.name in self._reception.started]
        committer.deploy(now(), [each.name for each in started])
        committer.dispatch.start()
        for contents in self.files.rounds():
            committer.commit(contents, now())
            yield
            while not self.calls.has_room(committer.core):
                self._take_replies(_BRIEF_DRAIN_SECONDS)
                yield
        if committer.bequest and not committer.bequest.landmarks:
            committer.checkpoint(now())  # The first, so that an edit can tell what is unchanged.
        self.loop = Loop(
            committer,
            parts.clock,
            parts.project.secrets,
            real=parts.driver is None,
            calls=self.calls,
        )
        connections = (Connection(each.name, each.connected, each.error) for each in started)
        self.loop.status.note_connections(connections, now())
        self._reception.start()

    def pause(self) -> None:
        """Take what has arrived and save the state, so that another program could go on."""
        self._take_replies(_BRIEF_DRAIN_SECONDS)
        self.committer.dispatch.drain(_BRIEF_DRAIN_SECONDS)
        self._save(self._take_all())

    def finish(self) -> None:
        """Take what has arrived, acknowledge it, let outputs catch up, and save the state."""
        loop = self._take_all()
        self._reception.close_sources()
        self._take_replies(_DRAIN_SECONDS)
        self.committer.dispatch.drain(_DRAIN_SECONDS)
        loop.turn(Haul(), listening=False, final=True)
        self.committer.dispatch.drain(_BRIEF_DRAIN_SECONDS)
        self._save(loop)
        fate = "wait for the next run" if self._reception.state else "are lost, as no state is kept"
        for output in loop.health.outputs:
            if output.waiting:
                log.warning("%s: %d not delivered, which %s", output.name, output.waiting, fate)

    def _take_replies(self, seconds: float) -> None:
        now = self.parts.clock.now
        for contents in self.calls.drain(self.committer.core, now(), seconds):
            self.committer.commit(contents, now())

    def _take_all(self) -> Loop:
        assert self.loop is not None
        for _ in self._reception.inlet.hauls:
            self.loop.turn(self._reception.inlet.take(), final=True)
        return self.loop

    def _save(self, loop: Loop) -> None:
        loop.look_around(self.parts.clock.now())
        self.committer.checkpoint(self.parts.clock.now())
