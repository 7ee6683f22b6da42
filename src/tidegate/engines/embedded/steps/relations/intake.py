"""Holds a relation's changes until their instant is complete."""

import numpy as np
import polars as pl

from tidegate.columnar.arrays import integers
from tidegate.engines.embedded.batch import AT, CHANGE_COLUMNS, EVENT, ROW, untracked
from tidegate.engines.embedded.progress import Progress
from tidegate.engines.embedded.state import Number, TimerIndex
from tidegate.engines.embedded.state.timers import DUE
from tidegate.engines.embedded.steps.base import Step, released
from tidegate.engines.embedded.steps.relations.changes import DAWN, Changes, by_moment, stamped
from tidegate.engines.embedded.steps.relations.copies import Copies
from tidegate.plan.nodes import Aggregate, Filter, Node, Project, Sort
from tidegate.plan.nodes.relations import Origin
from tidegate.plan.polars_types import polars_schema


class Gate:
    def __init__(self, step: Step, name: str) -> None:
        self._waiting = step.keeps(f"{name}/waiting", TimerIndex())
        self.watermark = step.keeps(f"{name}/watermark", Number(DAWN))

    def passed(self, rows: pl.DataFrame | None, progress: Progress) -> pl.DataFrame | None:
        """Return complete moments in order. A table that is read again changes in the next."""
        if rows is not None:
            at = np.maximum(integers(rows[AT]), self.watermark.value)
            self._waiting.push(stamped(untracked(rows), {AT: at, DUE: at + 1}))
        self.watermark.value = progress.watermark
        due = self._waiting.pop(progress.watermark)
        return None if due is None else released(by_moment(due), progress)


class Numbering:
    """Numbers a source's rows afresh, unless it is known to give them as `Changes` need."""

    def __init__(self, step: Step, name: str, source: Node) -> None:
        identity = [ROW, *source.schema.names]
        self._copies = None if _is_numbered(source) else Copies(step, name, identity)
        hidden = dict.fromkeys((*CHANGE_COLUMNS, DUE, EVENT), pl.Int64())
        self._nothing = Changes(pl.DataFrame(schema={**polars_schema(source.schema), **hidden}))

    def changes(self, rows: pl.DataFrame | None) -> Changes:
        if rows is None:
            return self._nothing
        return Changes(self._copies.matched(rows) if self._copies else rows).netted()


class Intake:
    """One input of a step."""

    def __init__(self, step: Step, name: str, source: Node) -> None:
        self._gate, self._numbering = Gate(step, name), Numbering(step, name, source)

    def changes(self, rows: pl.DataFrame | None, progress: Progress) -> Changes:
        return self._numbering.changes(self._gate.passed(rows, progress))


def _is_numbered(node: Node) -> bool:
    while isinstance(node, Project | Filter | Sort):
        node = node.input
    return isinstance(node, Origin | Aggregate)
