"""Why a command is not to be sent: a hold, the stop-all switch, a shelf, or a rate limit."""

from collections import deque
from collections.abc import Iterable, Iterator, Mapping, MutableMapping, Sequence

import polars as pl

from tidegate.catalog.devices import Device
from tidegate.project.actions.binding import ActionBinding, Rate
from tidegate.runtime.dispatch.records import either, repeated
from tidegate.storage.controls import EVERYTHING, Controls, Hold, Shelf

Allowed = MutableMapping[str, Sequence[int]]
"""For each target, the instants of the last commands that its rate limit let through."""


class Holds:
    """A hold covers whatever may be the same thing under another name.

    That is the devices that extend its own, those that its own extends, and a command to a whole
    device. A command that names a parent does not say which kind of child its instance is.
    """

    def __init__(self, controls: Controls, devices: Mapping[str, Device]) -> None:
        self._controls = controls
        parents = {name.lower(): (each.parent or "").lower() for name, each in devices.items()}
        self._lineages = {name: set(_lineage(name, parents)) for name in parents}

    def in_force(self, now: int) -> list[Hold]:
        return self._controls.holds(now)

    def guarded(self, commands: pl.DataFrame, now: int) -> pl.DataFrame | None:
        """Give new commands their reasons, or return None if no order touches any."""
        before = commands["reason"].count()
        if holds := self.in_force(now):
            commands = with_reasons(commands, self.reasons(commands, holds))
        if shelves := self._controls.shelves(now):
            commands = with_reasons(commands, _shelved(commands, shelves))
        return commands if (holds or shelves) and commands["reason"].count() > before else None

    def reasons(self, commands: pl.DataFrame, holds: Sequence[Hold]) -> pl.Series:
        """Return each command's reason for being held. There is at least one hold."""
        if holds[0].target == EVERYTHING:
            return repeated(_reason(holds[0]), commands.height)
        covered: dict[str, str] = {}
        touched: dict[str, str] = {}
        for hold in holds:
            device, slash, instance = hold.target.lower().partition("/")
            below = [name for name, lineage in self._lineages.items() if device in lineage]
            above = self._lineages.get(device, ())
            names = [device, *below, *above]
            covered |= {name + slash + instance: _reason(hold) for name in names}
            touched |= dict.fromkeys(names, _reason(hold))
        target, whole = (pl.col(name).str.to_lowercase() for name in ("target", "device"))
        return commands.select(
            pl.coalesce(
                target.replace_strict(covered, default=None),
                whole.replace_strict(covered, default=None),
                pl.when(pl.col("instance").is_null()).then(
                    whole.replace_strict(touched, default=None)
                ),
            )
        ).to_series()


class RateLimit:
    """One limit of one device. The methods that have the same limit share it."""

    def __init__(self, device: str, rate: Rate, methods: Sequence[str]) -> None:
        self.name = f"rate {device} {rate.count}/{rate.period}"
        self.period = rate.period
        self._device, self._rate, self._methods = device, rate, methods

    def candidates(self, commands: pl.DataFrame) -> pl.Series:
        """Return the numbers of the commands that it judges."""
        is_mine = (commands["device"] == self._device) & commands["action"].is_in(self._methods)
        return (is_mine & commands["reason"].is_null()).arg_true()

    def applied(
        self, commands: pl.DataFrame, instants: pl.Series, allowed: Allowed
    ) -> pl.DataFrame:
        """Give a reason to each command over the limit. `on clear` counts, but always passes."""
        count, period = self._rate.count, self._rate.period
        numbers, over = self.candidates(commands), []
        columns = (commands["target"], instants, commands["kind"] == "clear")
        recent: dict[str, deque[int]] = {}
        for number, target, instant, clears in zip(
            numbers.to_list(), *(column[numbers].to_list() for column in columns), strict=True
        ):
            if (last := recent.get(target)) is None:
                last = recent[target] = deque(allowed.get(target, ()), count)
            # The clock may have been put back since.
            if len(last) == count and abs(instant - last[0]) < period and not clears:
                over.append(number)
            else:
                last.append(instant)
        allowed.update(recent)
        if not over:
            return commands
        reason = f"over the rate limit of {self._rate.text}"
        return with_reasons(commands, repeated(None, commands.height).scatter(over, reason))


def rate_limits(bindings: Iterable[ActionBinding]) -> list[RateLimit]:
    methods: dict[tuple[str, Rate], list[str]] = {}
    for binding in bindings:
        if binding.rate:
            methods.setdefault((binding.device.name, binding.rate), []).append(binding.method.name)
    return [RateLimit(device, rate, names) for (device, rate), names in methods.items()]


def with_reasons(commands: pl.DataFrame, reasons: pl.Series) -> pl.DataFrame:
    """A command keeps the first reason that it was given."""
    return commands.with_columns(either(commands["reason"], reasons).alias("reason"))


def _shelved(commands: pl.DataFrame, shelves: Sequence[Shelf]) -> pl.Series:
    """Return the reasons of those of shelved alarms. `on clear` passes, to strand no device."""
    reasons = {
        f"{each.alarm}/{each.key}": ": ".join(filter(None, ["it is shelved", each.reason]))
        for each in shelves
    }
    subject = pl.col("rule") + "/" + pl.col("key").fill_null("")
    found = subject.replace_strict(reasons, default=None)
    return commands.select(pl.when(pl.col("kind") != "clear").then(found)).to_series()


def _reason(hold: Hold) -> str:
    what = "all actions are stopped" if hold.target == EVERYTHING else f"{hold.target} is on hold"
    return f"{what}: {hold.reason}" if hold.reason else what


def _lineage(device: str, parents: Mapping[str, str]) -> Iterator[str]:
    while device:
        yield device
        device = parents[device]
