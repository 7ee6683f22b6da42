"""How each step is split among key groups, so that together they give the embedded result."""

from tidegate.engines.stages.partitioning.rewrite import for_partitions
from tidegate.engines.stages.partitioning.spreading import spread
from tidegate.engines.stages.partitioning.ties import tie_order
from tidegate.engines.stages.partitioning.timing import longest_round, release_offset
from tidegate.plan.spreads import Anywhere, ByKey, Everywhere, Spread, Whole

__all__ = [
    "Anywhere",
    "ByKey",
    "Everywhere",
    "Spread",
    "Whole",
    "for_partitions",
    "longest_round",
    "release_offset",
    "spread",
    "tie_order",
]
