"""The links of a chain. Each is one SELECT, so SQL's rules and messages are the chain's too."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from graphlib import TopologicalSorter

from tidegate.catalog import Catalog
from tidegate.diagnostics import Mistakes, Source, mistake
from tidegate.functions import FunctionRegistry, ScalarFunction
from tidegate.functions.aggregates import AggregateFunction
from tidegate.lang.common.syntax import Unreadable
from tidegate.lang.sql import parse_sql
from tidegate.lang.sql.context import Context, Relation
from tidegate.lang.sql.queries import bind_query
from tidegate.lang.sql.syntax import Query
from tidegate.plan.nodes import Node

Functions = tuple[ScalarFunction | AggregateFunction, ...]


@dataclass(frozen=True, eq=False)
class Start:
    name: str
    inputs: tuple[()] = ()

    def build(self, catalog: Catalog, inputs: Sequence[Node]) -> Node:
        return catalog.stream(self.name)


@dataclass(frozen=True, eq=False, repr=False)
class Select:
    """A query that reads its first input as `this`, and a second as `other`."""

    method: str
    text: str
    inputs: tuple[Step, ...]
    functions: Functions

    def build(self, catalog: Catalog, inputs: Sequence[Node]) -> Node:
        mistakes = Mistakes()
        known = catalog.functions
        functions = filter(None, (known.scalar(n) or known.aggregate(n) for n in known.names()))
        context = Context(mistakes, FunctionRegistry([*functions, *self.functions]), {}, bind_query)
        for name, node in (*catalog.streams.items(), *zip(("this", "other"), inputs, strict=False)):
            context.define(name, Relation.of(node))
        context.primary_keys.update(_primary_keys(catalog))

        result = None
        match parse_sql(Source(f"{self.method}()", self.text)):
            case [Query() as query]:
                result = context.query(query).node
            case [Unreadable(diagnostics=diagnostics), *_]:
                for diagnostic in diagnostics:
                    mistakes.add(diagnostic)
        mistakes.raise_any()
        if result is None:
            message = f"{self.method}() takes part of one query, and no other statement"
            raise mistake("syntax", message, hint="remove the `;`, and what follows it")
        return result


@dataclass(frozen=True, eq=False, repr=False)
class Training:
    settings: Mapping[str, object]
    inputs: tuple[Step]

    def build(self, catalog: Catalog, inputs: Sequence[Node]) -> Node:
        from tidegate.lang.sql.models.training import training

        return training(inputs[0], self.settings)


Step = Start | Select | Training


def recipe(last: Step) -> Callable[[Catalog], Node]:
    """Return a function that builds a chain afresh, for when the types of its inputs widen."""
    graph: dict[Step, Sequence[Step]] = {}
    pending = [last]
    while pending:
        if (step := pending.pop()) not in graph:
            graph[step] = step.inputs
            pending += step.inputs

    def build(catalog: Catalog) -> Node:
        nodes: dict[Step, Node] = {}
        for step in TopologicalSorter(graph).static_order():
            nodes[step] = step.build(catalog, [nodes[source] for source in step.inputs])
        return nodes[last]

    return build


def _primary_keys(catalog: Catalog) -> dict[Node, tuple[str, ...]]:
    keys = {}
    for name, found in catalog.inputs.items():
        if found.declaration.primary_key:
            node = catalog.stream(name)
            fields = map(node.schema.find, found.declaration.primary_key)
            keys[node] = tuple(field.name for field in fields if field)
    return keys
