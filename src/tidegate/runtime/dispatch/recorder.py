"""Actions that are only recorded: from files, from history, or in a backtest."""

import polars as pl

from tidegate.project.program import Program
from tidegate.runtime.dispatch.guards import Allowed, rate_limits
from tidegate.runtime.dispatch.records import DRY_RUN, commands_of, first_rows


class Recorder:
    """Rate limits go by the time of each firing, as if the rows had come live."""

    def __init__(self, program: Program) -> None:
        self._limits = rate_limits(program.actions)
        self._allowed: list[Allowed] = [{} for _ in self._limits]

    def record(self, requests: pl.DataFrame) -> pl.DataFrame:
        commands = commands_of(requests)
        for limit, allowed in zip(self._limits, self._allowed, strict=True):
            commands = limit.applied(commands, commands["time"].to_physical(), allowed)
        return first_rows(commands, DRY_RUN)
