"""The steps of contexts and controllers."""

from collections.abc import Callable
from typing import Any

from tidegate.engines.embedded.steps.base import Context, Step
from tidegate.engines.embedded.steps.contexts.activate import ActivateStep
from tidegate.engines.embedded.steps.contexts.publications import (
    ElementsStep,
    PublishStep,
)
from tidegate.engines.embedded.steps.contexts.recall import RecallStep
from tidegate.plan.nodes import Node
from tidegate.plan.nodes.contexts import Activate, Elements, Publish, Recall

STEPS: dict[type[Node], Callable[[Any, Context], Step]] = {
    Activate: ActivateStep,
    Publish: PublishStep,
    Recall: RecallStep,
    Elements: ElementsStep,
}
