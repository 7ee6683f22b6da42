# Written by `tidegate generate`. Edit the design, and not this file.
# Design: 341ed3938a29a7f5f40a5efd
"""The types of the design, and a class to extend for each component."""

from __future__ import annotations

import datetime as dt
from abc import abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum
from typing import Self

from tidegate import framework


class UsageLevel(StrEnum):
    """An enumeration. Its values are spelt as in the design."""

    LOW = "LOW"
    MODERATE = "MODERATE"
    HIGH = "HIGH"


@dataclass(frozen=True, slots=True)
class Arrival:
    """The structure Arrival."""

    parking_lot: str
    slot: dt.datetime


@dataclass(frozen=True, slots=True)
class Availability:
    """The structure Availability."""

    parking_lot: str
    count: int


@dataclass(frozen=True, slots=True)
class Census:
    """The structure Census."""

    spaces: int
    taken: int


@dataclass(frozen=True, slots=True)
class Demand:
    """The structure Demand."""

    cars: list[str]


@dataclass(frozen=True, slots=True)
class Expectation:
    """The structure Expectation."""

    car_id: str
    est_arrival_time: dt.datetime


@dataclass(frozen=True, slots=True)
class ParkingOccupancy:
    """The structure ParkingOccupancy."""

    parking_lot: str
    occupancy: float


@dataclass(frozen=True, slots=True)
class PresenceFromPresenceSensor:
    """A reading of presence from one PresenceSensor."""

    time: dt.datetime
    id: str
    parking_lot: str | None
    value: bool


@dataclass(frozen=True, slots=True)
class Suggestion:
    """The structure Suggestion."""

    car_id: str
    full_lot: str
    parking_lot: str


@dataclass(frozen=True, slots=True)
class UsagePattern:
    """The structure UsagePattern."""

    parking_lot: str
    level: UsageLevel
    free_by_hour: list[int]


class _CityEntrancePanelCommands(framework.Proxy):
    """What a CityEntrancePanel may be told."""

    def update(self, status: str) -> None:
        self._send("update", status)


class CityEntrancePanel(_CityEntrancePanelCommands):
    """One CityEntrancePanel."""

    id: str
    road: str | None


class CityEntrancePanelSelection(
    _CityEntrancePanelCommands,
    framework.Selection[CityEntrancePanel],
):
    """Any number of CityEntrancePanel, to narrow, loop over or command together."""

    def where(self, *, id: str = framework.ANY, road: str = framework.ANY) -> Self:
        """Select those that have all of these values."""
        return self._where(id, road)


class _ParkingCommunityRadarCommands(framework.Proxy):
    """What a ParkingCommunityRadar may be told."""

    def suggest_parking(self, car_id: str, parking_lot: str) -> None:
        self._send("suggestParking", car_id, parking_lot)


class ParkingCommunityRadar(_ParkingCommunityRadarCommands):
    """One ParkingCommunityRadar."""

    id: str
    parking_lot: str | None


class ParkingCommunityRadarSelection(
    _ParkingCommunityRadarCommands,
    framework.Selection[ParkingCommunityRadar],
):
    """Any number of ParkingCommunityRadar, to narrow, loop over or command together."""

    def where(
        self,
        *,
        id: str = framework.ANY,
        parking_lot: str = framework.ANY,
    ) -> Self:
        """Select those that have all of these values."""
        return self._where(id, parking_lot)


class _MessengerCommands(framework.Proxy):
    """What a Messenger may be told."""

    def send_message(self, text: str) -> None:
        self._send("sendMessage", text)


class Messenger(_MessengerCommands):
    """One Messenger."""

    id: str


class MessengerSelection(_MessengerCommands, framework.Selection[Messenger]):
    """Any number of Messenger, to narrow, loop over or command together."""

    def where(self, *, id: str = framework.ANY) -> Self:
        """Select those that have all of these values."""
        return self._where(id)


class _ParkingEntrancePanelCommands(framework.Proxy):
    """What a ParkingEntrancePanel may be told."""

    def update(self, status: str) -> None:
        self._send("update", status)


class ParkingEntrancePanel(_ParkingEntrancePanelCommands):
    """One ParkingEntrancePanel."""

    id: str
    parking_lot: str | None


