"""Turns typed pieces into the right nodes, for every front end.

Each function takes a node and expressions over its columns. Whatever columns it needs on the way
are gone from its result.
"""

from tidegate.plan.builder.columns import Names, as_columns, extend, project, select
from tidegate.plan.builder.grouping import aggregate, distinct
from tidegate.plan.builder.joins import is_join_term, join
from tidegate.plan.builder.ordering import Ordering, limit, limit_each, over, sort
from tidegate.plan.builder.ranking import RANKINGS, where
from tidegate.plan.builder.relations import changing, edited, union
from tidegate.plan.builder.streaming import reported, streamed
from tidegate.plan.builder.temporal import temporal_join
from tidegate.plan.builder.time import (
    constant_length,
    event_time,
    implied_window_columns,
    periods,
    timed,
    window,
)

__all__ = [
    "RANKINGS",
    "Names",
    "Ordering",
    "aggregate",
    "as_columns",
    "changing",
    "constant_length",
    "distinct",
    "edited",
    "event_time",
    "extend",
    "implied_window_columns",
    "is_join_term",
    "join",
    "limit",
    "limit_each",
    "over",
    "periods",
    "project",
    "reported",
    "select",
    "sort",
    "streamed",
    "temporal_join",
    "timed",
    "union",
    "where",
    "window",
]
