"""A batch job has no late rows, so files that have some cannot be exported."""

import polars as pl

from tidegate.dialects.dialect import FLINK
from tidegate.engines.embedded.expressions import Evaluator
from tidegate.export.flink.computed_times import ComputedTime
from tidegate.export.sampling import start_of
from tidegate.plan.windows import MILLISECOND
from tidegate.project.program import Binding


def require_no_late_row(binding: Binding, watermark: ComputedTime | None, grid: int) -> None:
    """Look at the start of the files for rows that a run would not take as a batch job does.

    Windows end on multiples of `grid`, if it is not 0. In a window's last millisecond, a row that
    is level with the watermark is late too.
    """
    latest = None
    for chunk in start_of(binding, watermark.value.columns if watermark else ()):
        if chunk.shown_twice:
            hint = "write the times with their offsets"
            raise FLINK.refusal("times with no offset in an hour that the clocks repeat", hint=hint)
        if watermark is None:
            continue
        good = chunk.rows if chunk.causes is None else chunk.rows.filter(chunk.causes.is_null())
        computed, _ = Evaluator([("time", watermark.value)], binding.source.zone)(good)
        times = pl.concat([pl.Series([latest], dtype=pl.Int64), computed["time"].to_physical()])
        met = times.cum_max().shift() - watermark.delay
        is_behind = times < met
        if grid:
            is_behind |= (times == met) & ((times + MILLISECOND) % grid == 0)
        if is_behind.any():
            hint = "Flink cannot tell which are late: lengthen the delay, or add --order time"
            raise FLINK.refusal("a file with rows that are behind its watermark", hint=hint)
        latest = times.max()
