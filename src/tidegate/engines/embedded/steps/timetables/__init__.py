"""Windows from a timetable, and aggregates that carry readings across windows."""

from tidegate.engines.embedded.steps.base import Steps
from tidegate.engines.embedded.steps.timetables.carry import CarryStep
from tidegate.engines.embedded.steps.timetables.periods import PeriodsStep, TimetableStep
from tidegate.plan.nodes import timetables

STEPS: Steps = {
    timetables.Timetable: TimetableStep,
    timetables.Periods: PeriodsStep,
    timetables.Carry: CarryStep,
}
