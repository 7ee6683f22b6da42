"""Windows in time zones, against a walk along the zone's clock."""

from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import numpy as np
import pytest

from tidegate.engines.embedded.grid import Grid
from tidegate.plan.windows import DAY, HOUR, SECOND, Cumulate, Hop

QUARTER = HOUR // 4


def quarters_around(day):
    middle = int(datetime.fromisoformat(day).replace(tzinfo=UTC).timestamp()) * SECOND
    return np.arange(middle - 6 * DAY, middle + 6 * DAY, QUARTER)


def clock_readings(instants, zone):
    local = (datetime.fromtimestamp(instant / SECOND, ZoneInfo(zone)) for instant in instants)
    return np.array([int(time.replace(tzinfo=UTC).timestamp()) * SECOND for time in local])


@pytest.mark.parametrize(
    ("zone", "day"),
    [
        ("Europe/Berlin", "2024-03-31"),
        ("Europe/Berlin", "2024-10-27"),
        ("America/Santiago", "2024-09-08"),
        ("America/Havana", "2024-11-03"),
        ("Asia/Kathmandu", "2024-01-01"),
    ],
)
@pytest.mark.parametrize(
    "shape",
    [
        Hop(DAY, DAY),
        Hop(8 * HOUR, 8 * HOUR, 5 * HOUR // 2),
        Hop(DAY, 2 * HOUR),
        Cumulate(DAY, HOUR // 2),
    ],
    ids=str,
)
def test_long_windows_follow_the_clock(zone, day, shape):
    instants = quarters_around(day)
    reached = np.maximum.accumulate(clock_readings(instants, zone))
    windows = set()
    for start in range(reached[0] // DAY * DAY + shape.offset, reached[-1], shape.step):
        end = start + shape.size
        if isinstance(shape, Cumulate):
            start, end = start // DAY * DAY, start + shape.step
        if reached[0] < start and end <= reached[-1]:
            windows.add(tuple(instants[reached.searchsorted([start, end])].tolist()))
    times = instants[len(instants) // 4 : -len(instants) // 4]
    grid = Grid(shape, zone)
    rows, numbers = grid.expand(*grid.span(times))
    found = zip(times[rows], grid.starts(numbers), grid.ends(numbers), strict=True)
    expected = [(t, start, end) for t in times for start, end in windows if start <= t < end]
    assert sorted(found) == sorted(expected)


@pytest.mark.parametrize("zone", ["Europe/Berlin", "Asia/Kolkata"])
def test_hours_start_on_the_local_hour_and_keep_their_length(zone):
    grid = Grid(Hop(HOUR, HOUR), zone)
    windows, _ = grid.span(quarters_around("2024-10-27"))
    assert (grid.ends(windows) - grid.starts(windows) == HOUR).all()
    assert (clock_readings(grid.starts(windows), zone) % HOUR == 0).all()
