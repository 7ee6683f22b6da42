"""The values that simulated devices report."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from datetime import UTC, datetime

import numpy as np
import polars as pl

from tidegate.catalog.design_types import DesignType, Enumeration, ListOf, Structure
from tidegate.columnar.arrays import Ints, integers
from tidegate.connectors.sim.chance import Chance, Floats
from tidegate.connectors.sim.settings import Signal
from tidegate.connectors.sim.typical import typical
from tidegate.formats.durations import parse_duration
from tidegate.formats.series import VALUE, evaluate, lists_across
from tidegate.frozen import frozen
from tidegate.functions.times.instants import wall_clock
from tidegate.plan import types
from tidegate.plan.names import spelling
from tidegate.plan.polars_types import INSTANT, polars_type
from tidegate.plan.windows import DAY, HOUR, MINUTE, SECOND

_ELEMENTS = 3
_NAMES = 10_000
_FIRST_COUNT = int(datetime(2020, 1, 1, tzinfo=UTC).timestamp()) * SECOND


@frozen
class Reports:
    """Some instances, each at an instant. Those of one group, such as a room, move alike."""

    who: Ints
    groups: Ints
    times: Ints


@frozen
class Signals:
    stream: str
    given: Mapping[str, Signal]
    """By path, in any letter case."""
    zone: str
    chance: Chance

    def column(self, path: str, type_: DesignType, reports: Reports) -> pl.Series:
        signal = self.given.get(spelling(path, self.given) or path, Signal())
        chance = self.chance.of(path)
        values = self._values(path, type_, signal, reports, chance)
        if signal.chance == 1:
            return values
        present = chance.of("present").uniform(reports.who, reports.times) < signal.chance
        return values.zip_with(pl.Series(present), values.clear(len(values)))

    def _values(
        self, path: str, type_: DesignType, signal: Signal, reports: Reports, chance: Chance
    ) -> pl.Series:
        names = [path.rpartition(".")[2], self.stream]
        if fields := members_of(type_):
            columns = {name: self.column(f"{path}.{name}", of, reports) for name, of in fields}
            return pl.DataFrame(columns).to_struct()
        if isinstance(type_, ListOf | types.ArrayType):
            return self._lists(path, type_.element, reports)
        if isinstance(type_, Enumeration) and not signal.values:
            signal = signal.model_copy(update={"values": list(type_.values)})
        if signal.values or isinstance(type_, Enumeration | Structure):
            return _choice(typical("text", [], signal), reports, chance)
        if type_ == types.BOOLEAN:
            return self._truths(typical("truth", names, signal), reports, chance)
        if types.is_numeric(type_):
            numbers = self._numbers(typical("number", names, signal), reports, chance)
            rounded = pl.Series(numbers.round(0 if types.is_integer(type_) else 2))
            return rounded.cast(pl.Int64, strict=False) if types.is_integer(type_) else rounded
        return _other(path, type_, typical("text", names[:1], signal), reports, chance)

    def _lists(self, path: str, element: DesignType, reports: Reports) -> pl.Series:
        parts = [
            replace(self, chance=self.chance.of(str(place))).column(path, element, reports)
            for place in range(_ELEMENTS)
        ]
        return lists_across(parts)

    def _truths(self, signal: Signal, reports: Reports, chance: Chance) -> pl.Series:
        hold = parse_duration(signal.hold or "")
        since = _spell_start(reports, hold, chance)
        likely = self._level(signal, replace(reports, times=since), chance)
        return pl.Series(chance.uniform(reports.who, since) < likely)

    def _numbers(self, signal: Signal, reports: Reports, chance: Chance) -> Floats:
        low, high = signal.low or 0, signal.high or 0
        who, times = reports.who, reports.times
        if signal.counter:
            # The integral of a daily curve between `low` and `high` an hour, so it never falls.
            swing = (high - low) / 2 * np.sin(self._angle(signal, times, "UTC")) * 12 / np.pi
            hours = (times - _FIRST_COUNT) / HOUR
            above_low = (high - low) / 2 * hours + swing
            return np.asarray(low * hours + above_low * (0.5 + chance.uniform(who) / 2))
        wander = chance.drift(who, times, parse_duration(signal.hold or "")) * (high - low) * 0.15
        noise = (high - low) / 100 if signal.noise is None else signal.noise
        jitter = 2 * chance.of("noise").uniform(who, times) - 1
        level = self._level(signal, reports, chance) + wander + jitter * noise
        return np.maximum(level, 0) if low >= 0 else level

    def _level(self, signal: Signal, reports: Reports, chance: Chance) -> Floats:
        """A daily curve. Each group peaks a little earlier or later, and higher or lower."""
        low, high = signal.low or 0, signal.high or 0
        shift = (chance.of("shift").uniform(reports.groups) - 0.5) * 0.8
        height = 0.75 + 0.35 * chance.of("height").uniform(reports.groups)
        curve = (1 + np.cos(self._angle(signal, reports.times, self.zone) + shift)) / 2
        return np.asarray(low + (high - low) * np.minimum(curve * height, 1))

    def _angle(self, signal: Signal, times: Ints, zone: str) -> Floats:
        assert signal.peak is not None
        if zone != "UTC":
            times = integers(evaluate(pl.Series(times).cast(INSTANT), wall_clock(VALUE, zone)))
        peak = signal.peak.hour * HOUR + signal.peak.minute * MINUTE
        return np.asarray((times - peak) % DAY / DAY * 2 * np.pi)


def members_of(type_: DesignType) -> list[tuple[str, DesignType]]:
    if isinstance(type_, Structure):
        return [(member.name, member.type) for member in type_.members]
    if isinstance(type_, types.StructType):
        return [(field.name, field.type) for field in type_.fields]
    return []


def _spell_start(reports: Reports, hold: int, chance: Chance) -> Ints:
    """Return when each instance last drew its value. They do not all change at once."""
    phase = chance.of("phase").below(hold, reports.who)
    return np.asarray((reports.times - phase) // hold * hold + phase)


def _choice(signal: Signal, reports: Reports, chance: Chance) -> pl.Series:
    since = _spell_start(reports, parse_duration(signal.hold or ""), chance)
    values = pl.Series(signal.values, strict=False)
    return values.gather(chance.below(len(values), reports.who, since))


def _other(
    path: str, type_: types.DataType, signal: Signal, reports: Reports, chance: Chance
) -> pl.Series:
    if type_ in (types.TIMESTAMP, types.DATE, types.TIME) or signal.ahead:
        ahead = chance.below(
            parse_duration(signal.ahead or "0") // SECOND, reports.who, reports.times
        )
        instants = pl.Series(reports.times + ahead * SECOND).cast(INSTANT)
        return instants if type_ == types.STRING else instants.cast(polars_type(type_))
    if signal.values and type_ == types.STRING:
        return _choice(signal, reports, chance)
    numbers = pl.Series(chance.below(_NAMES, reports.who, reports.times)).cast(pl.String)
    if type_ == types.INTERVAL:
        return numbers + " s"
    text = f"{path.rpartition('.')[2]}-" + numbers
    return text.str.encode("base64") if type_ == types.BLOB else text
