"""What a run gives to Python."""

import inspect
import warnings
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

import polars as pl

from tidegate.diagnostics import did_you_mean
from tidegate.plan.names import spelling
from tidegate.runtime.report import Report


class SetAsideWarning(UserWarning):
    """Some rows were rejected or late, and the result does not show them."""


class Batch(NamedTuple):
    """Some rows of one output."""

    name: str
    rows: pl.DataFrame


class Results(Mapping[str, pl.DataFrame]):
    """The rows of each output, by its name in any letter case, and the run's `report`."""

    def __init__(self, frames: Mapping[str, pl.DataFrame], report: Report) -> None:
        self._frames = frames
        self.report = report

    def __getitem__(self, name: str) -> pl.DataFrame:
        if (found := spelling(name, self._frames)) is None:
            hint = did_you_mean(name, self._frames) or f"they are {', '.join(self._frames)}"
            raise KeyError(f"there is no output `{name}`; {hint}")
        return self._frames[found]

    def __iter__(self) -> Iterator[str]:
        return iter(self._frames)

    def __len__(self) -> int:
        return len(self._frames)

    def __repr__(self) -> str:
        sizes = (f"{name}: {frame.height:,} rows" for name, frame in self._frames.items())
        return f"Results({', '.join(sizes)})"


def warn_of_set_aside(report: Report, shown: set[str]) -> None:
    """Warn of the rejected and the late rows, unless the caller asked for that stream."""
    total = report.total
    for stream, count in ("rejected", total.rejected + report.failed), ("late", total.late):
        if count and stream not in shown:
            first = next(cause for cause in report.causes if cause.stream == stream)
            message = (
                f"{count:,} {'row was' if count == 1 else 'rows were'} {stream}; the first is "
                f"{first}. The stream `{stream}` lists them."
            )
            warnings.warn(message, SetAsideWarning, stacklevel=_depth_of_caller())


def _depth_of_caller() -> int:
    package, depth, frame = Path(__file__).parents[1], 0, inspect.currentframe()
    while frame and Path(frame.f_code.co_filename).is_relative_to(package):
        frame, depth = frame.f_back, depth + 1
    return depth
