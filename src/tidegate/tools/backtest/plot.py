"""One panel of the page, as SVG: a key's values, and under them a lane for each trial."""

from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from html import escape
from itertools import groupby
from math import ceil, floor, log10
from zoneinfo import ZoneInfo

import polars as pl

from tidegate.frozen import frozen
from tidegate.plan.datetimes import to_datetime
from tidegate.plan.windows import DAY, HOUR, MINUTE, SECOND
from tidegate.tools.backtest.subjects import Curve, Lane
from tidegate.tools.backtest.trial import SENT

WIDTH = 820
"""Of the plotted part. No more points or marks are drawn than it has pixels."""
_LEFT, _RIGHT, _TOP = 112, 28, 10
_CHART, _LANE, _AXIS, _GAP = 110, 24, 26, 14
_LABEL_LETTERS = 17
_GAP_STEPS = 12
"""A curve breaks off where it has no value for this many of its usual steps."""
_STEPS = (
    *(count * SECOND for count in (1, 2, 5, 10, 15, 30)),
    *(count * MINUTE for count in (1, 2, 5, 10, 15, 30)),
    *(count * HOUR for count in (1, 2, 3, 6, 12)),
    *(count * DAY for count in (1, 2, 7, 14, 28, 91, 182, 364)),
)


@frozen
class Axis:
    start: int
    end: int
    zone: str

    def pixel(self, instant: pl.Expr) -> pl.Expr:
        return ((instant - self.start) / max(self.end - self.start, 1) * WIDTH).round().cast(int)

    def local(self, instant: int) -> datetime:
        return to_datetime(instant).astimezone(ZoneInfo(self.zone))

    def spelt(self, instant: int) -> str:
        return f"{self.local(instant):%Y-%m-%d %H:%M:%S}"

    def ticks(self) -> Iterator[tuple[float, str]]:
        length = max(self.end - self.start, 1)
        step = next((step for step in _STEPS if length / step <= 8), length // 8)
        form = "%H:%M:%S" if step < MINUTE else "%H:%M" if step < DAY else "%Y-%m-%d"
        offset = (self.local(self.start).utcoffset() or timedelta()) // timedelta(microseconds=1)
        for instant in range(self.start + -(self.start + offset) % step, self.end + 1, step):
            moment = self.local(instant)
            is_midnight = (moment.hour, moment.minute, moment.second) == (0, 0, 0)
            text = f"{moment:%b} {moment.day}" if is_midnight and step < DAY else f"{moment:{form}}"
            yield (instant - self.start) / length * WIDTH, text


def panel(title: str, curves: Sequence[Curve], lanes: Sequence[Lane], axis: Axis) -> str:
    lanes_top = len(curves) * (_CHART + _GAP)
    bottom = lanes_top + len(lanes) * _LANE
    parts = []
    for x, text in axis.ticks():
        parts.append(f'<path class="grid" d="M{x:.1f} 0V{bottom}"/>')
        parts.append(f'<text x="{x:.1f}" y="{bottom + 16}" text-anchor="middle">{text}</text>')
    for index, curve in enumerate(curves):
        shaded = _spans(lanes[0].spans, axis, _CHART, "shade") if len(lanes) == 1 else ""
        parts.append(_at(index * (_CHART + _GAP), shaded + _curve(curve)))
    for index, lane in enumerate(lanes):
        parts.append(_at(lanes_top + index * _LANE, _lane(lane, axis)))
    box = f"{-_LEFT} {-_TOP} {_LEFT + WIDTH + _RIGHT} {_TOP + bottom + _AXIS}"
    return f'<svg viewBox="{box}" role="img" aria-label="{escape(title)}">{"".join(parts)}</svg>'


def _at(y: int, content: str) -> str:
    return f'<g transform="translate(0 {y})">{content}</g>'


def _label(text: str, x: int, y: float, anchor: str) -> str:
    shown = text if len(text) <= _LABEL_LETTERS else text[: _LABEL_LETTERS - 1] + "…"
    return (
        f'<text class="name" x="{x}" y="{y}" text-anchor="{anchor}">'
        f"<title>{escape(text)}</title>{escape(shown)}</text>"
    )


def _curve(curve: Curve) -> str:
    extremes = curve.points.select(pl.col("low").min(), pl.col("high").max()).row(0)
    low, high = min([*extremes, *curve.limits]), max([*extremes, *curve.limits])
    margin = (high - low) * 0.06 or max(abs(high) * 0.06, 1)
    low, high = low - margin, high + margin

    def y(value: float) -> str:
        return f"{(high - value) / (high - low) * _CHART:.1f}"

    parts = [_label(curve.name, -_LEFT + 2, 10, "start")]
    for value in _round_numbers(low, high):
        parts.append(f'<path class="grid" d="M0 {y(value)}H{WIDTH}"/>')
        parts.append(f'<text x="-8" y="{y(value)}" dy="4" text-anchor="end">{value:.6g}</text>')
    parts += (f'<path class="limit" d="M0 {y(limit)}H{WIDTH}"/>' for limit in curve.limits)
    step = pl.col("pixel").diff()
    is_gap = (step > pl.max_horizontal(step.median() * _GAP_STEPS, _GAP_STEPS)).fill_null(True)
    path = "".join(
        f"{'M' if after_gap else 'L'}{pixel} {'V'.join(h for h, _ in groupby(map(y, values)))}h0"
        for pixel, *values, after_gap in curve.points.with_columns(gap=is_gap).iter_rows()
    )
    return "".join(parts) + f'<path class="curve" d="{path}"/>'


def _round_numbers(low: float, high: float) -> list[float]:
    unit = 10.0 ** floor(log10((high - low) / 4))
    step = next(unit * times for times in (1, 2, 5, 10) if (high - low) / (unit * times) <= 4.5)
    return [count * step for count in range(ceil(low / step), floor(high / step) + 1)]


def _lane(lane: Lane, axis: Axis) -> str:
    marks = lane.actions.group_by(
        pixel=axis.pixel(pl.col("time").to_physical()), sent=pl.col("status") == SENT
    ).agg(pl.col("time").to_physical().first(), pl.first("target", "action", "args"), pl.len())
    parts = [_label(lane.label, -8, 16, "end"), f'<path class="grid" d="M0 12H{WIDTH}"/>']
    parts.append(_at(6, _spans(lane.spans, axis, 12, "span")))
    for pixel, sent, time, target, action, args, count in marks.sort("sent", "pixel").iter_rows():
        more = f", and {count - 1:,} more" if count > 1 else ""
        text = escape(f"{axis.spelt(time)} {target} {action} {args}{more}")
        parts.append(
            f'<path class="{"sent" if sent else "held"}" d="M{pixel} 7l4 5l-4 5l-4 -5z">'
            f"<title>{text}</title></path>"
        )
    return "".join(parts)


def _spans(spans: pl.DataFrame, axis: Axis, height: int, style: str) -> str:
    bars = spans.group_by(left=axis.pixel(pl.col("start"))).agg(
        pl.col("start").min(), pl.col("end").max(), right=axis.pixel(pl.col("end").max())
    )
    return "".join(
        f'<rect class="{style}" x="{left}" width="{max(right - left, 1)}" height="{height}">'
        f"<title>In alarm from {axis.spelt(start)} to {axis.spelt(end)}</title></rect>"
        for left, start, end, right in bars.sort("left").iter_rows()
    )
