"""Each operator on each kind of input. The files are Parquet, so that reading counts for little."""

import tomllib
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from benchmarks.hard.inputs import parquet_file
from benchmarks.hard.trials import OURS, RESULT, Case, Trial
from benchmarks.programs import TIDEGATE
from benchmarks.queries import Input, Query

_LISTED = tomllib.loads(Path(__file__).with_suffix(".toml").read_text())


@dataclass(frozen=True)
class Operator:
    name: str
    label: str
    sql: str
    duckdb: str | None = None
    inputs: tuple[str, ...] = ("readings",)
    skips: tuple[str, ...] = ()

    def case(self, kind: str, rows: int) -> Case:
        return Case(f"{self.name}-{kind.replace(' ', '-')}", rows, partial(self._trial, kind))

    def _trial(self, kind: str, data: Path, folder: Path, rows: int) -> Trial:
        files = {name: parquet_file(data, rows, kind, name) for name in self.inputs}
        query = Query({name: Input(**_LISTED["inputs"][name]) for name in files}, self.sql)
        (folder / "query.sql").write_text(query.tidegate_program(files, watermark=False))
        views = ", ".join(f"{name} AS (FROM '{path}')" for name, path in files.items())
        return Trial(
            {OURS: [TIDEGATE, "run", "query.sql", "--output", f"result={RESULT}"]},
            f"WITH {views} FROM ({self.duckdb or self.sql})",
            is_peer=True,
        )


OPERATORS = {name: Operator(name, **fields) for name, fields in _LISTED["operators"].items()}
