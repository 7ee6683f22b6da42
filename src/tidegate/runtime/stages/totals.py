"""The report of a cluster's run: the sum of its batches."""

from collections import Counter
from collections.abc import Iterable, Mapping

import polars as pl

from tidegate.runtime.outputs import COUNTED_ALARMS, Output
from tidegate.runtime.report import FIRST_CAUSES, Cause, Counts, Report, Tally
from tidegate.runtime.stages.ledger import Ledger


class Totals:
    def __init__(self, outputs: Iterable[Output] = ()) -> None:
        self.tally = Tally()
        self._inputs: dict[str, Counts] = {}
        self._outputs = Counter({each.name: 0 for each in outputs if each.open})
        self._causes: dict[tuple[str, str], list[Cause]] = {}
        self._alarms, self._failed = Counter[str](), 0
        self._untimed: dict[str, None] = {}

    def add(self, ledger: Ledger, near: Mapping[str, pl.DataFrame]) -> None:
        """`near` are the rows that the driver gave to its outputs."""
        for place, counts in ledger.counts.items():
            stream = ledger.feeds[place].stream
            self._inputs[stream] = self._inputs.get(stream, Counts()) + counts
        for key, causes in ledger.causes.items():
            self._causes[key] = [*self._causes.get(key, ()), *causes][:FIRST_CAUSES]
        written = {
            name: each.rows for name, each in ledger.written.items() if name != COUNTED_ALARMS
        }
        self._outputs.update(written | {name: rows.height for name, rows in near.items()})
        for each in ledger.written.values():
            self._alarms.update(each.alarms)
        self._failed += ledger.failed
        untimed = (each.split.feed for each in ledger.reads.values() if each.untimed)
        self._untimed |= dict.fromkeys(ledger.feeds[place].stream for place in untimed)

    def add_actions(self, rows: pl.DataFrame, outputs: Iterable[str]) -> None:
        self.tally.add_actions(rows)
        self._outputs.update(dict.fromkeys(outputs, rows.height))

    @property
    def report(self) -> Report:
        return Report(
            dict(self._inputs),
            dict(self._outputs),
            self._failed,
            tuple(cause for causes in self._causes.values() for cause in causes),
            alarms=dict(sorted(self._alarms.items(), reverse=True)),
            actions=self.tally.actions,
            failures=self.tally.failures,
            untimed=tuple(self._untimed),
        )
