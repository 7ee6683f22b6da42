"""The order of a step's checks: those that drop most rows for the least waiting go first."""

import json
from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from tidegate.engines.embedded.exchange import Exchange
from tidegate.plan.nodes.services import Check

_ENOUGH_ROWS = 16
_MEMORY = 500
"""Beyond so many rows the older ones count for half, so that a change shows."""
_WORTH_A_SWITCH = 0.8
_LEAST_DROPPED = 0.001


@dataclass
class _Sample:
    tested: float = 0
    passed: float = 0


class CheckOrder:
    def __init__(self, checks: Sequence[Check]) -> None:
        self.order = list(range(len(checks)))
        self.switches = 0
        self._checks = checks
        self._samples = [_Sample() for _ in checks]

    def note(self, check: int, tested: int, passed: int) -> None:
        sample = self._samples[check]
        fading = 0.5 if sample.tested > _MEMORY else 1
        sample.tested = sample.tested * fading + tested
        sample.passed = sample.passed * fading + passed

    def selectivity(self, check: int) -> float | None:
        sample = self._samples[check]
        return sample.passed / sample.tested if sample.tested else None

    def better(self, exchange: Exchange) -> list[int] | None:
        """Return an order that is worth a switch. Checks that few rows have reached stay last."""
        known = [n for n in self.order if self._samples[n].tested >= _ENOUGH_ROWS]
        shares = {n: self.selectivity(n) or 0 for n in known}
        waits = {n: self._latency(n, exchange) for n in known}

        def cost(order: Sequence[int]) -> float:
            return waits[order[0]] + shares[order[0]] * cost(order[1:]) if order else 0

        best = sorted(known, key=lambda n: waits[n] / max(1 - shares[n], _LEAST_DROPPED))
        if cost(best) >= _WORTH_A_SWITCH * cost(known):
            return None
        return best + [n for n in self.order if n not in known]

    def switch(self, order: Sequence[int]) -> None:
        self.order = list(order)
        self.switches += 1

    def save(self) -> pl.DataFrame:
        samples = [(each.tested, each.passed) for each in self._samples]
        return pl.DataFrame({"order": [json.dumps([self.order, self.switches, samples])]})

    def load(self, saved: pl.DataFrame) -> None:
        self.order, self.switches, samples = json.loads(saved.item())
        self._samples = [_Sample(*each) for each in samples]

    def _latency(self, check: int, exchange: Exchange) -> float:
        methods = (call.method for call in self._checks[check].calls)
        return max(1, *(exchange.usage(each.interface, each.name).latency for each in methods))
