"""What the city tells its panels, its manager and its drivers."""

from typing import final

from generated import (
    AbstractCityEntrancePanelController,
    AbstractCommunityRadarController,
    AbstractMessengerController,
    AbstractParkingEntrancePanelController,
    Availability,
    CityEntrancePanelSelection,
    MessengerSelection,
    ParkingCommunityRadarSelection,
    ParkingEntrancePanelSelection,
    ParkingOccupancy,
    Suggestion,
)

from tidegate.framework import override


@final
class ParkingEntrancePanelController(AbstractParkingEntrancePanelController):
    @override
    def on_parking_availability(
        self, parking_availability: list[Availability], panels: ParkingEntrancePanelSelection
    ) -> None:
        for lot in parking_availability:
            status = f"{lot.count} free" if lot.count else "FULL"
            panels.where(parking_lot=lot.parking_lot).update(status)


@final
class CityEntrancePanelController(AbstractCityEntrancePanelController):
    @override
    def on_parking_suggestion(
        self, parking_suggestion: list[Availability], panels: CityEntrancePanelSelection
    ) -> None:
        lines = [f"{lot.parking_lot} {lot.count}" for lot in parking_suggestion]
        panels.update(" | ".join(lines) or "All car parks are full")


@final
class MessengerController(AbstractMessengerController):
    @override
    def on_average_occupancy(
        self, average_occupancy: list[ParkingOccupancy], messengers: MessengerSelection
    ) -> None:
        shares = [f"{lot.parking_lot} {lot.occupancy:.0%}" for lot in average_occupancy]
        messengers.send_message(f"Occupancy over 24 hours: {', '.join(shares)}")


@final
class CommunityRadarController(AbstractCommunityRadarController):
    @override
    def on_personal_parking_suggestion(
        self, suggestions: list[Suggestion], radars: ParkingCommunityRadarSelection
    ) -> None:
        for each in suggestions:
            radars.where(parking_lot=each.full_lot).suggest_parking(each.car_id, each.parking_lot)
