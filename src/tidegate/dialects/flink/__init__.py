"""Plan nodes as Flink SQL: one view, or a few, for each."""

from tidegate.dialects.flink.steps import OPERATORS, translate
from tidegate.dialects.flink.views import Script, View

__all__ = ["OPERATORS", "Script", "View", "translate"]
