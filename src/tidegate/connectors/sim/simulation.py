"""One run's simulated world: its clock, its devices, and the commands that reach them."""

import json
import time
from collections.abc import Mapping, Sequence
from datetime import datetime
from threading import Event, Lock, Thread
from typing import Any
from zoneinfo import ZoneInfo

import polars as pl

from tidegate.catalog import Catalog
from tidegate.connectors.live import Inlet, Resume
from tidegate.connectors.messages import Messages, Parcel
from tidegate.connectors.sim.blueprint import Blueprint
from tidegate.connectors.sim.chance import Chance
from tidegate.connectors.sim.effects import Command, Effects
from tidegate.connectors.sim.fleet import Fleet
from tidegate.connectors.sim.population import Pools, population, stated_pools
from tidegate.connectors.sim.settings import SimInput, SimOutput
from tidegate.diagnostics import mistake
from tidegate.formats.durations import parse_duration
from tidegate.plan.windows import HOUR, MILLISECOND, SECOND

FIRST_START = datetime(2024, 1, 1)
"""Where accelerated time starts unless it is told, so that it gives the same run every day."""
_FRAME = 0.1
"""The seconds of real time from one round of messages to the next."""
_ROUND_MESSAGES = 50_000


class Simulation:
    def __init__(
        self,
        catalog: Catalog,
        zone: str,
        inputs: Mapping[str, tuple[str, Any]],
        *,
        alone: bool,
        after: int | None = None,
        declared: Mapping[str, pl.DataFrame] | None = None,
    ) -> None:
        """`inputs` are streams and settings by feed; `declared`, the instances of each device.

        `alone` says that no other input is live, and `after` where an earlier run left off.
        """
        settings: list[SimInput] = [each for _, each in inputs.values()]
        speed = _agreed("speed", settings) or 1
        self._speed: float | None = None if speed == "max" else speed
        start, duration = _agreed("start", settings), _agreed("duration", settings)
        self.drives = alone and bool(inputs)
        """Whether the run takes its time from `now`, and calls `advance` in place of waiting."""
        self._is_real_time = speed == 1 and start is None
        if not (self.drives or self._is_real_time):
            message = "simulated time cannot run beside a real input"
            raise mistake("bad-setting", message, hint="remove `speed` and `start`, or the input")
        start = start or (datetime.now().astimezone() if self._is_real_time else FIRST_START)
        self.start = int(start.replace(tzinfo=start.tzinfo or ZoneInfo(zone)).timestamp() * SECOND)
        self._now = max(self.start, after or 0)
        self.end = self._now + parse_duration(duration) if duration else None
        self._fleets = self._made(catalog, zone, inputs, declared or {})
        self._inlets: dict[str, Inlet] = {}
        self._step = self._step_length(closed_loop=catalog.requests is not None)
        self._due = time.monotonic()
        self._lock = Lock()

    def now(self) -> int:
        return self._now

    def advance(self, stop: int | None = None) -> bool:
        """Move on by one round, no faster than the speed and not past `stop`. False ends it."""
        if self._now == self.end:
            return False
        step = self._step if stop is None else min(self._step, max(stop - self._now, MILLISECOND))
        if self._speed:
            # A run that has fallen behind goes on from here. It does not race to catch up.
            self._due = max(self._due + step / SECOND / self._speed, time.monotonic() - _FRAME)
            time.sleep(max(self._due - time.monotonic(), 0))
        until = time.time_ns() // 1000 if self._is_real_time else self._now + step
        with self._lock:
            after, self._now = self._now, max(self._now, min(until, self.end or until))
            for feed, inlet in self._inlets.items():
                if payloads := self._fleets[feed].messages(after, self._now):
                    inlet.put(Messages(payloads))
        return True

    def connect(self, feed: str, inlet: Inlet) -> bool:
        """Return whether it is the first."""
        inlet.connected()
        with self._lock:
            self._inlets[feed] = inlet
            return len(self._inlets) == 1

    def effects(self, device: str, settings: SimOutput) -> Effects:
        return Effects(device, settings.effects, list(self._fleets.values()))

    def obey(self, command: Command, effects: Effects) -> None:
        with self._lock:
            effects.apply(command, self._now)

    def _made(
        self,
        catalog: Catalog,
        zone: str,
        inputs: Mapping[str, tuple[str, SimInput]],
        declared: Mapping[str, pl.DataFrame],
    ) -> dict[str, Fleet]:
        chance = Chance(_agreed("seed", [settings for _, settings in inputs.values()]) or 0)
        pools: Pools = {}
        for stream, settings in inputs.values():
            pools = stated_pools(settings, declared.get(stream)) | pools
        fleets = {}
        for feed, (stream, settings) in inputs.items():
            blueprint = Blueprint.of(stream, settings, catalog)
            instances = population(blueprint, settings, declared.get(stream), pools)
            fleets[feed] = Fleet(
                blueprint, settings, instances, start=self.start, zone=zone, chance=chance.of(feed)
            )
        return fleets

    def _step_length(self, *, closed_loop: bool) -> int:
        """A command must be able to reach a device before its next report."""
        fleets = self._fleets.values()
        rate = sum(fleet.instances.height / fleet.blueprint.every for fleet in fleets)
        limits = [HOUR, _ROUND_MESSAGES / rate if rate else HOUR]
        limits += (fleet.blueprint.every for fleet in fleets if closed_loop)
        limits += [_FRAME * self._speed * SECOND] if self._speed else []
        return max(int(min(limits)), MILLISECOND)


class SimSource:
    """Beside real inputs, the first source moves the simulation on from a thread."""

    def __init__(self, feed: str, simulation: Simulation) -> None:
        self._feed, self._simulation = feed, simulation
        self._closed = Event()

    def start(self, inlet: Inlet, resume: Resume) -> None:
        if self._simulation.connect(self._feed, inlet) and not self._simulation.drives:
            Thread(target=self._run, args=[inlet], name="tidegate-sim", daemon=True).start()

    def close(self) -> None:
        self._closed.set()

    def _run(self, inlet: Inlet) -> None:
        while not self._closed.is_set():
            if inlet.has_room(_FRAME) and not self._simulation.advance():
                return


class SimSink:
    def __init__(self, settings: SimOutput, simulation: Simulation) -> None:
        self._settings, self._simulation = settings, simulation
        self._effects: dict[str, Effects] = {}

    def send(self, parcel: Parcel) -> None:
        if not parcel.is_command:
            return
        columns = parcel.rows.select("device", "action", "id", "attributes", "args")
        for device, method, instance, attributes, arguments in columns.iter_rows():
            if device not in self._effects:
                self._effects[device] = self._simulation.effects(device, self._settings)
            command = Command(
                device, method, instance, json.loads(attributes or "{}"), json.loads(arguments)
            )
            self._simulation.obey(command, self._effects[device])

    def close(self) -> None:
        """It holds nothing open."""


def _agreed(name: str, settings: Sequence[SimInput]) -> Any:
    """Return a setting that belongs to the whole simulation, whichever input gives it."""
    given = list(dict.fromkeys(v for each in settings if (v := getattr(each, name)) is not None))
    if len(given) > 1:
        message = f"the simulated inputs disagree on `{name}`: {given[0]} and {given[1]}"
        raise mistake("bad-setting", message, hint="give it for one of them only")
    return next(iter(given), None)
