"""Holds a model's rows until they have all come, and then gives the model."""

import numpy as np
import polars as pl

from tidegate.columnar.frames import with_arrays
from tidegate.engines.embedded.batch import EVENT, Batch
from tidegate.engines.embedded.progress import END_OF_TIME
from tidegate.engines.embedded.state import Number, TimerIndex
from tidegate.engines.embedded.steps.base import Context, Step, Steps, emit
from tidegate.engines.training.failures import reported_at
from tidegate.engines.training.fitting import fit
from tidegate.plan.nodes.training import Train
from tidegate.plan.polars_types import polars_schema


class TrainStep(Step):
    def __init__(self, node: Train, context: Context) -> None:
        super().__init__(node, context)
        self._node, self._columns = node, node.input.schema.names
        self._rows = self.keeps("rows", TimerIndex())
        self._models = self.keeps("models", Number())

    def process(self, *batches: Batch) -> Batch:
        (batch,), progress = batches, batches[0].progress
        if batch.rows is not None:
            self._rows.push(self.waiting_for_window(batch.rows, None))
        if progress.watermark < END_OF_TIME or self._models.take(1)[0]:
            return Batch(None, progress)
        from tidegate.engines.training.scikit import ScikitRows

        rows = self._rows.pop(END_OF_TIME)
        values = np.empty((0, 0)) if rows is None else rows[self._columns].to_numpy()
        with reported_at(self._node):
            model = fit(ScikitRows(values), **self._node.recipe)
        row = pl.DataFrame([model], polars_schema(self._node.schema))
        event = progress.reached(np.array([END_OF_TIME]))
        return emit(self._node, with_arrays(row, {EVENT: event}), progress)


STEPS: Steps = {Train: TrainStep}
