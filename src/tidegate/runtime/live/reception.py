"""A live run's sources and its state folder. Learning an input's columns may need both first."""

import logging
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from typing import TypeVar

from tidegate.connectors.live import Resume, Site, Source
from tidegate.connectors.messages import Messages
from tidegate.connectors.registry import scheme_of
from tidegate.diagnostics import Mistakes, TidegateError, mistake, run_error
from tidegate.project.inputs.sources import InputSource
from tidegate.project.project import Project
from tidegate.runtime.clock import WallClock
from tidegate.runtime.live import marks
from tidegate.runtime.live.inlet import Inlet, Port
from tidegate.runtime.live.samples import first_of, save_samples, saved_samples
from tidegate.runtime.live.state import State
from tidegate.runtime.live.trial import PortOnTrial
from tidegate.storage.entries import Received

log = logging.getLogger("tidegate")

_SAMPLED_MESSAGES = 200
_SAMPLED_SECONDS = 0.5
"""For how long after an input's first message the next are awaited, to learn its columns."""
_TRIAL_SECONDS = 5.0
"""For how long an edit waits for its inputs' first word. The program stands still meanwhile."""

PortT = TypeVar("PortT", bound=Port)
Changed = dict[str, tuple[Source, InputSource] | None]


class Reception:
    def __init__(self, project: Project) -> None:
        self.inlet = Inlet()
        self.state: State | None = None
        self._project = project
        self._opened: dict[str, tuple[Source, InputSource]] = {}
        self.started: dict[str, Port] = {}
        self._samples: dict[str, list[Messages]] = {}

    def claim_state(self) -> None:
        if self.state is None and (path := self._project.options.state):
            options = self._project.options
            self.state = State(path, dry_run=options.dry_run, on_spark=options.engine == "spark")

    def open(self, feed: str, source: InputSource, simulation: object = None) -> None:
        """Check a binding's settings against its connector. Nothing is connected yet."""
        if feed not in self._opened:
            self._opened[feed] = self._checked(feed, source, simulation), source

    def changed(self, sources: Mapping[str, InputSource]) -> Changed:
        """Open those of an edited program's sources that differ. None stands for one that goes."""
        changed: Changed = dict.fromkeys(self._opened.keys() - sources.keys())
        for feed, source in sources.items():
            if feed not in self._opened or self._opened[feed][1].settings != source.settings:
                changed[feed] = self._checked(feed, source), source
        return changed

    def exchange(self, changed: Changed) -> None:
        """What the old sources had not had acknowledged comes again from the new."""
        for feed, opened in changed.items():
            if feed in self.started:
                self._opened.pop(feed)[0].close()
                self.started.pop(feed).close()
            if opened:
                self._opened[feed] = opened

    def try_out(self, changed: Changed) -> None:
        """Start an edit's sources. If one is refused, raise, and go back to those from before."""
        before = {feed: self._opened[feed][1] for feed in changed if feed in self._opened}
        self.exchange(changed)
        ports, deadline = self._start(PortOnTrial), time.monotonic() + _TRIAL_SECONDS
        try:
            for port in ports:
                port.require_admission(deadline - time.monotonic())
        except TidegateError:
            self.exchange(dict.fromkeys(changed))
            for feed, source in before.items():
                self.open(feed, source)
            self._start(PortOnTrial.passed)
            raise

    def start(self) -> None:
        self._start(Port)

    def _start(self, new_port: Callable[[Inlet, str, str], PortT]) -> list[PortT]:
        ports = []
        for feed, (opened, source) in self._opened.items():
            if feed not in self.started:
                self.started[feed] = port = new_port(self.inlet, source.name, feed)
                opened.start(port, self.state.journal.resume(feed) if self.state else Resume())
                ports.append(port)
        return ports

    def close_sources(self) -> None:
        with ExitStack() as closing:
            while self.started:
                closing.callback(self._opened.pop(self.started.popitem()[0])[0].close)

    def close(self) -> None:
        self.close_sources()
        if self.state:
            self.state.close()

    def first_messages(self, source: InputSource, patience: float | None) -> Sequence[Messages]:
        """Return those of the first run on this state folder, waiting for them if this is it.

        They stay in the inlet, unacknowledged, and are the first that the program is given.
        """
        name = source.name
        if name in self._opened or scheme_of(source.settings.url) == "sim":
            raise mistake(
                "undeclared-columns",
                f"the columns of `{name}` cannot be learnt from its messages",
                source.place("url"),
                "list them in CREATE STREAM",
            )
        self.claim_state()
        if self.state and (saved := saved_samples(self.state.folder.path).get(name)):
            return saved
        self.open(name, source)
        self.start()
        log.info("%s: waiting for a message, to learn its columns", name)
        self._samples[name] = self._listen(name, patience)
        return self._samples[name]

    def keep_samples(self) -> None:
        """Call it once they have proved to fit the program."""
        if self.state and self._samples:
            save_samples(self.state.folder.path, self._samples)

    def _checked(self, feed: str, source: InputSource, simulation: object = None) -> Source:
        mistakes = Mistakes()
        with mistakes.gathered(source.place("url")):
            connector = source.connector
            assert connector is not None
            assert connector.open_source is not None
            identity = self.state.folder.identity if self.state else ""
            site = Site(feed, source.base, source.zone, identity, simulation=simulation)
            is_dry = self._project.options.dry_run
            settings = source.settings.for_dry_run() if is_dry else source.settings
            opened = connector.open_source(settings, site)
        mistakes.raise_any()
        return opened

    def _listen(self, feed: str, patience: float | None) -> list[Messages]:
        started, first_heard, reported = time.monotonic(), None, 0
        while True:
            self.inlet.wait(0.05)
            if patience is not None and not first_heard and time.monotonic() - started > patience:
                message = f"no message came in {patience:.0f} s"
                hint = "check the address and the topic, or try again while a device is sending"
                raise run_error("empty-input", message, hint=hint)
            if self.inlet.failure:
                raise self.inlet.failure
            self._store_cursors()
            hauls = self.inlet.hauls
            connections = [each for haul in hauls for each in haul.connections[:]]
            for each in connections[reported:]:
                if each.error and not each.connected:
                    error = self._project.secrets.hidden(each.error)
                    log.warning("%s: not connected: %s", each.feed, error)
            reported = len(connections)
            contents = (each for haul in hauls for each in haul.contents[:])
            own = (c.messages for c in contents if isinstance(c, Received) and c.feed == feed)
            if heard := [messages for messages in own if len(messages) and not messages.stray]:
                first_heard = first_heard or time.monotonic()
                enough = sum(map(len, heard)) >= _SAMPLED_MESSAGES
                if enough or time.monotonic() - first_heard >= _SAMPLED_SECONDS:
                    return first_of(heard, _SAMPLED_MESSAGES)
            elif hauls[-1].is_full:
                message = (
                    f"`{feed}` gave no message to learn its columns from, and others are waiting"
                )
                raise run_error("empty-input", message, hint="list them in CREATE STREAM")

    def _store_cursors(self) -> None:
        """A source may wait for its session's name to be stored before it subscribes."""
        while (cursor := self.inlet.take_cursor()) is not None:
            received, stored = cursor
            if self.state:
                self.state.journal.append([received, marks.tick(0)], WallClock().now())
            if stored:
                stored()
