"""Splits rules by their `per`, and spares the steps that know instances a device's traffic."""

from collections import defaultdict
from dataclasses import replace
from typing import TypeVar

from tidegate.engines.stages.partitioning.ties import has_a_row_for_each_event
from tidegate.plan.builder.columns import Names, project, select
from tidegate.plan.builder.relations import union
from tidegate.plan.contracts import Instances
from tidegate.plan.expressions import Column, Expression, Literal
from tidegate.plan.nodes import Node, Plan, Scan
from tidegate.plan.nodes.occasions import OCCASION
from tidegate.plan.nodes.partitions import Bounds, Firings, Keyed, KeyedRules, Sightings
from tidegate.plan.nodes.rules import Directory, Rules, Trigger
from tidegate.plan.types import BOOLEAN

Knowing = TypeVar("Knowing", Directory, Instances)


def with_sightings(known: Knowing) -> Knowing:
    is_heard = any(isinstance(node, Scan) for node in Plan({"": known.heard}).nodes)
    return replace(known, heard=Sightings(known.heard)) if is_heard else known


def split_rules(node: Rules) -> Node:
    if OCCASION in node.input.schema:
        return node
    lanes: defaultdict[Expression, list[int]] = defaultdict(list)
    for number, trigger in enumerate(node.triggers):
        lanes[trigger.key].append(number)
    counts = any(map(_acts_on_a_row, node.triggers))
    if not any(key.columns for key in lanes) or (
        counts and not has_a_row_for_each_event(node.input)
    ):
        return node
    firings = union([_lane(node, key, numbers) for key, numbers in lanes.items()])
    return Firings(firings, _times(node) if counts else None, node.time_column, span=node.span)


def _acts_on_a_row(trigger: Trigger) -> bool:
    """Whether a row, and not only a timer, can cause an action. Its id tells which row that was."""
    if trigger.conduct:
        return bool(trigger.invocations)
    at_once = not (trigger.when_for or trigger.silence)
    return bool((trigger.actions and at_once) or (trigger.on_clear and not trigger.until_for))


def _times(node: Rules) -> Node:
    if node.time_column:
        return select(node.input, [node.time_column])
    return project(node.input, [("row", Literal(True, BOOLEAN))])


def _lane(node: Rules, key: Expression, numbers: list[int]) -> KeyedRules:
    triggers = tuple(node.triggers[number] for number in numbers)
    rows, declared, by = node.input, node.declared, key.name if isinstance(key, Column) else None
    watches = any(each.silence for each in triggers)
    if not (watches and declared and key.columns and key.columns <= set(declared.schema.names)):
        declared = None
    if key.columns and by is None:
        by = Names(rows.schema.names).fresh("key")
        rows, declared = Keyed(rows, by, key), declared and Keyed(declared, by, key)
    has_alarms, unfiltered = any(each.is_alarm for each in triggers), node.unfiltered
    return KeyedRules(
        rows,
        triggers,
        node.time_column,
        node.origin,
        node.acknowledgements if has_alarms else None,
        declared,
        Bounds(unfiltered, unfiltered.time)
        if has_alarms and unfiltered and unfiltered.time
        else None,
        by=by,
        numbers=tuple(numbers),
        bounds=Bounds(node.input, node.time_column) if has_alarms and node.time_column else None,
        span=triggers[0].span,
    )
