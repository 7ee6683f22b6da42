"""The rows of the built-in streams `rejected` and `late`."""

from collections import defaultdict
from collections.abc import Collection

import polars as pl

from tidegate.catalog.built_in import SET_ASIDE_SCHEMA
from tidegate.project.program import Binding
from tidegate.project.settings.secrets import Secrets
from tidegate.runtime.records.arrivals import Arrival
from tidegate.runtime.report import FIRST_CAUSES, Cause


class SetAsideRows:
    """Keeps the first causes for the report, and every row for a stream that something reads."""

    def __init__(self, listened: Collection[str], secrets: Secrets) -> None:
        self.causes: defaultdict[tuple[str, str], list[Cause]] = defaultdict(list)
        """By built-in stream and by feed, or by query for derived rows."""
        self.failed = 0
        self._listened = listened
        self._secrets = secrets
        self._waiting: defaultdict[str, list[pl.DataFrame]] = defaultdict(list)

    def add(self, stream: str, binding: Binding, arrival: Arrival, reasons: pl.DataFrame) -> None:
        if stream not in self._listened:
            # Finding a record's line and bytes is work that a mere count does not need.
            reasons = reasons.head(FIRST_CAUSES - len(self.causes[stream, binding.feed]))
        if reasons.height:
            origins = arrival.origins(reasons["record"].to_numpy())
            rows = origins.with_columns(reasons["reason"], input=pl.lit(binding.stream))
            self.keep(stream, binding.feed, rows)

    def add_failed(self, rows: pl.DataFrame) -> None:
        """Take derived rows on which an expression failed. They have no place in any input."""
        self.failed += rows.height
        self.keep("rejected", "", rows.with_columns(position=pl.lit(None, pl.String)))

    def take(self) -> dict[str, pl.DataFrame]:
        waiting, self._waiting = self._waiting, defaultdict(list)
        return {stream: pl.concat(frames) for stream, frames in waiting.items()}

    def keep(self, stream: str, feed: str, rows: pl.DataFrame) -> None:
        rows = rows.select(SET_ASIDE_SCHEMA.names)
        if references := self._secrets.references:
            rows = rows.with_columns(pl.col("position", "reason").str.replace_many(references))
        causes = self.causes[stream, feed]
        first = rows.head(FIRST_CAUSES - len(causes)).drop("raw")
        causes += (Cause(stream, *values) for values in first.rows())
        if stream in self._listened:
            self._waiting[stream].append(rows)
