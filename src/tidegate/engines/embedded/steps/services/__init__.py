"""The steps that call services."""

from tidegate.engines.embedded.steps.base import Steps
from tidegate.engines.embedded.steps.services.beats import BeatsStep
from tidegate.engines.embedded.steps.services.invoke import InvokeStep
from tidegate.plan.nodes.services import Beats, Invoke

STEPS: Steps = {Invoke: InvokeStep, Beats: BeatsStep}
