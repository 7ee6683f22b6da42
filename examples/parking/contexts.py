"""What the city works out from its sensors. `parking.tide` says when each method is called."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from statistics import fmean
from typing import TYPE_CHECKING, final

from generated import (
    AbstractAverageOccupancy,
    AbstractParkingAvailability,
    AbstractParkingSuggestion,
    AbstractParkingUsagePattern,
    AbstractPersonalParkingSuggestion,
    Arrival,
    Availability,
    Census,
    Demand,
    Expectation,
    ParkingOccupancy,
    PresenceFromPresenceSensor,
    Suggestion,
    UsageLevel,
    UsagePattern,
)

from tidegate.framework import over_columns, override

if TYPE_CHECKING:  # So that `tidegate check` does not wait for it.
    import polars as pl

SUGGESTIONS = 3
SLOT_MINUTES = 10
NEWEST_DAY = 0.25
"""How much the latest day weighs in what is usual."""
LIKELY_TO_LAST = {UsageLevel.LOW: 1.0, UsageLevel.MODERATE: 0.7, UsageLevel.HIGH: 0.3}
"""The share of a car park's free spaces that a driver can hope to find on arriving."""


@final
class ParkingAvailability(AbstractParkingAvailability):
    """Every sensor counts every ten minutes, so this reduce works on whole columns."""

    @staticmethod
    @over_columns
    def reduce(pairs: pl.DataFrame) -> pl.DataFrame:
        free = ~pairs["value"]
        return pairs.with_columns(value=free).group_by("key").sum()

    @override
    def on_periodic_presence(self, presence_by_parking_lot: dict[str, int]) -> list[Availability]:
        return [Availability(lot, free) for lot, free in presence_by_parking_lot.items()]


@dataclass
class Usage:
    spaces: int
    taken_by_hour: dict[int, float] = field(default_factory=dict)

    def learn(self, hour: int, census: Census) -> None:
        usual = self.taken_by_hour.get(hour, census.taken)
        self.taken_by_hour[hour] = usual + NEWEST_DAY * (census.taken - usual)
        self.spaces = census.spaces

    def taken(self, hour: int) -> float:
        """An hour that has not been seen yet is taken to be like the last before it that has."""
        return self.taken_by_hour[min(self.taken_by_hour, key=lambda seen: (hour - seen) % 24)]

    def level(self, hour: int) -> UsageLevel:
        share = self.taken(hour) / self.spaces
        if share >= 0.8:
            return UsageLevel.HIGH
        return UsageLevel.MODERATE if share >= 0.5 else UsageLevel.LOW

    def free_by_hour(self) -> list[int]:
        return [max(0, round(self.spaces - self.taken(hour))) for hour in range(24)]


@final
class ParkingUsagePattern(AbstractParkingUsagePattern):
    """Learns how full each car park is at each hour. `usage` has a hint, so it is saved."""

    def __init__(self) -> None:
        self.usage: dict[str, Usage] = {}

    @staticmethod
    @override
    def reduce(lot: str, presences: list[bool]) -> Census:
        return Census(spaces=len(presences), taken=sum(presences))

    @override
    def on_periodic_presence(self, presence_by_parking_lot: dict[str, Census]) -> None:
        for lot, census in presence_by_parking_lot.items():
            self.usage.setdefault(lot, Usage(census.spaces)).learn(self.now.hour, census)

    @override
    def on_required(self) -> list[UsagePattern]:
        coming = (self.now + timedelta(hours=1)).hour
        return [
            UsagePattern(lot, usage.level(coming), usage.free_by_hour())
            for lot, usage in self.usage.items()
        ]


@final
class ParkingSuggestion(AbstractParkingSuggestion):
    """The car parks that have room now, and are likeliest to have it still."""

    @override
    def on_parking_availability(
        self,
        parking_availability: list[Availability],
        parking_usage_pattern: list[UsagePattern] | None,
    ) -> list[Availability]:
        levels = {each.parking_lot: each.level for each in parking_usage_pattern or []}

        def promise(lot: Availability) -> float:
            return lot.count * LIKELY_TO_LAST[levels.get(lot.parking_lot, UsageLevel.LOW)]

        with_room = [lot for lot in parking_availability if lot.count]
        return sorted(with_room, key=promise, reverse=True)[:SUGGESTIONS]


@final
class AverageOccupancy(AbstractAverageOccupancy):
    """The share of each car park's spaces that were taken, over a day."""

    @override
    def on_parking_availability(
        self,
        parking_availability: list[list[Availability]],
        presence: list[PresenceFromPresenceSensor],
    ) -> list[ParkingOccupancy]:
        spaces = Counter(sensor.parking_lot for sensor in presence)
        free: defaultdict[str, list[int]] = defaultdict(list)
        for counts in parking_availability:
            for lot in counts:
                free[lot.parking_lot].append(lot.count)
        return [
            ParkingOccupancy(lot, 1 - fmean(counts) / max(spaces[lot], *counts, 1))
            for lot, counts in sorted(free.items())
        ]


@final
class PersonalParkingSuggestion(AbstractPersonalParkingSuggestion):
    """Sends elsewhere the drivers who would find their car park full, and troubles no other."""

    @staticmethod
    @override
    def map(lot: str, trip: Expectation) -> Iterator[tuple[Arrival, Expectation]]:
        if trip.car_id and trip.est_arrival_time:  # A message may lack either.
            yield Arrival(lot, nearest_slot(trip.est_arrival_time)), trip

    @staticmethod
    @override
    def reduce(arrival: Arrival, trips: list[Expectation]) -> Demand:
        latest = {trip.car_id: trip.est_arrival_time for trip in trips}
        return Demand(cars=sorted(latest, key=latest.__getitem__))

    @override
    def on_car_approaching(
        self,
        car_approaching_by_key: dict[Arrival, Demand],
        parking_usage_pattern: list[UsagePattern] | None,
    ) -> list[Suggestion] | None:
        usual = {each.parking_lot: each.free_by_hour for each in parking_usage_pattern or []}
        promised: Counter[str] = Counter()
        turned_away: list[tuple[str, Arrival]] = []

        def room(lot: str, time: datetime) -> int:
            return usual[lot][time.hour] - promised[lot]

        seen: set[str] = set()
        for arrival in sorted(car_approaching_by_key, key=lambda each: each.slot):
            for car in car_approaching_by_key[arrival].cars:
                if car in seen or arrival.parking_lot not in usual:
                    continue
                seen.add(car)
                if room(arrival.parking_lot, arrival.slot) > 0:
                    promised[arrival.parking_lot] += 1
                else:
                    turned_away.append((car, arrival))

        suggestions = []
        for car, arrival in turned_away:
            spaces, other = max((room(lot, arrival.slot), lot) for lot in usual)
            if spaces > 0 and other != arrival.parking_lot:
                promised[other] += 1
                suggestions.append(Suggestion(car, arrival.parking_lot, other))
        return suggestions or None


def nearest_slot(time: datetime) -> datetime:
    time += timedelta(minutes=SLOT_MINUTES / 2)
    return time.replace(minute=time.minute - time.minute % SLOT_MINUTES, second=0, microsecond=0)
