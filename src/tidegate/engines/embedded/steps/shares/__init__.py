"""The steps in which key groups sample, map and reduce for a context."""

from collections.abc import Callable
from typing import Any

from tidegate.engines.embedded.steps.base import Context, Step
from tidegate.engines.embedded.steps.shares.mapping import MapEachStep
from tidegate.engines.embedded.steps.shares.readings import LastReadingsStep, MovesStep
from tidegate.engines.embedded.steps.shares.step import ShareStep
from tidegate.plan.nodes import Node, shares

STEPS: dict[type[Node], Callable[[Any, Context], Step]] = {
    shares.Sample: ShareStep,
    shares.Map: ShareStep,
    shares.Reduce: ShareStep,
    shares.Moves: MovesStep,
    shares.MapEach: MapEachStep,
    shares.LastReadings: LastReadingsStep,
}
