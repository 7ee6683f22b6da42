"""Joins of streams. They differ in how long a row waits for a partner."""

from tidegate.engines.embedded.steps.base import Steps
from tidegate.engines.embedded.steps.joins.interval import IntervalJoinStep
from tidegate.engines.embedded.steps.joins.table import TableJoinStep
from tidegate.engines.embedded.steps.joins.temporal import TemporalJoinStep
from tidegate.engines.embedded.steps.joins.window import WindowJoinStep
from tidegate.plan import nodes

STEPS: Steps = {
    nodes.TableJoin: TableJoinStep,
    nodes.WindowJoin: WindowJoinStep,
    nodes.IntervalJoin: IntervalJoinStep,
    nodes.TemporalJoin: TemporalJoinStep,
}
