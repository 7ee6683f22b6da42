"""What sources share: a thread that connects again, and the end of a backlog."""

import hashlib
import json
import threading
import time
from abc import ABC, abstractmethod
from typing import Any

from tidegate.connectors.failures import DeniedError, describe
from tidegate.connectors.live import Inlet, Resume, Site
from tidegate.diagnostics import run_error

_FIRST_PAUSE, _LONGEST_PAUSE = 0.05, 3.0
_CLOSING_TIME = 5.0
_GLANCE = 0.1


def lasting_name(site: Site) -> str:
    """Return what tells this input of this state folder from all others, in every run."""
    return hashlib.sha256(f"{site.identity}/{site.name.casefold()}".encode()).hexdigest()[:15]


def saved_in(cursor: str | None) -> dict[str, Any]:
    """Return the object in a cursor. After an edit of the URL it may be another connector's."""
    try:
        saved = json.loads(cursor or "")
    except ValueError:
        return {}
    return saved if isinstance(saved, dict) else {}


class ReconnectingSource(ABC):
    _inlet: Inlet

    def __init__(self, site: Site, place: str) -> None:
        self._site, self._place = site, place
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._run, name=f"input {site.name}", daemon=True)

    def start(self, inlet: Inlet, resume: Resume) -> None:
        self._inlet = inlet
        self._restore(resume)
        self._thread.start()

    def close(self) -> None:
        self._closing.set()
        self._wake()
        if self._thread.is_alive():
            self._thread.join(_CLOSING_TIME)

    def _restore(self, resume: Resume) -> None:  # noqa: B027
        """Take up what the journal knows, where the other side keeps anything for us."""

    @abstractmethod
    def _receive(self) -> None:
        """Connect, and receive until `_closing` is set. Raise OSError to be called again."""

    def _wake(self) -> None:  # noqa: B027
        """Cut short a long wait in `_receive`. Any thread calls it."""

    def _wait_for_room(self) -> bool:
        """Return False if it is being closed."""
        while not self._closing.is_set():
            if self._inlet.has_room(_GLANCE):
                return True
        return False

    def _run(self) -> None:
        pause = _FIRST_PAUSE
        while not self._closing.is_set():
            began = time.monotonic()
            try:
                self._receive()
            except DeniedError as denial:
                message = f"input `{self._site.name}`: {denial}"
                if self._inlet.denied(run_error("denied", message, hint=denial.hint)):
                    return
                self._inlet.disconnected(str(denial))
            except OSError as error:
                self._inlet.disconnected(describe(error, self._place))
            except BaseException as error:
                # A codec in Rust panics with something that is no Exception.
                self._inlet.failed(error if isinstance(error, Exception) else RuntimeError(error))
                return
            lasted = time.monotonic() - began > _LONGEST_PAUSE
            pause = _FIRST_PAUSE if lasted else min(2 * pause, _LONGEST_PAUSE)
            self._closing.wait(pause)


class CatchUp:
    """Holds time still while a broker that marks no end of its backlog sends what it kept.

    The backlog is over at the first lull. Where there is none, traffic is moving time anyway.
    """

    LULL = 0.1
    _LONGEST = 10.0

    def __init__(self, inlet: Inlet) -> None:
        self._inlet = inlet
        self._began = self._last_busy = time.monotonic()
        self.is_over = False
        inlet.backlog("", True)

    def note(self, busy: bool) -> None:
        """It is `busy` while messages arrive, or the broker waits for us."""
        if self.is_over:
            return
        now = time.monotonic()
        if busy:
            self._last_busy = now
        if now - self._last_busy >= self.LULL or now - self._began >= self._LONGEST:
            self.is_over = True
            self._inlet.backlog("", False)
