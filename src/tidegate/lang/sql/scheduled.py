"""`CREATE TABLE t WITH (refresh = ..., over = ...) AS SELECT`: to the plan, another table input."""

from collections import ChainMap
from collections.abc import Mapping
from dataclasses import replace

from tidegate.catalog import Environment, Input, InputDeclaration
from tidegate.catalog.schedule import Schedule
from tidegate.diagnostics import ProgramError, did_you_mean, mistake
from tidegate.functions.times.intervals import read_interval
from tidegate.lang.common.gathering import both
from tidegate.lang.sql.context import UNKNOWN, Context, Relation
from tidegate.lang.sql.declarations import describe
from tidegate.lang.sql.definitions import Derivation
from tidegate.lang.sql.queries import bind_view
from tidegate.lang.sql.references import streams_read
from tidegate.lang.sql.syntax import View
from tidegate.plan.nodes import Node, Plan, Scan
from tidegate.plan.nodes.relations import Accumulate, origins
from tidegate.plan.windows import SECOND

_SETTINGS = ("refresh", "over")
_EXAMPLE = "write WITH (refresh = '1 hr', over = '7 days')"


def table_derivation(
    view: View, context: Context, environment: Environment, inputs: list[Input]
) -> Derivation:
    """Once it is bound, the table is among `inputs`."""
    name = view.name.text

    def bind() -> None:
        relation = bind_view(view, _of_the_past(view, context))
        context.define(name, Relation(None, relation.scope))
        refresh, over = _lengths(view.settings or {})
        if query := relation.node:
            schedule = Schedule(query, refresh, over)
            declaration = InputDeclaration(
                name, "table", query.schema, span=view.span, schedule=schedule
            )
            inputs.append(table := describe(declaration, environment))
            context.define(name, Relation.of(table.scan))

    context.define(name, UNKNOWN)
    return Derivation(view.name, list(streams_read(view.query)), bind)


def _of_the_past(view: View, context: Context) -> Context:
    """Return a context in which the streams that the query reads have an end."""
    # A nested context would hide their virtual columns, as a WITH of that name does.
    past = replace(context, streams=ChainMap(dict(context.streams)))
    for name in streams_read(view.query):
        spelling, relation = context.streams.get(name.key, (name.text, UNKNOWN))
        if relation.node:
            node = _bounded(relation.node)
            past.define(spelling, Relation(node, relation.scope))
            if key := context.primary_keys.get(relation.node):
                context.primary_keys[node] = key
    return past


def _bounded(root: Node) -> Node:
    """A result that is kept current only because its input is live becomes the final answer."""
    made: dict[Node, Node] = {}
    sources = origins(root)
    final = sources if all(isinstance(each, Accumulate) for each in sources) else []
    for node in Plan({"": root}).nodes:
        if isinstance(node, Scan):
            made[node] = replace(node, live=False)
        elif node in final:
            made[node] = made[node.inputs[0]]
        else:
            made[node] = node.with_inputs([made[source] for source in node.inputs])
    return made[root]


def _lengths(settings: Mapping[str, object]) -> tuple[int, int | None]:
    given = {key.casefold(): value for key, value in settings.items()}
    for key in given:
        if key not in _SETTINGS:
            message = f"a table that is computed from history has no setting `{key}`"
            raise mistake("unknown-setting", message, hint=did_you_mean(key, _SETTINGS) or _EXAMPLE)
    if "refresh" not in given:
        raise mistake("bad-setting", "this table needs a `refresh`", hint=_EXAMPLE)
    return both(
        lambda: _length("refresh", given["refresh"]),
        lambda: _length("over", given["over"]) if "over" in given else None,
    )


def _length(key: str, value: object) -> int:
    try:
        months, length = read_interval(str(value), None, None, None)
    except ProgramError:
        months = length = 0
    if months or length < SECOND:
        message = f"`{key}` must be a fixed length of time of at least 1 s, not `{value}`"
        raise mistake("bad-setting", message, hint=_EXAMPLE)
    return length
