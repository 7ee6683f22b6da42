"""Functions of many rows: aggregates, and those that only OVER can call."""

from tidegate.functions.aggregates import everyday, ranks, sensors
from tidegate.functions.aggregates.definition import AggregateFunction

BUILT_IN = (*everyday.FUNCTIONS, *sensors.FUNCTIONS, *ranks.FUNCTIONS)

__all__ = ["BUILT_IN", "AggregateFunction"]
