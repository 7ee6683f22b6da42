"""`ack`, `hold` and their like. They work on the state folder, whether or not a run has it."""

import json
import sys
from pathlib import Path
from typing import Self

from tidegate.cli.terminal import printable, say
from tidegate.diagnostics import did_you_mean, mistake
from tidegate.formats.durations import parse_duration
from tidegate.plan.datetimes import to_datetime
from tidegate.plan.names import spelling
from tidegate.runtime.clock import WallClock
from tidegate.storage.folder import DRY_RUN, StateFolder
from tidegate.storage.outbox_controls import EVERYTHING, Controls, Hold
from tidegate.storage.outbox_notes import ALARM_NAMES, DEVICES, RAISED, noted

__all__ = ["EVERYTHING", "Operator"]

_KEYS_IN_A_HINT = 10


class Operator:
    def __init__(self, state: Path) -> None:
        self._folder = StateFolder.visit(state)
        self._controls = Controls(self._folder.path)
        self._now = WallClock().now()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._controls.close()
        self._folder.close()

    def acknowledge(self, typed: str, key: str | None) -> None:
        alarm = self._known(typed, ALARM_NAMES, "alarm")
        raised = noted(self._folder.path, RAISED + alarm)
        found = (key or "") if (key or "") in raised else spelling(key or "", raised)
        if found is None:
            keys = ", ".join(list(raised)[:_KEYS_IN_A_HINT])
            hint = did_you_mean(key or "", raised) or f"it is raised for {keys}"
            if not keys:
                hint = f"it has no key: tidegate ack {alarm}" if raised else "nothing is waiting"
            message = f"`{alarm}` is not raised" + (f" for `{key}`" if key else "")
            if key is None and raised:
                message = f"`{alarm}` needs a key"
            raise mistake("not-raised", message, hint=hint)
        self._controls.acknowledge(self._now, alarm, found or None)
        later = "" if self._folder.in_use() else " The run will learn of it when it starts."
        say(printable(f"Acknowledged {f'{alarm} {found}'.strip()}.{later}"))

    def target(self, typed: str) -> str:
        device, _, instance = typed.partition("/")
        device = self._known(device, DEVICES, "device with actions")
        return f"{device}/{instance}" if instance else device

    def hold(self, target: str, reason: str | None, length: str | None) -> None:
        until = None if length is None else self._now + parse_duration(length)
        self._controls.hold(Hold(target, self._now, until, reason))
        what = f"{target} is on hold" if target else "All actions are stopped"
        undo = f"`tidegate release {target}`" if target else "`tidegate resume-all`"
        say(printable(f"{what} until {_spelt(until) or undo}."))
        if self._folder.path.name == DRY_RUN:
            say("That is for the dry run only: no real run has been made on this folder.")

    def release(self, typed: str) -> None:
        held = [hold.target for hold in self._controls.holds(self._now) if hold.target]
        if (target := spelling(typed, held)) is None:
            hint = did_you_mean(typed, held) or "`tidegate holds` lists the holds"
            raise mistake("not-held", f"`{typed}` is not on hold", hint=hint)
        self._controls.release(target)
        self._tell_what_is_left(f"{target} is released.")

    def resume(self) -> None:
        was_stopped = any(not hold.target for hold in self._controls.holds(self._now))
        self._controls.release(EVERYTHING)
        self._tell_what_is_left("Actions go on." if was_stopped else "Actions were not stopped.")

    def list_holds(self) -> None:
        """Print sentences on a terminal, and JSON lines in a pipe."""
        holds = self._controls.holds(self._now)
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
        left = [hold.target or "everything" for hold in self._controls.holds(self._now)]
        rest = f" Still on hold: {', '.join(left[:_KEYS_IN_A_HINT])}." if left else ""
        say(printable(done + rest))

    def _known(self, typed: str, kind: str, noun: str) -> str:
        names = noted(self._folder.path, kind)
        if (name := spelling(typed, names)) is None:
            hint = did_you_mean(typed, names) or f"it has {', '.join(names) or 'none'}"
            raise mistake("unknown-name", f"the program has no {noun} `{typed}`", hint=hint)
        return name


def _spelt(instant: int | None) -> str | None:
    if instant is None:
        return None
    return to_datetime(instant).strftime("%Y-%m-%dT%H:%M:%SZ")
