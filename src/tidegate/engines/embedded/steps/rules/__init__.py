"""Policies and alarms, and the addressing of the actions that they and controllers ask for."""

from tidegate.engines.embedded.steps.base import Steps
from tidegate.engines.embedded.steps.rules.address import AddressStep
from tidegate.engines.embedded.steps.rules.step import RulesStep
from tidegate.engines.embedded.steps.rules.timed_changes import TimedChangesStep
from tidegate.plan.nodes.rules import Address, Rules, TimedChanges

STEPS: Steps = {
    Rules: RulesStep,
    Address: AddressStep,
    TimedChanges: TimedChangesStep,
}
