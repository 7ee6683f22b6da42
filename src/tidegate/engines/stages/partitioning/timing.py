"""When time releases a step's rows, which a key group with few rows cannot see for itself."""

import polars as pl

from tidegate.columnar.arrays import Ints
from tidegate.plan.nodes import Node, Over, TemporalJoin
from tidegate.plan.nodes.contexts import Activate, Publish
from tidegate.plan.nodes.partitions import Enclosed, KeyedRules
from tidegate.plan.nodes.relations import Streamed
from tidegate.plan.nodes.shares import Map, Sample
from tidegate.plan.windows import MILLISECOND

_PERIODS_IN_A_ROUND = 8


def release_offset(node: Node, rows: pl.DataFrame) -> Ints | int:
    """Return the step's own watermark at which time releases each row, less the row's time."""
    match node:
        case Enclosed(body=body):
            return release_offset(body, rows)
        case Activate() | Publish():
            return -MILLISECOND
        case Over(within_window=False) | TemporalJoin() | Streamed():
            return 1 - MILLISECOND
        case KeyedRules(triggers=triggers):
            silent = [trigger.name for trigger in triggers if trigger.silence]
            return rows["rule"].is_in(silent).cast(pl.Int64).to_numpy()
    return 0


def longest_round(node: Node) -> int | None:
    """Return how much time a round's rows may span, if each period adds a sample to its result."""
    period = node.clause.period if isinstance(node, Sample | Map) else None
    return _PERIODS_IN_A_ROUND * period.size if period else None
