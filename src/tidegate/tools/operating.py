"""An operator's orders. They go to the state folder, whether or not a run has it."""

from collections.abc import Sequence
from typing import Self

from tidegate.diagnostics import did_you_mean, mistake
from tidegate.formats.durations import parse_duration
from tidegate.plan.names import spelling
from tidegate.runtime.clock import WallClock
from tidegate.storage.controls import EVERYTHING, Controls, Hold, Shelf
from tidegate.storage.folder import StateFolder
from tidegate.storage.outbox_notes import ALARM_NAMES, DEVICES, RAISED, noted

_KEYS_IN_A_HINT = 10


class Orders:
    def __init__(self, folder: StateFolder) -> None:
        self.folder = folder
        self.controls = Controls(self.folder.path)
        self.now = WallClock().now()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.controls.close()

    def acknowledge(self, typed: str, key: str | None) -> tuple[str, str]:
        """Return the alarm and its key, as the run spells them."""
        self.folder.require_journal("takes no acknowledgements from an operator")
        alarm, found = self._raised(typed, key)
        self.controls.acknowledge(self.now, alarm, found or None)
        return alarm, found

    def shelve(self, typed: str, key: str | None, length: str, reason: str | None) -> None:
        alarm, found = self._raised(typed, key)
        self.controls.shelve(Shelf(alarm, found, self.now, self._after(length), reason))

    def unshelve(self, typed: str, key: str | None) -> None:
        for shelf in self.controls.shelves(self.now):
            if spelling(typed, [shelf.alarm]) and shelf.key == (key or ""):
                self.controls.unshelve(shelf)
                return
        raise mistake("not-shelved", f"`{typed}` is not shelved" + (f" for `{key}`" if key else ""))

    def target(self, typed: str) -> str:
        device, _, instance = typed.partition("/")
        device = self._known(device, DEVICES, "device with actions")
        return f"{device}/{instance}" if instance else device

    def hold(self, target: str, reason: str | None, length: str | None) -> Hold:
        hold = Hold(target, self.now, None if length is None else self._after(length), reason)
        self.controls.hold(hold)
        return hold

    @property
    def holds(self) -> Sequence[Hold]:
        return self.controls.holds(self.now)

    @property
    def are_stopped(self) -> bool:
        return any(hold.target == EVERYTHING for hold in self.holds)

    def resume(self) -> None:
        self.controls.release(EVERYTHING)

    def release(self, typed: str) -> str:
        held = [hold.target for hold in self.holds if hold.target]
        if (target := spelling(typed, held)) is None:
            hint = did_you_mean(typed, held) or "`tidegate holds` lists the holds"
            raise mistake("not-held", f"`{typed}` is not on hold", hint=hint)
        self.controls.release(target)
        return target

    def _after(self, length: str) -> int:
        return self.now + parse_duration(length)

    def _raised(self, typed: str, key: str | None) -> tuple[str, str]:
        alarm = self._known(typed, ALARM_NAMES, "alarm")
        raised = noted(self.folder.path, RAISED + alarm)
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
        return alarm, found

    def _known(self, typed: str, kind: str, noun: str) -> str:
        names = noted(self.folder.path, kind)
        if (name := spelling(typed, names)) is None:
            hint = did_you_mean(typed, names) or f"it has {', '.join(names) or 'none'}"
            raise mistake("unknown-name", f"the program has no {noun} `{typed}`", hint=hint)
        return name
