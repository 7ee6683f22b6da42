"""The steps that keep no rows."""

from __future__ import annotations

from dataclasses import replace

from tidegate.dialects.dialect import FLINK
from tidegate.dialects.flink.views import Script, View, aliased, listed, plain_view, quoted, select
from tidegate.plan.expressions import Column
from tidegate.plan.names import unused
from tidegate.plan.nodes import Filter, Project, Retime, Union, Unnest, Values
from tidegate.plan.types import StructType


def values(script: Script, name: str, node: Values) -> View:
    types = [field.type for field in node.schema]
    rows = [
        f"({', '.join(map(FLINK.literal, row, types)) or 'TRUE'})"
        for row in node.rows or [[None] * len(types)]
    ]
    names = ", ".join(map(quoted, node.schema.names)) or "present"
    source = f"({listed('VALUES', rows)}) AS given ({names})"
    query = select(["*"], source, "" if node.rows else "WHERE FALSE")
    return plain_view(script.create(name, query), node)


def project(script: Script, name: str, node: Project, source: View) -> View:
    source = script.sifted(name, source, (value for _, value in node.columns))
    printer = script.printer(source)
    copies = {new: old.name for new, old in node.columns if isinstance(old, Column)}
    wanted = [*(source.window if node.window else ()), *(key.column for key in source.order)]
    for old in dict.fromkeys(wanted):
        if old not in copies.values():
            copies[unused(old, [*node.schema.names, *copies])] = old
    items = {new: printer.value(value) for new, value in node.columns}
    items |= {new: quoted(old) for new, old in copies.items()}
    renamed = {old: new for new, old in reversed(copies.items())}
    return View(
        script.create(name, select(aliased(items), source)),
        tuple(items),
        {new: source.clocks[old] for new, old in copies.items() if old in source.clocks},
        tuple(renamed[old] for old in source.window if node.window),
        tuple(replace(key, column=renamed[key.column]) for key in source.order),
        source.timed,
    )


def filter_(script: Script, name: str, node: Filter, source: View) -> View:
    source = script.sifted(name, source, [node.condition])
    condition = script.printer(source).value(node.condition)
    return replace(source, name=script.create(name, select(["*"], source, f"WHERE {condition}")))


def retime(script: Script, name: str, node: Retime, source: View) -> View:
    """A batch job can go by any column, and a live one only by that of an input's watermark."""
    if node.delay is not None and not script.live:
        hint = "compute the time straight from the fields of an input that has no other"
        raise FLINK.refusal("a watermark that is not an input's", hint=hint)
    cause = FLINK.text(f"the time `{node.time_column}` is NULL")
    test = f"CASE WHEN {quoted(node.time_column)} IS NULL THEN {cause} END"
    return replace(script.without(name, source, test), window=(), timed=False)


def unnest(script: Script, name: str, node: Unnest, source: View) -> View:
    """Flink spreads a structure over columns, so such an element is read by its number."""
    source = script.sifted(name, source, [node.array])
    taken = [*source.columns, *node.schema.names]
    if isinstance(node.array, Column):
        array = quoted(node.array.name)
    else:
        array = unused("items", taken)
        given = {array: script.printer(source).value(node.array)}
        source = replace(script.extended(f"{name}_arrays", source, given), columns=source.columns)
    element, number = node.schema.types[node.element], unused("number", taken)
    parts = [quoted(node.element)]
    added = {node.element: parts[0]}
    if isinstance(element, StructType):
        parts = [unused(f"field{index}", taken) for index in range(len(element.fields))]
        added = {node.element: f"{array}[{number}]"}
    if node.ordinality:
        added[node.ordinality] = f"CAST({number} AS BIGINT)"
    each = f"UNNEST({array}) WITH ORDINALITY AS each_item ({', '.join([*parts, number])})"
    join = f"LEFT JOIN {each} ON TRUE" if node.outer else f"CROSS JOIN {each}"
    query = select([*map(quoted, source.columns), *aliased(added)], source, join)
    columns = (*source.columns, *added)
    return replace(source, name=script.create(name, query), columns=columns, order=())


def union(script: Script, name: str, node: Union, *sources: View) -> View:
    branches = (
        select(aliased({column: each.instants()[column] for column in node.schema.names}), each)
        for each in sources
    )
    timed = all(each.timed for each in sources)
    return plain_view(script.create(name, "\nUNION ALL\n".join(branches)), node, timed=timed)
