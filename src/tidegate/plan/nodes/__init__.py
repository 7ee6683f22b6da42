"""The core plan nodes. Each is immutable, checks itself when built, and derives its schema."""

from tidegate.plan.nodes.base import Node, Plan, SortKey, Unary
from tidegate.plan.nodes.grouping import Aggregate, Fill, FillMethod, Window
from tidegate.plan.nodes.joins import (
    IntervalJoin,
    Join,
    JoinKey,
    JoinKind,
    TableJoin,
    TemporalJoin,
    WindowJoin,
)
from tidegate.plan.nodes.ordering import Limit, Over, OverCall, Sort, TopN
from tidegate.plan.nodes.rows import Filter, HoldBack, Project, Retime, Scan, Union, Unnest, Values

__all__ = [
    "Aggregate",
    "Fill",
    "FillMethod",
    "Filter",
    "HoldBack",
    "IntervalJoin",
    "Join",
    "JoinKey",
    "JoinKind",
    "Limit",
    "Node",
    "Over",
    "OverCall",
    "Plan",
    "Project",
    "Retime",
    "Scan",
    "Sort",
    "SortKey",
    "TableJoin",
    "TemporalJoin",
    "TopN",
    "Unary",
    "Union",
    "Unnest",
    "Values",
    "Window",
    "WindowJoin",
]
