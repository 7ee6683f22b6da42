"""Policies and alarms, and the addressing of the actions that they and controllers ask for."""

from collections.abc import Callable
from typing import Any

from tidegate.engines.embedded.steps.base import Context, Step
from tidegate.engines.embedded.steps.rules.address import AddressStep
from tidegate.engines.embedded.steps.rules.step import RulesStep
from tidegate.engines.embedded.steps.rules.timed_changes import TimedChangesStep
from tidegate.plan.nodes import Node
from tidegate.plan.nodes.rules import Address, Rules, TimedChanges

STEPS: dict[type[Node], Callable[[Any, Context], Step]] = {
    Rules: RulesStep,
    Address: AddressStep,
    TimedChanges: TimedChangesStep,
}
