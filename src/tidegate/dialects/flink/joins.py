"""Joins. The sides share no name of the plan's, but may share those that were added for Flink."""

from __future__ import annotations

import re
from dataclasses import replace

from tidegate.dialects.dialect import FLINK
from tidegate.dialects.expressions import Printer
from tidegate.dialects.flink.views import Script, View, aliased, quoted, select
from tidegate.dialects.flink.windows import (
    TIES,
    length,
    require_plain_keys,
    require_time,
    require_window,
)
from tidegate.plan.expressions import Or, conjuncts
from tidegate.plan.names import unused
from tidegate.plan.nodes import IntervalJoin, Join, TableJoin, TemporalJoin, WindowJoin
from tidegate.plan.windows import MILLISECOND

_NEXT_ROW = "ROWS BETWEEN 1 FOLLOWING AND 1 FOLLOWING"
_KEPT_FOR_EVER = "Flink keeps every row of a live stream that it joins with a table."
_MAY_BECOME_OR = re.compile(r"\b(OR|IN|CASE|IF|COALESCE|NULLIF|DISTINCT|NOT\b.*\bAND)\b")


def table_join(script: Script, name: str, node: TableJoin, left: View, right: View) -> View:
    if script.live:
        if node.kind not in ("inner", "semi"):
            hint = "Flink does not wait for the table, and would take rows back: use an inner join"
            raise FLINK.refusal(f"a {node.kind} join of a live stream with a table", hint=hint)
        script.note(_KEPT_FOR_EVER, node.span)
    return replace(_join(script, name, node, left, right, []), timed=False)


def window_join(script: Script, name: str, node: WindowJoin, left: View, right: View) -> View:
    for side, own in ((left, node.left), (right, node.right)):
        require_window(script, side, own, "a join")
    assert node.left.window
    assert node.right.window
    if script.live and node.left.window.shape != node.right.window.shape:
        raise FLINK.refusal("a live join of windows that differ")
    bounds = zip(left.window, right.window, strict=True) if script.live else ()
    return _join(
        script, name, node, left, right, [f"l.{quoted(a)} = r.{quoted(b)}" for a, b in bounds]
    )


