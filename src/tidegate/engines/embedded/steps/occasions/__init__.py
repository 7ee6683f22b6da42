"""What evaluates a rule besides its own rows: other streams, the hours of the week, and cron."""

from collections.abc import Callable
from typing import Any

from tidegate.engines.embedded.steps.base import Context, Step
from tidegate.engines.embedded.steps.occasions.moments import MomentsStep
from tidegate.engines.embedded.steps.occasions.step import OccasionsStep
from tidegate.plan.nodes import Node
from tidegate.plan.nodes.occasions import Moments, Occasions

STEPS: dict[type[Node], Callable[[Any, Context], Step]] = {
    Occasions: OccasionsStep,
    Moments: MomentsStep,
}
