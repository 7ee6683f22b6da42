"""The parking job as a context whose map and reduce take one record at a time."""

from generated import AbstractParkingAvailability, Availability
from phases import count_spaces, free_space


class ParkingAvailability(AbstractParkingAvailability):
    map = staticmethod(free_space)
    reduce = staticmethod(count_spaces)

    def on_periodic_presence(self, presence_by_parking_lot: dict[str, int]) -> list[Availability]:
        return [Availability(lot, free) for lot, free in presence_by_parking_lot.items()]
