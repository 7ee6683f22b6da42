"""The values that rules look at, set aside on disk until it is known which are to be plotted."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence

import polars as pl

from tidegate.catalog import Catalog
from tidegate.catalog.built_in import ALARMS
from tidegate.plan import builder
from tidegate.plan.expressions import Call, Column, Computation, Expression, Literal
from tidegate.plan.nodes import Node, Plan
from tidegate.plan.nodes.rules import Rules, Trigger
from tidegate.plan.types import BOOLEAN, is_numeric
from tidegate.storage.frame_file import FrameFile

Subject = tuple[str, str | None]
"""A rule and a key."""

_TIME, _KEY = "\x1etime", "\x1ekey"
_MOST_CURVES = 3
_COMPARISONS = ("<", "<=", ">", ">=")


class Values:
    """Unless it is to `keep` them, it learns only when they begin and end."""

    def __init__(self, catalog: Catalog, *, keep: bool) -> None:
        self.ends: list[int] = []
        self._keep = keep
        self._triggers: dict[str, Trigger] = {}
        self._output_of: dict[str, str] = {}
        self._files: defaultdict[str, FrameFile] = defaultdict(FrameFile)
        columns: defaultdict[str, dict[str, Expression]] = defaultdict(dict)
        sources: dict[str, Node] = {}
        roots = filter(None, (catalog.stream(ALARMS), catalog.requests))
        for node in Plan({root.id: root for root in roots}).nodes:
            if isinstance(node, Rules) and node.time_column:
                for trigger in node.triggers:
                    name = f"values {node.id} {trigger.key.id if keep else ''}"
                    self._triggers[trigger.name], self._output_of[trigger.name] = trigger, name
                    sources[name] = node.input
                    columns[name][_TIME] = node.input.column(node.time_column)
                    if keep:
                        columns[name] |= {_KEY: trigger.key, **_plotted(trigger)}
        self.outputs = {
            name: builder.project(sources[name], columns[name].items()) for name in sources
        }

    def take(self, output: str, rows: pl.DataFrame) -> None:
        times = rows[_TIME].to_physical().drop_nulls()
        if len(times):
            ends = [*self.ends, *times.sort()[[0, -1]]]
            self.ends = [min(ends), max(ends)]
            if self._keep:
                self._files[output].append(rows)

    def first_key(self, rule: str) -> str | None:
        frames = self._files.get(self._output_of.get(rule, ""), ())
        return next((rows[_KEY][0] for rows in frames), None)

    def limits(self, rule: str, column: str) -> Iterator[float]:
        trigger = self._triggers.get(rule)
        for condition in filter(None, (trigger.when, trigger.until)) if trigger else ():
            yield from _compared_with(condition, column)

    def points(
        self,
        subjects: Sequence[Subject],
        pixel: Callable[[pl.Expr], pl.Expr],
        period: tuple[int, int],
    ) -> dict[Subject, dict[str, pl.DataFrame]]:
        """Return, by column, the first, least, greatest and last value at each pixel."""
        found: defaultdict[Subject, dict[str, pl.DataFrame]] = defaultdict(dict)
        time = pl.col(_TIME).to_physical()
        for output, file in self._files.items():
            own = [each for each in subjects if self._output_of.get(each[0]) == output]
            if not any(_plotted(self._triggers[rule]) for rule, _ in own):
                continue
            keys = pl.Series([key for _, key in own], dtype=pl.String).implode()
            is_shown = time.is_between(*period) & pl.col(_KEY).is_in(keys, nulls_equal=True)
            shown = pl.concat(_by_pixel(rows.filter(is_shown), pixel(time)) for rows in file)
            for rule, key in own:
                for column in _plotted(self._triggers[rule]):
                    of_subject = pl.col(_KEY).eq_missing(pl.lit(key, pl.String))
                    rows = shown.filter(of_subject, pl.col("column") == column)
                    if rows.height:
                        found[rule, key][column] = _merged(rows)
        return found

    def close(self) -> None:
        for file in self._files.values():
            file.close()


def _plotted(trigger: Trigger) -> dict[str, Expression]:
    shown = [
        (name, value)
        for name, value in trigger.evidence
        if (is_numeric(value.type) or value.type == BOOLEAN)
        and value.columns.isdisjoint(trigger.key.columns)
    ]
    return dict(shown[:_MOST_CURVES])


def _compared_with(term: Computation, column: str) -> Iterator[float]:
    if isinstance(term, Call) and term.function.name in _COMPARISONS:
        for value, limit in (term.arguments, term.arguments[::-1]):
            is_plain = isinstance(value, Column) or (
                isinstance(value, Call) and value.function.name == "cast"
            )
            is_number = isinstance(limit, Literal) and is_numeric(limit.type)
            if is_plain and is_number and value.columns == {column} and isinstance(limit, Literal):
                yield from [] if limit.value is None else [float(limit.value)]
    for operand in term.operands:
        yield from _compared_with(operand, column)


def _by_pixel(rows: pl.DataFrame, pixel: pl.Expr) -> pl.DataFrame:
    numbers = rows.with_columns(pl.exclude(_TIME, _KEY).cast(pl.Float64))
    long = numbers.unpivot(index=[_TIME, _KEY], variable_name="column", value_name="\x1evalue")
    value = pl.col("\x1evalue").cast(pl.Float64)
    return (
        long.filter(value.abs() < 1e300)
        .group_by(_KEY, "column", pixel=pixel, maintain_order=True)
        .agg(first=value.first(), low=value.min(), high=value.max(), last=value.last())
    )


def _merged(parts: pl.DataFrame) -> pl.DataFrame:
    extremes = pl.first("first"), pl.min("low"), pl.max("high"), pl.last("last")
    return parts.group_by("pixel").agg(extremes).sort("pixel")
