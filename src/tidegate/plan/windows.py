"""The shapes of windows and frames. Lengths of time are in microseconds."""

from datetime import datetime, timedelta
from typing import Literal
from zoneinfo import ZoneInfo

from tidegate.diagnostics import mistake
from tidegate.frozen import frozen

MILLISECOND = 1_000
SECOND = 1_000 * MILLISECOND
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR
MONTH = 31 * DAY
"""The length of every month on a `Monthly` grid. The days that a month lacks take no time."""

MAX_WINDOWS_PER_ROW = 100_000
MAX_LENGTH = 1_000 * 366 * DAY

_ANY_MODERN_DAY = datetime(2024, 1, 1)


def _require_length(what: str, length: int) -> None:
    if not 0 < length <= MAX_LENGTH or length % MILLISECOND:
        raise mistake(
            "bad-window",
            f"a window's {what} must be a whole number of milliseconds, from 1 ms to 1,000 years",
            hint="write it as in INTERVAL '10' MINUTE",
        )


@frozen
class Regular:
    """Windows on a fixed grid: one ends at `offset + size` plus each multiple of `step`."""

    size: int
    step: int
    offset: int = 0

    def __post_init__(self) -> None:
        _require_length("size", self.size)
        _require_length("step", self.step)
        if self.offset:
            _require_length("offset", abs(self.offset))
        if self.windows_per_row > MAX_WINDOWS_PER_ROW:
            raise mistake(
                "limit",
                f"each row would fall into {self.windows_per_row:,} windows; "
                f"the limit is {MAX_WINDOWS_PER_ROW:,}",
                hint="use a longer step or a smaller size",
            )

    @property
    def windows_per_row(self) -> int:
        return -(-self.size // self.step)

    def follows_clocks(self, zone: str) -> bool:
        """Windows that start over an hour apart do: a day runs from midnight to midnight."""
        return zone != "UTC" and (self.size if isinstance(self, Cumulate) else self.step) > HOUR

    def origin(self, zone: str) -> int:
        """Return where the grid starts: on the zone's clocks if it follows them, else in UTC."""
        if self.follows_clocks(zone):
            return self.offset
        shift = ZoneInfo(zone).utcoffset(_ANY_MODERN_DAY) or timedelta()
        return self.offset - shift // timedelta(microseconds=1) % HOUR


@frozen
class Hop(Regular):
    """Windows of one size that start every `step`. They tumble where the two are equal."""


@frozen
class Cumulate(Regular):
    """Windows that start together every `size`, and end one `step` after another."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.size % self.step:
            raise mistake(
                "bad-window",
                "the size of a CUMULATE window must be a multiple of its step",
                hint="the step comes first: CUMULATE(t, ts, INTERVAL '1' HOUR, INTERVAL '1' DAY)",
            )


@frozen
class Monthly(Regular):
    """Windows whose `size` counts calendar months, each as one `MONTH`, from January 1970."""


@frozen
class MonthlyHop(Monthly, Hop):
    pass


@frozen
class MonthlyCumulate(Monthly, Cumulate):
    pass


@frozen
class Timetabled:
    """The periods that a table lists."""

    timetable: str
    """The id of its node, as that was written."""


@frozen
class Session:
    gap: int
    keys: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        _require_length("gap", self.gap)


WindowShape = Hop | Cumulate | Session


@frozen
class WindowColumns:
    """The columns of a stream that say which window a row belongs to, where it still has them."""

    shape: WindowShape | Timetabled
    start: str | None
    end: str | None
    time: str | None


def window_names(window: WindowColumns | None) -> list[str]:
    return [name for name in (window.start, window.end, window.time) if name] if window else []


def window_times(window: WindowColumns | None) -> tuple[str, ...]:
    return (window.time,) if window and window.time else ()


@frozen
class Frame:
    """The rows that an OVER function sees, as offsets from the current row; None is unbounded.

    An offset is negative for PRECEDING. In a RANGE frame it is in the unit of the ordering column
    (microseconds for a timestamp), and 0 takes in the current row's peers.
    """

    unit: Literal["rows", "range"] = "range"
    start: float | None = None
    end: float | None = 0

    def __post_init__(self) -> None:
        if self.start is not None and self.end is not None and self.start > self.end:
            raise mistake(
                "bad-frame",
                "this frame starts after it ends",
                hint="write the earlier bound first, as in BETWEEN 5 PRECEDING AND CURRENT ROW",
            )

    @property
    def looks_ahead(self) -> bool:
        return self.end is None or self.end > 0
