"""The steps that call services."""

from collections.abc import Callable
from typing import Any

from tidegate.engines.embedded.steps.base import Context, Step
from tidegate.engines.embedded.steps.services.beats import BeatsStep
from tidegate.engines.embedded.steps.services.invoke import InvokeStep
from tidegate.plan.nodes import Node
from tidegate.plan.nodes.services import Beats, Invoke

STEPS: dict[type[Node], Callable[[Any, Context], Step]] = {Invoke: InvokeStep, Beats: BeatsStep}
