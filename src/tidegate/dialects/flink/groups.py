"""GROUP BY."""

from __future__ import annotations

from dataclasses import replace

from tidegate.diagnostics import Mistakes
from tidegate.dialects.aggregates import AggregatePrinter, row_expressions, with_one_zero
from tidegate.dialects.expressions import first_cause
from tidegate.dialects.flink.views import Script, View, aliased, listed, quoted, select
from tidegate.dialects.flink.windows import TIES, require_window
from tidegate.functions.aggregates import AggregateFunction
from tidegate.plan.expressions import Column, Expression
from tidegate.plan.names import unused
from tidegate.plan.nodes import Aggregate, Window
from tidegate.plan.windows import Session


def _totals_each_session(node: Aggregate) -> bool:
    sessions = node.input
    if not (isinstance(sessions, Window) and isinstance(sessions.shape, Session)):
        return False
    keys = {key for name, key in node.keys if name in node.series_keys}
    return keys == set(map(sessions.column, sessions.shape.keys))


def _good_rows(
    script: Script, name: str, node: Aggregate, source: View, computed: list[Expression]
) -> View:
    """A row that fails alike in each of its windows is rejected once."""
    read = {column for value in computed if value.can_fail for column in value.columns}
    if (
        isinstance(node.input, Window)
        and source.single
        and read.isdisjoint(node.input.names)
        and (cause := script.printer(source.single).cause(*computed))
    ):
        script.checked(name, source.single, cause)
        good = select(["*"], source, f"WHERE NOT {script.printer(source).fails(*computed)}")
        return replace(source, name=script.create(f"{name}_good", good))
    return script.sifted(name, source, computed)


def aggregate(script: Script, name: str, node: Aggregate, source: View) -> View:
    calls = dict(node.calls)
    computed = [value for call in calls.values() for value in row_expressions(call)]
    if not _totals_each_session(node) or any(value.can_fail for value in computed):
        require_window(script, source, node.input, "a group")
    source = _good_rows(script, name, node, source, [*(key for _, key in node.keys), *computed])
    printer, mistakes = script.printer(source), Mistakes()
    keys, copies = {}, {}
    for column, key in node.keys:
        with mistakes.gathered():
            keys[column] = printer.value(key := with_one_zero(key))
            if isinstance(key, Column):
                keys[column], copies[column] = quoted(key.name), key.name
    bounds = source.window if node.window else ()
    for bound in bounds:
        if bound not in copies.values():
            column = unused(bound, [*node.schema.names, *keys])
            keys[column], copies[column] = quoted(bound), bound
    totals, items = AggregatePrinter(printer), dict(keys)
    causes: list[str] = []
    for column, call in calls.items():
        with mistakes.gathered():
            items[column] = totals.value(call)
            causes += filter(None, [totals.cause(call)])
        if AggregateFunction.of(call).depends_on_order:
            script.note(TIES, call.span)
    mistakes.raise_any()
    items = items or {"present": "COUNT(*)"}
    groups = listed("GROUP BY", list(dict.fromkeys(keys.values()))) if keys else ""
    constants = [column for column, key in node.keys if not key.columns]
    if constants:
        # A number there would be taken for the place of a column.
        source = script.extended(f"{name}_keys", source, {f"{c}_key": keys[c] for c in constants})
        items |= {column: quoted(f"{column}_key") for column in constants}
        groups = listed("GROUP BY", list(dict.fromkeys(items[column] for column in keys)))
    renamed = {old: new for new, old in reversed(copies.items())}
    view = View(
        "",
        tuple(items),
        {new: source.clocks[old] for new, old in copies.items() if old in source.clocks},
        tuple(renamed[bound] for bound in bounds),
    )
    return unless_overflowing(script, name, view, items, causes, source, groups)


def unless_overflowing(
    script: Script,
    name: str,
    view: View,
    items: dict[str, str],
    causes: list[str],
    source: object,
    *clauses: str,
) -> View:
    """Make the view of a query whose totals may not fit, less the rows in which one does not."""
    if (cause := first_cause(causes)) is None:
        return replace(view, name=script.create(name, select(aliased(items), source, *clauses)))
    reason = unused("reason", items)
    query = select(aliased(items | {reason: cause}), source, *clauses)
    checked = replace(view, name=script.create(f"{name}_checked", query))
    script.reject(name, checked, reason, view.instants())
    good = select(map(quoted, view.columns), checked, f"WHERE {reason} IS NULL")
    return replace(view, name=script.create(name, good))
