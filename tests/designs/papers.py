"""The listings of the papers, read where they lie, and what they leave out."""

import re

import pytest

from tests.commands import ROOT

LOTS = "enumeration ParkingLotEnum { A22, B16, D6 }\n"
RESULTS = """
structure Availability { parkingLot as ParkingLotEnum; count as Integer; }
structure ParkingOccupancy { parkingLot as ParkingLotEnum; occupancy as Float; }
"""
FOR_SUGGESTIONS = """
structure Suggestion { carID as String; parkingLot as ParkingLotEnum; }
structure Demand { cars as Integer; }
context ParkingUsagePattern as Availability[] {
  when periodic presence from PresenceSensor <1 hr> grouped by parkingLot no publish;
  when required;
}
controller CommunityRadarController {
  when provided PersonalParkingSuggestion do SuggestParking on ParkingCommunityRadar;
}
"""


def paper(name):
    path = ROOT.parent / "shared" / "papers" / name
    if not path.exists():
        pytest.skip("the papers are absent")
    return path.read_text()


def figure(number):
    """Return a figure of DiaSwarm without its line numbers."""
    before = paper("diaswarm.txt").partition(f"\nFig. {number}:")[0]
    return re.sub(r"(?m)^\d+ ?", "", before.split("```")[-2])


def listing():
    before = paper("ahab.txt").partition("\nListing 1:")[0]
    return before[before.rindex("\nstream Response {") :]


def parking():
    """Return figures 2, 9 and 11 as one application."""
    radar = figure(9).replace("parkingLog", "parkingLot")
    return LOTS + RESULTS + figure(2) + radar + FOR_SUGGESTIONS + figure(11)
