"""Passes a deploy's changes of alarms to whatever reads `alarms`, as news."""

import numpy as np
import polars as pl

from tidegate.catalog.built_in import ALARMS
from tidegate.columnar.frames import stacked, with_arrays
from tidegate.engines.embedded.batch import EVENT, Batch
from tidegate.engines.embedded.live.lineage import waits_for_time
from tidegate.engines.embedded.steps.base import Step
from tidegate.plan.nodes import Node
from tidegate.runtime.deploy.amends import Amends
from tidegate.runtime.live.core import Core
from tidegate.runtime.outputs import COUNTED_ALARMS, REQUESTS
from tidegate.runtime.released import Released


def announced(core: Core, amends: Amends, position: int, now: int) -> Released:
    """Windows and joins are passed by, as their rebuild has given them what they need."""
    engine, wiring = core.engine, core.wiring
    outputs: dict[str, pl.DataFrame] = {}
    if amends.alarms.height:
        if wiring.has_alarms:
            own, source = dict(engine.steps), wiring.plan.outputs[COUNTED_ALARMS]
            for node, step in own.items():
                if node == source or any(waits_for_time(node, each) for each in step.sources):
                    rows = amends.alarms if node == source else None
                    engine.steps[node] = _StandIn(node, step, rows)
            outputs = engine.play(now, retained=False).outputs
            engine.steps |= own
        copies = (name for name, copied in wiring.copies.items() if copied == ALARMS)
        outputs |= dict.fromkeys([ALARMS, *copies], amends.alarms)
    requests = stacked([amends.requests, outputs.pop(REQUESTS, None)])
    return Released(position, now, outputs, requests)


class _StandIn(Step):
    """Has a step see a round with no rows, and gives these in the place of its own."""

    def __init__(self, node: Node, step: Step, rows: pl.DataFrame | None) -> None:
        super().__init__(node, step.context)
        self.sources, self._step = step.sources, step
        self._rows = rows

    def process(self, *batches: Batch) -> Batch:
        progress = self._step.process(*(Batch(None, each.progress) for each in batches)).progress
        if (rows := self._rows) is not None:
            rows = with_arrays(rows, {EVENT: np.ones(rows.height, np.int64)})
        return Batch(rows, progress)
