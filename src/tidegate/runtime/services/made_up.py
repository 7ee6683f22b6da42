"""Answers the calls of `tidegate simulate`, which must reach nothing real."""

from collections import defaultdict
from collections.abc import Mapping
from zlib import crc32

import numpy as np

from tidegate.connectors.sim.chance import Chance
from tidegate.connectors.sim.signals import Reports, Signals
from tidegate.engines.embedded.exchange import Call, Replies, Reply
from tidegate.formats.conversion.objects import json_text
from tidegate.plan.nodes import Plan
from tidegate.runtime.clock import Clock
from tidegate.runtime.services.attempts import signatures


class MadeUp:
    """Each output is a signal, as a simulated device's source of that name and type would be."""

    def __init__(self, plan: Plan, clock: Clock) -> None:
        self._signatures, self._zone, self._clock = signatures(plan), plan.zone, clock

    def __call__(self, calls: Mapping[Call, str]) -> Replies:
        by_method = defaultdict(list)
        for call in calls:
            by_method[call.interface, call.method].append(call)
        replies = {}
        for (interface, method), own in by_method.items():
            who = np.array([crc32(f"{each.service}/{each.arguments}".encode()) for each in own])
            reports = Reports(who, who, np.full(len(own), self._clock.now()))
            signals = Signals(method, {}, self._zone, Chance(0).of(interface))
            outputs = self._signatures[interface, method].outputs
            columns = (signals.column(each.name, each.type, reports) for each in outputs)
            for call, *values in zip(own, *(each.to_list() for each in columns), strict=True):
                replies[call] = Reply(json_text(dict(zip(outputs.names, values, strict=True))))
        return replies
