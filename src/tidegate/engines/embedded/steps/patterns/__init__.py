"""MATCH_RECOGNIZE. An attempt starts at every row, and all of them advance in lock step."""

from tidegate.engines.embedded.steps.base import Steps
from tidegate.engines.embedded.steps.patterns.step import MatchStep
from tidegate.plan.nodes.patterns import Match

STEPS: Steps = {Match: MatchStep}
