"""The steps that depend on the order of rows: OVER, top-N, ORDER BY and LIMIT."""

from tidegate.engines.embedded.steps.base import Steps
from tidegate.engines.embedded.steps.ordering.over import over_step
from tidegate.engines.embedded.steps.ordering.ranking import SortStep, TopNStep
from tidegate.engines.embedded.steps.rows import LimitStep
from tidegate.plan import nodes

STEPS: Steps = {
    nodes.Over: over_step,
    nodes.TopN: TopNStep,
    nodes.Sort: SortStep,
    nodes.Limit: LimitStep,
}
