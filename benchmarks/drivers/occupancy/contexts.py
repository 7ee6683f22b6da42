"""DiaSwarm's average occupancy: from every reading, and from the counts of each ten minutes."""

from collections import Counter

import polars as pl
from generated import (
    AbstractOccupancyFromCounts,
    AbstractOccupancyFromReadings,
    AbstractParkingAvailability,
    Availability,
    Census,
    Occupancy,
)

from tidegate.framework import over_columns


class ParkingAvailability(AbstractParkingAvailability):
    @staticmethod
    @over_columns
    def reduce(pairs: pl.DataFrame) -> pl.DataFrame:
        counts = pairs.group_by("key").agg(spaces=pl.len(), taken=pl.sum("value"))
        return counts.select("key", value=pl.struct(pl.col("spaces", "taken").cast(pl.Int64)))

    def on_periodic_presence(self, counts: dict[str, Census]) -> list[Availability]:
        return [Availability(lot, each.spaces, each.taken) for lot, each in counts.items()]


class OccupancyFromReadings(AbstractOccupancyFromReadings):
    @staticmethod
    @over_columns
    def map(pairs: pl.DataFrame) -> pl.DataFrame:
        return pairs.with_columns(pl.col("value").cast(pl.Int64))

    @staticmethod
    @over_columns
    def reduce(pairs: pl.DataFrame) -> pl.DataFrame:
        return pairs.group_by("key").mean()

    def on_periodic_presence(self, shares: dict[str, float]) -> list[Occupancy]:
        return [Occupancy(lot, share) for lot, share in shares.items()]


class OccupancyFromCounts(AbstractOccupancyFromCounts):
    def on_parking_availability(self, day: list[list[Availability]]) -> list[Occupancy]:
        spaces, taken = Counter[str](), Counter[str]()
        for counts in day:
            spaces.update({each.parking_lot: each.spaces for each in counts})
            taken.update({each.parking_lot: each.taken for each in counts})
        return [Occupancy(lot, taken[lot] / spaces[lot]) for lot in sorted(spaces)]
