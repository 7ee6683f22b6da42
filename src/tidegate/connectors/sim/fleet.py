"""The simulated devices behind one input: when they report, and what goes wrong."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from tidegate.columnar.arrays import Ints, Mask, distinct, owners, ranges
from tidegate.connectors.sim.blueprint import Blueprint
from tidegate.connectors.sim.chance import Chance, Floats
from tidegate.connectors.sim.settings import SimInput
from tidegate.connectors.sim.signals import Reports, Signals
from tidegate.formats.durations import parse_duration
from tidegate.plan import types
from tidegate.plan.windows import DAY, HOUR, MILLISECOND, SECOND

_WRONG_CLOCKS = np.array([30 * SECOND, -600 * SECOND, 2 * HOUR, -365 * DAY])
_REPORTS_IN_AN_OUTAGE = 60
_REPORTS_TO_SETTLE = 5
_MOST_REPORTS_AHEAD = 2000


@dataclass
class _Shift:
    """An offset to a number, on its way from `before` to `target` since `since`."""

    before: Floats
    target: Floats
    since: Ints


@dataclass
class _Script:
    """The messages after one instant and up to another, which stand unless a command comes."""

    after: int
    until: int
    sent: Ints
    payloads: list[bytes]


class Fleet:
    def __init__(
        self,
        blueprint: Blueprint,
        settings: SimInput,
        instances: pl.DataFrame,
        *,
        start: int,
        zone: str,
        chance: Chance,
    ) -> None:
        self.blueprint, self.instances = blueprint, instances
        self._faults, self._start, self._chance = settings.faults, start, chance
        self._signals = Signals(blueprint.stream, settings.signals, zone, chance)
        everyone = np.arange(instances.height)
        self._groups = _groups(instances, blueprint.identity)
        steps = max(blueprint.every // MILLISECOND, 1)
        self._phases = chance.of("phase").below(steps, everyone) * MILLISECOND
        self._failing = chance.of("silence").chosen(self._faults.silence, len(everyone))
        wrong = chance.of("clock").chosen(self._faults.clock, len(everyone))
        self._clock_errors = wrong * _WRONG_CLOCKS[(np.cumsum(wrong) - 1) % len(_WRONG_CLOCKS)]
        self._prompted: list[Ints] = []
        self._fixed: dict[str, dict[int, object]] = {}
        self._shifts: dict[str, _Shift] = {}
        self._script: _Script | None = None

    def messages(self, after: int, until: int) -> list[bytes]:
        """Return what is sent after one instant, up to and including another."""
        script = self._script
        if script is None or after < script.after or until > script.until:
            # A few messages take as long to make as a thousand, so while no command comes they
            # are made ever further ahead.
            most = _MOST_REPORTS_AHEAD * self.blueprint.every // max(self.instances.height, 1)
            ahead = min(4 * (script.until - script.after), most) if script else 0
            end = max(until, after + ahead)
            script = self._script = _Script(after, end, *self._made(after, end))
        first, last = script.sent.searchsorted([after, until], "right")
        return script.payloads[first:last]

    def fix(self, name: str, who: Ints, value: object) -> None:
        """Have some instances report this value from now on, and say so at once."""
        self._fixed.setdefault(name, {}).update(dict.fromkeys(who.tolist(), value))
        self._prompted.append(who)
        self._script = None

    def shift(self, name: str, who: Ints, by: float, now: int) -> None:
        """Have a number of some instances drift until it is this far from its own course."""
        size = self.instances.height
        shift = self._shifts.setdefault(
            name, _Shift(np.zeros(size), np.zeros(size), np.zeros(size, np.int64))
        )
        shift.before[who] = self._offsets(shift, who, np.full(len(who), now))
        shift.target[who], shift.since[who] = by, now
        self._script = None

    def _made(self, after: int, until: int) -> tuple[Ints, list[bytes]]:
        who, times = self._due(after, until)
        if self._faults.silence:
            heard = ~self._are_out(who, times)
            who, times = who[heard], times[heard]
        if not len(who):
            return times, []
        sent = times
        if self._faults.late:
            delay = (
                60 * SECOND + self._chance.of("delay").below(10, who, sent) * self.blueprint.every
            )
            times = sent - delay * (self._chance.of("late").uniform(who, sent) < self._faults.late)
        rows = self._rows(Reports(who, self._groups[who], times))
        payloads = rows.write_ndjson().encode().split(b"\n")[:-1]
        broken = self._chance.of("garbage").uniform(who, sent) < self._faults.garbage
        for index in np.flatnonzero(broken).tolist():
            whole = payloads[index]
            forms = (whole[: len(whole) // 2], b"\xff\xfe\x00" + whole[:8], b'{"boot":1}')
            payloads[index] = forms[int(sent[index]) // MILLISECOND % len(forms)]
        return sent, payloads

    def _due(self, after: int, until: int) -> tuple[Ints, Ints]:
        every = self.blueprint.every
        first = (after - self._phases) // every + 1
        counts = (until - self._phases) // every + 1 - first
        who = owners(counts)
        turns = ranges(first, counts)
        times = turns * every + self._phases[who]
        if self._prompted:
            prompted, self._prompted = distinct(np.concatenate(self._prompted)), []
            who = np.concatenate([prompted, who])
            times = np.concatenate([np.full(len(prompted), after + 1), times])
        order = np.argsort(times, kind="stable")
        return who[order], times[order]

    def _are_out(self, who: Ints, times: Ints) -> Mask:
        """A failing instance works for a while, and is then out for one third of the time."""
        stated, every = self._faults.outage, self.blueprint.every
        outage = parse_duration(stated) if stated else _REPORTS_IN_AN_OUTAGE * every
        first = self._start + every + self._chance.of("outage").below(outage // 2, who)
        return np.asarray(
            self._failing[who] & (times > first) & ((times - first) % (3 * outage) < outage)
        )

    def _rows(self, reports: Reports) -> pl.DataFrame:
        who = pl.Series(reports.who.astype(np.uint32))
        columns = {name: labels[who] for name, labels in self.instances.to_dict().items()}
        if time := self.blueprint.time:
            columns = {time: pl.Series(reports.times + self._clock_errors[reports.who]), **columns}
        for name, type_ in self.blueprint.values.items():
            values = self._signals.column(name, type_, reports)
            if shift := self._shifts.get(name):
                offsets = pl.Series(self._offsets(shift, reports.who, reports.times))
                values = (values + offsets).round(2 if type_ == types.DOUBLE else 0)
            columns[name] = _overruled(values, reports.who, self._fixed.get(name))
        return pl.DataFrame(columns)

    def _offsets(self, shift: _Shift, who: Ints, times: Ints) -> Floats:
        elapsed = np.maximum(times - shift.since[who], 0)
        left = np.exp(-elapsed / (_REPORTS_TO_SETTLE * self.blueprint.every))
        return np.asarray(shift.target[who] + (shift.before[who] - shift.target[who]) * left)


def _groups(instances: pl.DataFrame, identity: str | None) -> Ints:
    """Instances that agree on their first attribute are one group."""
    attributes = [name for name in instances.columns if name != identity]
    if not attributes or instances[attributes[0]].dtype.is_nested():
        return np.arange(instances.height)
    ranks = instances[attributes[0]].cast(pl.String).rank("dense").fill_null(0)
    return ranks.cast(pl.Int64).to_numpy()


def _overruled(values: pl.Series, who: Ints, fixed: dict[int, object] | None) -> pl.Series:
    if not fixed:
        return values
    own = pl.Series(list(map(fixed.get, who.tolist())), dtype=values.dtype, strict=False)
    return own.zip_with(own.is_not_null(), values)
