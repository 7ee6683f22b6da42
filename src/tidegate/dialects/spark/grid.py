"""The windows of a regular shape, as arithmetic on microseconds.

A window is known by its tick: the reading of the zone's clock from which it takes new rows.
"""

from tidegate.dialects.dialect import SPARK
from tidegate.dialects.spark.text import duration, micros, plus
from tidegate.plan.windows import DAY, HOUR, Cumulate, Monthly, Regular

_MOST_COPIES = 100
"""Spark's own function writes out a projection for each window of a row."""


class Grid:
    def __init__(self, shape: Regular, zone: str) -> None:
        if isinstance(shape, Monthly):
            raise SPARK.refusal("windows of calendar months")
        self._size, self._step, self._origin = shape.size, shape.step, shape.origin(zone)
        self._cumulates = isinstance(shape, Cumulate)
        self._zone = SPARK.text(SPARK.zone(zone))
        self._copies = shape.windows_per_row
        self.follows_clocks = shape.follows_clocks(zone)
        self.tumbles = shape.size == shape.step

    @property
    def is_sparks_own(self) -> bool:
        hops = not self._cumulates and self._step < self._size and self._copies <= _MOST_COPIES
        return not self.follows_clocks and (self.tumbles or hops)

    def own_window(self, time: str) -> str:
        lengths = [self._size, self._step, self._origin % self._step]
        needed = lengths if lengths[2] else lengths[: 1 if self.tumbles else 2]
        return f"window({', '.join([time, *(SPARK.text(duration(n)) for n in needed)])})"

    def reading(self, time: str) -> str:
        """Read the zone's clock, which stands still while an hour is repeated."""
        if not self.follows_clocks:
            return micros(time)
        local = f"from_utc_timestamp({time}, {self._zone})"
        if self._all_multiples_of(HOUR):
            return micros(local)
        repeated = f"to_utc_timestamp({local}, {self._zone}) < {time}"
        return f"if({repeated}, {_next(micros(local), HOUR)} - 1, {micros(local)})"

    def tick(self, reading: str) -> str:
        return self._floor(reading, self._step)

    def final_tick(self, reading: str) -> str:
        """Return that of the last window that a reading is in."""
        if self._cumulates:
            return plus(self._floor(reading, self._size), self._size - self._step)
        return self.tick(reading)

    def ticks(self, reading: str) -> str:
        """Return the array of a reading's windows, which is NULL in a gap between them."""
        first = self.tick(reading if self._cumulates else plus(reading, self._step - self._size))
        last = self.final_tick(reading)
        ticks = f"sequence({first}, {last}, {self._step}L)"
        return ticks if self._step <= self._size else f"if({first} <= {last}, {ticks}, NULL)"

    def start(self, tick: str) -> str:
        return self._instant(self._floor(tick, self._size) if self._cumulates else tick)

    def end(self, tick: str) -> str:
        return self._instant(plus(tick, self._step if self._cumulates else self._size))

    def differs_from_next(self, tick: str) -> str:
        """Where the clocks go forward, windows that end in the missing hour can coincide."""
        following = plus(tick, self._step)
        ends = f"{self.end(tick)} <> {self.end(following)}"
        return f"{ends}\n  OR {self.start(tick)} <> {self.start(following)}"

    def _floor(self, reading: str, length: int) -> str:
        return f"{reading} - pmod({plus(reading, -(self._origin % length))}, {length}L)"

    def _instant(self, reading: str) -> str:
        """Return the first instant at which the zone's clock has reached a reading."""
        if not self.follows_clocks:
            return f"timestamp_micros({reading})"
        if self._all_multiples_of(DAY):
            return self._localized(reading)
        # Spark would move a reading that the clocks skip by the length of the gap.
        tries = " ".join(
            f"WHEN {self._exists(each)} THEN {self._localized(each)}"
            for each in (reading, _next(reading, HOUR))
        )
        return f"CASE {tries} ELSE {self._localized(_next(reading, DAY))} END"

    def _localized(self, reading: str) -> str:
        return f"to_utc_timestamp(timestamp_micros({reading}), {self._zone})"

    def _exists(self, reading: str) -> str:
        again = f"from_utc_timestamp({self._localized(reading)}, {self._zone})"
        return f"{micros(again)} = {reading}"

    def _all_multiples_of(self, length: int) -> bool:
        return not any(each % length for each in (self._size, self._step, self._origin))


def _next(reading: str, length: int) -> str:
    return f"{reading} - pmod({reading}, {length}L) + {length}L"
