"""`ack`, `hold` and their like. They work on the state folder, whether or not a run has it."""

import json
import sys
from pathlib import Path
from typing import Self

from tidegate.cli.terminal import printable, say
from tidegate.plan.datetimes import to_datetime
from tidegate.storage.controls import EVERYTHING
from tidegate.storage.folder import DRY_RUN, StateFolder
from tidegate.tools.operating import Orders

__all__ = ["EVERYTHING", "Operator"]

_KEYS_IN_A_HINT = 10


class Operator:
    def __init__(self, state: Path) -> None:
        self._orders = orders = Orders(StateFolder.visit(state))
        self._folder = orders.folder
        self.target = orders.target

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._orders.__exit__()

    def acknowledge(self, typed: str, key: str | None) -> None:
        alarm, found = self._orders.acknowledge(typed, key)
        later = "" if self._folder.in_use() else " The run will learn of it when it starts."
        say(printable(f"Acknowledged {f'{alarm} {found}'.strip()}.{later}"))

    def hold(self, target: str, reason: str | None, length: str | None) -> None:
        until = self._orders.hold(target, reason, length).until
        what = f"{target} is on hold" if target else "All actions are stopped"
        undo = f"`tidegate release {target}`" if target else "`tidegate resume-all`"
        say(printable(f"{what} until {_spelt(until) or undo}."))
        if self._folder.path.name == DRY_RUN:
            say("That is for the dry run only: no real run has been made on this folder.")

    def release(self, typed: str) -> None:
        self._tell_what_is_left(f"{self._orders.release(typed)} is released.")

    def resume(self) -> None:
        was_stopped = self._orders.are_stopped
        self._orders.resume()
        self._tell_what_is_left("Actions go on." if was_stopped else "Actions were not stopped.")

    def list_holds(self) -> None:
        """Print sentences on a terminal, and JSON lines in a pipe."""
        holds = self._orders.holds
        if not holds:
            say("Nothing is on hold.")
        for hold in holds:
            since, until = _spelt(hold.since), _spelt(hold.until)
            if sys.stdout.isatty():
                line = f"{hold.target or 'Everything'}: since {since}"
                line += f", until {until}" if until else ""
                print(printable(f"{line} ({hold.reason})" if hold.reason else line))
            else:
                row = {"target": hold.target or "*", "since": since, "until": until}
                print(json.dumps(row | {"reason": hold.reason}))

    def _tell_what_is_left(self, done: str) -> None:
        left = [hold.target or "everything" for hold in self._orders.holds]
        rest = f" Still on hold: {', '.join(left[:_KEYS_IN_A_HINT])}." if left else ""
        say(printable(done + rest))


def _spelt(instant: int | None) -> str | None:
    if instant is None:
        return None
    return to_datetime(instant).strftime("%Y-%m-%dT%H:%M:%SZ")
