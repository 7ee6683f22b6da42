"""The steps of contexts and controllers."""

from tidegate.engines.embedded.steps.base import Steps
from tidegate.engines.embedded.steps.contexts.activate import ActivateStep
from tidegate.engines.embedded.steps.contexts.publications import (
    ElementsStep,
    PublishStep,
)
from tidegate.engines.embedded.steps.contexts.recall import RecallStep
from tidegate.plan.nodes.contexts import Activate, Elements, Publish, Recall

STEPS: Steps = {
    Activate: ActivateStep,
    Publish: PublishStep,
    Recall: RecallStep,
    Elements: ElementsStep,
}
