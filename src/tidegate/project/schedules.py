"""The tables of a program that are computed from history."""

from collections.abc import Iterable

from tidegate.catalog.schedule import Schedule
from tidegate.plan.nodes import Plan, Scan
from tidegate.project.program import Program


def schedules_of(program: Program) -> dict[str, Schedule]:
    """Return them, each after those that it reads. One given a file is an ordinary table."""
    return {
        each.stream: each.declaration.schedule
        for each in program.bindings
        if each.declaration and each.declaration.schedule and not each.source.bound
    }


def with_sources(program: Program, streams: Iterable[str]) -> set[str]:
    """Return some inputs, and those from which the scheduled tables among them are computed."""
    needed = set(streams)
    for name, schedule in reversed(schedules_of(program).items()):
        if name in needed:
            needed.update(sources_of(schedule))
    return needed


def sources_of(schedule: Schedule) -> set[str]:
    return {node.name for node in Plan({"": schedule.query}).nodes if isinstance(node, Scan)}
