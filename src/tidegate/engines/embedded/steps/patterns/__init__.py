"""MATCH_RECOGNIZE. An attempt starts at every row, and all of them advance in lock step."""

from collections.abc import Callable
from typing import Any

from tidegate.engines.embedded.steps.base import Context, Step
from tidegate.engines.embedded.steps.patterns.step import MatchStep
from tidegate.plan.nodes import Node
from tidegate.plan.nodes.patterns import Match

STEPS: dict[type[Node], Callable[[Any, Context], Step]] = {Match: MatchStep}
