"""Runs a context or a controller."""

import numpy as np
import polars as pl

from tidegate.columnar.arrays import integers
from tidegate.columnar.frames import as_column, stacked, with_arrays, without
from tidegate.engines.embedded.batch import EVENT, MET, Batch
from tidegate.engines.embedded.progress import NO_WATERMARK, Progress
from tidegate.engines.embedded.state import Number
from tidegate.engines.embedded.steps.base import Context, Step, emit
from tidegate.engines.embedded.steps.contexts.actors import Running
from tidegate.engines.embedded.steps.contexts.requests import Requests
from tidegate.engines.embedded.steps.contexts.settling import Moments, Settling, Turn, in_order
from tidegate.plan.behaviour import ACTIVATION, Activations, Reactions
from tidegate.plan.nodes import Node
from tidegate.plan.nodes.contexts import TIME, Activate
from tidegate.plan.polars_types import INSTANT
from tidegate.plan.windows import MILLISECOND


class ActivateStep(Step):
    def __init__(self, node: Activate, context: Context) -> None:
        super().__init__(node, context)
        self._node = node
        self._settled = self.keeps("settled", Number(NO_WATERMARK))
        self._settling = Settling(node, self._settled)
        *pulled, own = node.actors
        self._requests = Requests(self, own) if own.is_controller else None
        self._actors: dict[str, Running] = {}
        for actor in pulled:
            self._actors[actor.name] = Running(self, node, actor, self._actors, None)
        self._own = self._actors[own.name] = Running(self, node, own, self._actors, self._take)
        self._given: list[pl.DataFrame] = []

    def process(self, *batches: Batch) -> Batch:
        inputs = dict(zip(self.sources, batches, strict=True))
        before = self._settled.value
        settled = self._settling.advance(inputs) if self._node.waits else None
        turn = Turn(inputs, settled, before, self.context.round.retained)
        actors = self._actors.values()
        lanes = [lane for rank, actor in enumerate(actors) for lane in actor.begin(turn, rank)]
        for lane, part in in_order(lanes):
            lane.run(part)
        for actor in actors:
            actor.end()
        rows, self._given = stacked(self._given), []
        if rows is not None and (integers(rows[MET]) == NO_WATERMARK).all():
            rows = without(rows, MET)
        return emit(self._node, rows, self._progress(turn))

    def due(self) -> int | None:
        contracts = (each for actor in self._actors.values() for each in actor.contracts.values())
        instants = [due for contract in contracts for due in contract.due() if due is not None]
        return self._settling.watermark_for(min(instants)) if instants else None

    def replace_table(self, source: Node) -> bool:
        listed = [known for known in self._own.known.values() if known.instances.declared == source]
        for known in listed:
            known.forget_declared()
        return bool(listed)

    def _progress(self, turn: Turn) -> Progress:
        if turn.settled is None or turn.settled.watermark == NO_WATERMARK:
            return self._settling.slowest(turn.batches)
        return turn.settled.held_back(MILLISECOND)

    def _take(self, moments: Moments, activations: Activations, reactions: Reactions) -> None:
        rows = reactions.commands if self._requests else reactions.published
        if rows is None or not rows.height:
            return
        if self._requests:
            rows = self._requests(rows, activations)
        moments = moments[integers(rows[ACTIVATION])]
        met = np.full(rows.height, NO_WATERMARK) if moments.met is None else moments.met
        rows = rows.hstack([as_column(moments.times, TIME).cast(INSTANT)])
        self._given.append(with_arrays(rows, {EVENT: moments.events, MET: met}))
