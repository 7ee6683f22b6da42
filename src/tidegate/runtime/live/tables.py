"""The tables of a live run, as the journal last had them."""

from collections.abc import Mapping
from dataclasses import dataclass

import polars as pl

from tidegate.engines.embedded import Outcome
from tidegate.engines.embedded.live.engine import LiveEngine
from tidegate.plan.polars_types import no_rows
from tidegate.runtime.live.lanes import Gate, already_admitted
from tidegate.runtime.live.wiring import Wiring


@dataclass
class Table:
    gate: Gate
    rows: pl.DataFrame

    def save(self) -> pl.DataFrame:
        return self.rows

    def load(self, saved: pl.DataFrame) -> None:
        self.rows = saved


class Tables(dict[str, Table]):
    """All are kept, because what is computed from two is computed again when either changes."""

    def __init__(self, wiring: Wiring, gates: Mapping[str, Gate]) -> None:
        super().__init__()
        self.changed: set[str] = set()
        for name in wiring.tables:
            gate = next(each for each in gates.values() if each.binding.stream == name)
            self[name] = Table(gate, no_rows(gate.schema))

    def replace(self, name: str, rows: pl.DataFrame) -> None:
        self[name].rows = rows
        self.changed.add(name)

    def load(self, engine: LiveEngine) -> Outcome:
        outcome = engine.load_tables({name: table.rows for name, table in self.items()})
        for name in sorted(self.changed):
            table = self[name]
            table.gate.open(already_admitted(table.rows))
            table.gate.settle(table.rows.height, outcome, name)
        self.changed.clear()
        return outcome
