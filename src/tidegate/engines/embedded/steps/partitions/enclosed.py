"""Runs several steps as one."""

from dataclasses import replace

import numpy as np
import polars as pl

from tidegate.columnar.arrays import integers
from tidegate.engines.embedded.batch import Batch, watermarks_met
from tidegate.engines.embedded.state import TimerIndex
from tidegate.engines.embedded.state.timers import DUE
from tidegate.engines.embedded.steps import build_steps
from tidegate.engines.embedded.steps.base import Context, Step
from tidegate.engines.embedded.steps.relations.origins import StreamStep
from tidegate.engines.embedded.steps.relations.slide import SlideStep
from tidegate.plan.nodes import Node, Plan
from tidegate.plan.nodes.partitions import Enclosed, StandIn
from tidegate.plan.nodes.relations import Origin


class EnclosedStep(Step):
    def __init__(self, node: Enclosed, context: Context) -> None:
        super().__init__(node, context)
        self._body = node.body
        self._stand_ins = [StandIn.of(source, place) for place, source in enumerate(node.sources)]
        self._steps = build_steps(Plan({"": node.body}, context.zone), context.set_aside)
        for inner, step in self._steps.items():
            step.context = replace(step.context, stream=context.stream)
            for name, part in step.state.items():
                self.keeps(f"{inner.id}/{name}", part)
        origins = {each.input: each for each in self._steps if isinstance(each, Origin)}
        self._spans = [
            _Span(origins[each], self._steps[origins[each]], self.keeps(each.name, TimerIndex()))
            for each in self._stand_ins[: len(node.bounds)]
        ]

    def process(self, *batches: Batch) -> Batch:
        known: dict[Node, Batch] = dict(zip(self._stand_ins, batches, strict=False))
        for span, bounds in zip(self._spans, batches[len(known) :], strict=True):
            span.follow(bounds)
        for node, step in self._steps.items():
            known[node] = step.process(*(known[source] for source in step.sources))
        return known[self._body]


class _Span:
    """Tells an origin of the whole stream's first and last instants, as each is complete."""

    def __init__(self, origin: Origin, step: Step, waiting: TimerIndex) -> None:
        assert origin.time_column is not None
        assert isinstance(step, SlideStep | StreamStep)
        self._time, self._step, self._waiting = origin.time_column, step, waiting

    def follow(self, bounds: Batch) -> None:
        if bounds.rows is not None:
            times, met = integers(bounds.rows[self._time]), watermarks_met(bounds.rows)
            drops_late = isinstance(self._step, SlideStep)
            instants = times[times >= met] if drops_late else np.maximum(times, met)
            self._waiting.push(pl.DataFrame({DUE: instants + 1}))
        if (due := self._waiting.pop(bounds.progress.watermark)) is not None:
            self._step.include(integers(due[DUE]) - 1)
