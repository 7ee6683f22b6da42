"""Windows from a timetable, and aggregates that carry readings across windows."""

from collections.abc import Callable
from typing import Any

from tidegate.engines.embedded.steps.base import Context, Step
from tidegate.engines.embedded.steps.timetables.carry import CarryStep
from tidegate.engines.embedded.steps.timetables.periods import PeriodsStep, TimetableStep
from tidegate.plan.nodes import Node, timetables

STEPS: dict[type[Node], Callable[[Any, Context], Step]] = {
    timetables.Timetable: TimetableStep,
    timetables.Periods: PeriodsStep,
    timetables.Carry: CarryStep,
}
