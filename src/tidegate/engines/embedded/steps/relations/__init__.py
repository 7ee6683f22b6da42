"""The steps of changing relations. Projections, filters and unions need none of their own."""

from tidegate.engines.embedded.steps.base import Steps
from tidegate.engines.embedded.steps.relations.aggregate import ChangingAggregateStep
from tidegate.engines.embedded.steps.relations.join import ChangingJoinStep
from tidegate.engines.embedded.steps.relations.origins import EditsStep, accumulate_step
from tidegate.engines.embedded.steps.relations.ranking import ChangingTopNStep
from tidegate.engines.embedded.steps.relations.slide import SlideStep
from tidegate.engines.embedded.steps.relations.streaming import streaming_step
from tidegate.engines.embedded.steps.rows import UnionStep
from tidegate.plan import nodes
from tidegate.plan.nodes import relations

STEPS: Steps = {
    relations.Accumulate: accumulate_step,
    relations.Edits: EditsStep,
    relations.Slide: SlideStep,
    relations.Streamed: streaming_step,
}
ON_CHANGES: Steps = {
    nodes.Aggregate: ChangingAggregateStep,
    nodes.TableJoin: ChangingJoinStep,
    nodes.TopN: ChangingTopNStep,
    # A relation has no order until it is reported, so this passes its rows on.
    nodes.Sort: UnionStep,
}
