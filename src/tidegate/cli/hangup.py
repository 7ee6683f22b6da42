"""SIGHUP, which has a live run read its project again."""

from __future__ import annotations

import signal
from collections.abc import Callable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tidegate.project.project import Project
    from tidegate.runtime.live.run import LiveRun


class DeployAtHangup:
    """Call it at each turn. A run on files has none, and so still ends with its terminal."""

    def __init__(self, load: Callable[[], Project]) -> None:
        self._load, self._listens = load, False

    def __call__(self, run: LiveRun) -> None:
        if not self._listens:
            self._listens = True
            signal.signal(signal.SIGHUP, lambda *_: run.deploy(self._load))