class ParkingEntrancePanelSelection(
    _ParkingEntrancePanelCommands,
    framework.Selection[ParkingEntrancePanel],
):
    """Any number of ParkingEntrancePanel, to narrow, loop over or command together."""

    def where(
        self,
        *,
        id: str = framework.ANY,
        parking_lot: str = framework.ANY,
    ) -> Self:
        """Select those that have all of these values."""
        return self._where(id, parking_lot)


class AbstractAverageOccupancy(framework.Component):
    """The context AverageOccupancy."""

    @abstractmethod
    def on_parking_availability(
        self,
        parking_availability: list[list[Availability]],
        presence: list[PresenceFromPresenceSensor],
    ) -> list[ParkingOccupancy]:
        """When provided ParkingAvailability, in batches. The result is published."""


class AbstractCityEntrancePanelController(framework.Component):
    """The controller CityEntrancePanelController."""

    @abstractmethod
    def on_parking_suggestion(
        self,
        parking_suggestion: list[Availability],
        city_entrance_panels: CityEntrancePanelSelection,
    ) -> None:
        """When provided ParkingSuggestion."""


class AbstractCommunityRadarController(framework.Component):
    """The controller CommunityRadarController."""

    @abstractmethod
    def on_personal_parking_suggestion(
        self,
        personal_parking_suggestion: list[Suggestion],
        parking_community_radars: ParkingCommunityRadarSelection,
    ) -> None:
        """When provided PersonalParkingSuggestion."""


class AbstractMessengerController(framework.Component):
    """The controller MessengerController."""

    @abstractmethod
    def on_average_occupancy(
        self,
        average_occupancy: list[ParkingOccupancy],
        messengers: MessengerSelection,
    ) -> None:
        """When provided AverageOccupancy."""


class AbstractParkingAvailability(framework.Component):
    """The context ParkingAvailability."""

    @staticmethod
    @abstractmethod
    def reduce(key: str, values: list[bool]) -> int | None:
        """Return one value for a key, or None to leave the key out."""

    @abstractmethod
    def on_periodic_presence(
        self,
        presence_by_parking_lot: dict[str, int],
    ) -> list[Availability]:
        """When periodic presence from PresenceSensor. The result is published."""


class AbstractParkingEntrancePanelController(framework.Component):
    """The controller ParkingEntrancePanelController."""

    @abstractmethod
    def on_parking_availability(
        self,
        parking_availability: list[Availability],
        parking_entrance_panels: ParkingEntrancePanelSelection,
    ) -> None:
        """When provided ParkingAvailability."""


class AbstractParkingSuggestion(framework.Component):
    """The context ParkingSuggestion."""

    @abstractmethod
    def on_parking_availability(
        self,
        parking_availability: list[Availability],
        parking_usage_pattern: list[UsagePattern] | None,
    ) -> list[Availability]:
        """When provided ParkingAvailability. The result is published."""


class AbstractParkingUsagePattern(framework.Component):
    """The context ParkingUsagePattern."""

    @staticmethod
    @abstractmethod
    def reduce(key: str, values: list[bool]) -> Census | None:
        """Return one value for a key, or None to leave the key out."""

    @abstractmethod
    def on_periodic_presence(self, presence_by_parking_lot: dict[str, Census]) -> None:
        """When periodic presence from PresenceSensor."""

    @abstractmethod
    def on_required(self) -> list[UsagePattern] | None:
        """When required: answer the component that gets this context."""


class AbstractPersonalParkingSuggestion(framework.Component):
    """The context PersonalParkingSuggestion."""

    @staticmethod
    @abstractmethod
    def map(key: str, value: Expectation) -> Iterable[tuple[Arrival, Expectation]]:
        """Yield any number of pairs of a key and a value."""

    @staticmethod
    @abstractmethod
    def reduce(key: Arrival, values: list[Expectation]) -> Demand | None:
        """Return one value for a key, or None to leave the key out."""

    @abstractmethod
    def on_car_approaching(
        self,
        car_approaching_by_key: dict[Arrival, Demand],
        parking_usage_pattern: list[UsagePattern] | None,
    ) -> list[Suggestion] | None:
        """When provided carApproaching from ParkingCommunityRadar, in batches. A result
        other than None is published.
        """
