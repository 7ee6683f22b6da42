"""Steps that take each row as it comes."""

from dataclasses import replace

from tidegate.dialects.dialect import SPARK
from tidegate.dialects.spark.draft import Draft, ascending, fresh_hidden, some
from tidegate.dialects.spark.text import aliased, listed, micros, name, over, plus, select
from tidegate.dialects.spark.views import LAST_COPY, MET, POSITION, Query, View
from tidegate.plan.nodes import Filter, HoldBack, Project, Retime, Union, Unnest, Values
from tidegate.plan.nodes.rows import new_names
from tidegate.plan.windows import MILLISECOND


def values(draft: Draft, node: Values) -> Query:
    types = [field.type for field in node.schema]
    rows = [
        ", ".join([*map(SPARK.literal, row, types), f"{number}L"])
        for number, row in enumerate(node.rows or [(None,) * len(types)])
    ]
    table = listed("VALUES", [f"({row})" for row in rows])
    source = f"{table} AS rows({', '.join([*map(name, node.schema.names), POSITION])})"
    return draft.result(source, ascending(POSITION), None if node.rows else "WHERE FALSE")


def project(draft: Draft, node: Project, source: View) -> Query:
    source = draft.checked(source, *(value for _, value in node.columns))
    items = [aliased(draft.printer.value(value), column) for column, value in node.columns]
    kept = draft.kept(source.order, new_names(node.columns))
    sql = select(some([*items, *kept.items, *source.carried]), source.name)
    return draft.finished(sql, kept.order, source.carried)


def filter_(draft: Draft, node: Filter, source: View) -> Query:
    source = draft.checked(source, node.condition)
    where, window = f"WHERE {draft.printer.value(node.condition)}", node.window
    picks_windows = window and node.condition.columns & {window.start, window.end, window.time}
    if not (picks_windows and LAST_COPY in source.carried):
        return draft.unchanged(source, where)
    carried = [each for each in source.carried if each != LAST_COPY]
    return draft.result(source.name, source.order, where, carried=carried)


def hold_back(draft: Draft, node: HoldBack, source: View) -> Query:
    return draft.unchanged(source)


def retime(draft: Draft, node: Retime, source: View) -> Query:
    time, rows = name(node.time_column), with_a_time(draft, node, source)
    if node.delay is None or not draft.manner.diverts:
        return draft.result(rows, source.order)
    before = over((), source.order, "ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING")
    met = f"max({watermark_left(time, node.delay)}) {before}"
    return draft.result(rows, source.order, computed={MET: met}, carried=[MET])


def with_a_time(draft: Draft, node: Retime, source: View) -> str:
    cause = f"CASE WHEN {name(node.time_column)} IS NULL THEN 'its time is NULL' END"
    return draft.passing(source.name, cause)


def watermark_left(time: str, delay: int) -> str:
    """Return the watermark that a row leaves, if it is the latest so far."""
    if delay:
        return plus(micros(time), -delay)
    # A window closes a millisecond early, which must not shut out finer times in order.
    return f"{micros(time)} - if({micros(time)} % {MILLISECOND} = 0, 0, {MILLISECOND})"


def unnest(draft: Draft, node: Unnest, source: View) -> Query:
    source = draft.checked(source, node.array)
    place = fresh_hidden("element", source)
    exploded = (
        f"LATERAL VIEW {'OUTER ' * node.outer}posexplode({draft.printer.value(node.array)}) "
        f"AS {place}, {name(node.element)}"
    )
    computed = {node.ordinality: f"{place} + 1L"} if node.ordinality else {}
    order = source.order + ascending(place)
    return draft.result(source.name, order, exploded, computed=computed, carried=source.carried)


def union(draft: Draft, node: Union, *sources: View) -> Query:
    """Rows go by time, then by branch, then as they did in their branch."""
    carried = [MET] if any(MET in source.carried for source in sources) else []
    keys = [
        (number, key)
        for number, source in enumerate(sources)
        for key in source.order
        if key.column != node.time and draft.manner.ordered
    ]
    hidden = [replace(key, column=f"{fresh_hidden('key')}_{n}") for n, (_, key) in enumerate(keys)]
    branch = fresh_hidden("branch")
    selects = []
    for number, source in enumerate(sources):
        items = [*map(name, node.schema.names), *[f"{number} AS {branch}"] * draft.manner.ordered]
        items += [
            aliased(name(key.column) if owner == number else "NULL", copy.column)
            for (owner, key), copy in zip(keys, hidden, strict=True)
        ]
        items += [aliased(each if each in source.carried else "NULL", each) for each in carried]
        selects.append(select(some(items), source.name))
    order = (*ascending(node.time, branch), *hidden)
    return draft.finished("\nUNION ALL\n".join(selects), order, carried)
