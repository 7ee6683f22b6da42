"""A backtest as one HTML file. It has no script, and loads nothing."""

from collections.abc import Iterator, Sequence
from html import escape
from pathlib import Path

import polars as pl

from tidegate.formats.rendering import as_text
from tidegate.tools.backtest.plot import Axis, panel
from tidegate.tools.backtest.subjects import MAX_PANELS, panels_of, period_of, subjects_of
from tidegate.tools.backtest.trial import Trial, differences, spelt_length

MAX_ROWS = 500
_ACTION = ("time", "rule", "target", "action", "args", "status", "reason")
_POLICY = "default-src 'none'; style-src 'unsafe-inline'"
_KEY = {
    "value": '<path class="curve" d="M0 9L7 3L14 8L22 2"/>',
    "limit": '<path class="limit" d="M0 6H22"/>',
    "in alarm": '<rect class="span" width="22" height="12"/>',
    "action": '<path class="sent" d="M11 0l5 6l-5 6l-5 -6z"/>',
    "action held back": '<path class="held" d="M11 1l4 5l-4 5l-4 -5z"/>',
}


def page(name: str, trials: Sequence[Trial], *, compared: bool) -> str:
    """With `compared`, the trials are of the old version and the new."""
    style = Path(__file__).with_name("page.css").read_text(encoding="utf-8")
    title = escape(f"Backtest of {name}")
    head = (
        '<!doctype html><html lang="en"><meta charset="utf-8">',
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        f"<title>{title}</title><style>\n{style}</style><h1>{title}</h1>",
    )
    return "\n".join([*head, *_body(trials, compared), "</html>\n"])


def _body(trials: Sequence[Trial], compared: bool) -> Iterator[str]:
    last, period = trials[-1], period_of(trials)
    if period is None:
        yield "<p>There are no rows in this period.</p>"
        return
    zone, counts = last.program.zone, last.report.total
    axis = Axis(*period, zone)
    yield (
        f"<p>{axis.spelt(axis.start)} to {axis.spelt(axis.end)} ({escape(zone)}). "
        f"Rows read: {counts.read:,}; rejected: {counts.rejected:,}. Nothing was sent.</p>"
    )
    heading = "version" if compared else "with"
    rules = pl.concat(t.by_rule.select(pl.lit(t.label).alias(heading), pl.all()) for t in trials)
    yield from _table("Rules", rules if len(trials) > 1 else rules.drop(heading), zone)
    if compared:
        yield from _table("Actions that differ", differences(*trials)[["change", *_ACTION]], zone)
    yield from _panels(trials, axis)
    if len(trials) == 1:
        yield from _table("Alarms", last.alarms.drop("version"), zone)
        yield from _table("Actions", last.actions.select(_ACTION), zone)


def _panels(trials: Sequence[Trial], axis: Axis) -> Iterator[str]:
    subjects = subjects_of(trials)
    shown = subjects.head(MAX_PANELS).sort("order", "key").select("rule", "key").rows()
    key = (
        f'<svg class="key" viewBox="0 0 22 12">{mark}</svg>{name}' for name, mark in _KEY.items()
    )
    yield f"<h2>Over time</h2><p>{''.join(key)}</p>"
    if subjects.height > MAX_PANELS:
        yield f"<p>These are the {MAX_PANELS} busiest of {subjects.height:,} rules and keys.</p>"
    panels = panels_of(trials, shown, axis.pixel, (axis.start, axis.end))
    for (rule, key_text), curves, lanes in panels:
        yield f"<h3>{escape(rule)} <span>{escape(key_text or '')}</span></h3>"
        yield panel(f"{rule} {key_text or ''}", curves, lanes, axis)


def _table(title: str, rows: pl.DataFrame, zone: str) -> Iterator[str]:
    yield f"<h2>{title}</h2>"
    if not rows.height:
        yield "<p>None.</p>"
        return
    if rows.height > MAX_ROWS:
        yield f"<p>The first {MAX_ROWS} of {rows.height:,}. --output writes them all.</p>"
    columns = [column for column in rows.head(MAX_ROWS) if column.null_count() < len(column)]
    styles = list(map(_style, columns))
    names = (column.name.replace("_", " ") for column in columns)
    yield "<table>" + _row("th", list(names), styles)
    for cells in zip(*(_texts(column, zone) for column in columns), strict=True):
        yield _row("td", cells, styles)
    yield "</table>"


def _row(tag: str, cells: Sequence[str | None], styles: Sequence[str]) -> str:
    pairs = zip(cells, styles, strict=True)
    return "<tr>" + "".join(f"<{tag}{style}>{escape(cell or '')}</{tag}>" for cell, style in pairs)


def _style(column: pl.Series) -> str:
    if column.dtype.is_numeric() or column.dtype == pl.Duration:
        return ' class="number"'
    return ' class="whole"' if column.name in ("time", "status", "state", "change") else ""


def _texts(column: pl.Series, zone: str) -> Sequence[str | None]:
    if column.dtype == pl.Duration:
        return list(map(spelt_length, column.to_physical()))
    if column.dtype.is_integer():
        return [f"{count:,}" for count in column]
    return as_text(column, zone).to_list()