def interval_join(script: Script, name: str, node: IntervalJoin, left: View, right: View) -> View:
    for side in (left, right):
        require_time(script, side, "an interval join")
    if script.live and node.kind in ("semi", "anti"):
        raise FLINK.refusal("EXISTS between live streams", hint="use JOIN or LEFT JOIN")

    def bound(milliseconds: int) -> str:
        shift = f" {'-' if milliseconds < 0 else '+'} {length(abs(milliseconds) * MILLISECOND)}"
        return left.instants("l.")[node.left_time] + shift * bool(milliseconds)

    lower, upper = bound(-(-node.lower // MILLISECOND)), bound(node.upper // MILLISECOND)
    within = f"{right.instants('r.')[node.right_time]} BETWEEN {lower} AND {upper}"
    return _join(script, name, node, left, right, [within])


def temporal_join(script: Script, name: str, node: TemporalJoin, left: View, right: View) -> View:
    """A batch job has no such join, so there each version is told when the next begins."""
    script.note(TIES, node.span)
    keys = ", ".join(quoted(key.right) for key in node.keys)
    versions = f"OVER ({f'PARTITION BY {keys} ' if keys else ''}ORDER BY {quoted(node.right_time)}"
    at, since = left.instants("l.")[node.left_time], right.instants("r.")[node.right_time]
    if not script.live:
        end = unused("valid_until", right.columns)
        ends = {end: f"MIN({right.instants()[node.right_time]}) {versions} {_NEXT_ROW})"}
        valid = [f"{since} <= {at}", f"(r.{end} IS NULL OR {at} < r.{end})"]
        return _join(
            script, name, node, left, script.extended(f"{name}_versions", right, ends), valid
        )
    for side in (left, right):
        require_time(script, side, "a temporal join")
    if node.kind in ("semi", "anti") or not keys or any(key.nulls_match for key in node.keys):
        raise FLINK.refusal("this temporal join of live streams", hint="join on the key, with `=`")
    # In this join alone, Flink takes a NULL key for equal to another.
    known = _all("WHERE", [f"{quoted(key.right)} IS NOT NULL" for key in node.keys])
    right = replace(right, name=script.create(f"{name}_keyed", select(["*"], right, known)))
    place = unused("place", right.columns)
    ranked = script.extended(f"{name}_ranked", right, {place: f"ROW_NUMBER() {versions} DESC)"})
    # Versions have one time, and a cast makes any copy of it an ordinary value.
    copies = set(node.right.times) - {node.right_time}
    kept = {
        c: f"CAST({quoted(c)} AS TIMESTAMP_LTZ(3))" if c in copies else quoted(c)
        for c in right.columns
    }
    latest = select(aliased(kept), ranked, f"WHERE {place} = 1")
    right = replace(right, name=script.create(f"{name}_versions", latest))
    return _join(script, name, node, left, right, [], f" FOR SYSTEM_TIME AS OF {at}")


def _join(
    script: Script,
    name: str,
    node: Join,
    left: View,
    right: View,
    terms: list[str],
    as_of: str = "",
) -> View:
    require_plain_keys(node.left, tuple(key.left for key in node.keys))
    ours, theirs = left.instants("l."), right.instants("r.")
    equalities, only_tests = [], node.kind in ("semi", "anti")
    for key in node.keys:
        a, b = ours[key.left], theirs[key.right]
        if left.clocks.get(key.left) == right.clocks.get(key.right):
            a, b = f"l.{quoted(key.left)}", f"r.{quoted(key.right)}"
        if key.nulls_match:
            equalities.append(_alike(a, b) if only_tests else f"{a} IS NOT DISTINCT FROM {b}")
        else:
            equalities.append(f"{a} = {b}")
    terms = list(dict.fromkeys([*equalities, *terms]))
    values = {name: ours[name] for name in node.left.schema.names}
    values |= {name: theirs[name] for name in node.right.schema.names}
    printer, partner = Printer(FLINK, script.zone, values), f"{right}{as_of} AS r"
    if node.condition and (cause := printer.cause(node.condition)):
        items = aliased(values | {(reason := unused("reason", values)): cause})
        pairs = select(items, f"{left} AS l", f"JOIN {partner}", _all("ON", terms))
        checked = View(script.create(f"{name}_checked", pairs), ())
        script.reject(name, checked, reason, {column: quoted(column) for column in values})
        terms.append(f"NOT {printer.fails(node.condition)}")
    for term in conjuncts(node.condition):
        terms.append(printer.operand(term) if isinstance(term, Or) else printer.value(term))
    if only_tests:
        if any(map(_MAY_BECOME_OR.search, terms)):
            partner, terms = _matched(script, name, left, partner, terms)
        found = select(["1"], partner, _all("WHERE", terms)).replace("\n", "\n  ")
        test = f"WHERE {'NOT ' * (node.kind == 'anti')}EXISTS (\n  {found}\n)"
        return replace(
            left, name=script.create(name, select(["*"], f"{left} AS l", test)), order=()
        )
    join = f"{node.kind.upper()} JOIN {partner}".removeprefix("INNER ")
    columns, view = _columns(node, left, right)
    query = select(aliased(columns), f"{left} AS l", join, _all("ON", terms))
    return replace(view, name=script.create(name, query))


def _alike(a: str, b: str) -> str:
    """IS NOT DISTINCT FROM, which Flink would write with an OR."""
    return f"ARRAY[{a}] = ARRAY[{b}]"


def _matched(
    script: Script, name: str, left: View, partner: str, terms: list[str]
) -> tuple[str, list[str]]:
    """Return a table of the rows that have a partner, and how a row finds itself there.

    With an OR in it, Flink's EXISTS finds no partner for a row that has a NULL. Its JOIN does.
    """
    if script.live:
        hint = "it would miss rows that have a NULL: use plain comparisons with AND, or a JOIN"
        raise FLINK.refusal("EXISTS with this condition in a live stream", hint=hint)
    columns = [*map(quoted, left.columns)]
    pairs = select(
        (f"l.{c}" for c in columns), f"{left} AS l", f"JOIN {partner}", _all("ON", terms)
    )
    found = quoted(script.create(f"{name}_matched", pairs))
    return f"{found} AS r", [_alike(f"l.{c}", f"r.{c}") for c in columns]


def _columns(node: Join, left: View, right: View) -> tuple[dict[str, str], View]:
    columns: dict[str, str] = {}
    clocks: dict[str, str] = {}
    window = []
    windowed = right if node.kind == "right" else left
    for alias, side, own in (("l", left, node.left), ("r", right, node.right)):
        bounds = side.window if side is windowed and node.window else ()
        names = {old: old for old in own.schema.names}
        names |= {old: unused(old, node.schema.names) for old in bounds if old not in names}
        columns |= {new: f"{alias}.{quoted(old)}" for old, new in names.items()}
        clocks |= {new: side.clocks[old] for old, new in names.items() if old in side.clocks}
        window += [names[old] for old in bounds]
    return columns, View("", tuple(columns), clocks, tuple(window[:2]))


def _all(word: str, terms: list[str]) -> str:
    return f"{word} " + ("\n  AND ".join(terms) or "TRUE")
