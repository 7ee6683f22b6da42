"""A simulated service. Each output is a signal, as a device's source of that name would be."""

from collections.abc import Mapping
from zlib import crc32

import numpy as np

from tidegate.connectors.services.calls import Request
from tidegate.connectors.sim.chance import Chance
from tidegate.connectors.sim.settings import Signal
from tidegate.connectors.sim.signals import Reports, Signals


class SimCaller:
    def __init__(self, signals: Mapping[str, Signal], zone: str) -> None:
        self._given, self._zone = signals, zone

    def call(self, request: Request) -> dict[str, object]:
        who = np.array([crc32(f"{request.service}/{request.arguments}".encode())])
        reports = Reports(who, who, np.array([request.instant]))
        signals = Signals(request.method, self._given, self._zone, Chance(0).of(request.interface))
        return {
            each.name: signals.column(each.name, each.type, reports).to_list()[0]
            for each in request.outputs
        }

    def close(self) -> None:
        pass
