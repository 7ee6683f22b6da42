"""Functions of many rows: aggregates, and those that only OVER can call."""

from tidegate.functions.aggregates import everyday, orders, ranks, sensors, statistics, sums
from tidegate.functions.aggregates.definition import AggregateFunction
from tidegate.functions.aggregates.python import python_aggregate, python_stateful

BUILT_IN = (
    *sums.FUNCTIONS,
    *everyday.FUNCTIONS,
    *orders.FUNCTIONS,
    *statistics.FUNCTIONS,
    *sensors.FUNCTIONS,
    *ranks.FUNCTIONS,
)

__all__ = ["BUILT_IN", "AggregateFunction", "python_aggregate", "python_stateful"]
