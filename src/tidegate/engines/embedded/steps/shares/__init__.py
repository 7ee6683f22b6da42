"""The steps in which key groups sample, map and reduce for a context."""

from tidegate.engines.embedded.steps.base import Steps
from tidegate.engines.embedded.steps.shares.mapping import MapEachStep
from tidegate.engines.embedded.steps.shares.readings import LastReadingsStep, MovesStep
from tidegate.engines.embedded.steps.shares.step import ShareStep
from tidegate.plan.nodes import shares

STEPS: Steps = {
    shares.Sample: ShareStep,
    shares.Map: ShareStep,
    shares.Reduce: ShareStep,
    shares.Moves: MovesStep,
    shares.MapEach: MapEachStep,
    shares.LastReadings: LastReadingsStep,
}
