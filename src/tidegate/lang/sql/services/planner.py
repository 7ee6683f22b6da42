"""Places the calls of one SELECT: each as late as it can be, and only if something reads it."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace

from tidegate.diagnostics import Span, mistake
from tidegate.functions.casts import cast
from tidegate.lang.common.gathering import each
from tidegate.lang.sql.select_binder import SelectBinder, columns_in
from tidegate.lang.sql.services.extension import QueryCommand
from tidegate.lang.sql.services.realisation import Realisation, Use
from tidegate.lang.sql.subqueries import SubqueryJoiner
from tidegate.plan import builder
from tidegate.plan.builder.columns import as_columns
from tidegate.plan.builder.services import invoke
from tidegate.plan.expressions import Computation, Expression, Literal, conjunction
from tidegate.plan.nodes import Node
from tidegate.plan.nodes.services import Check, MethodCall
from tidegate.plan.types import BOOLEAN, STRING, Schema


class CallPlanner:
    def __init__(self, names: builder.Names, commands: list[QueryCommand], span: Span) -> None:
        """The actions that the query asks for are added to `commands`."""
        self.virtual = Realisation(names)
        self._names, self._commands, self._span = names, commands, span

    def reads(self, term: Computation) -> bool:
        return any(name in self.virtual for name in term.columns)

    def filtered(
        self, node: Node, terms: Sequence[Expression], binder: SelectBinder, joiner: SubqueryJoiner
    ) -> Node:
        """Apply the terms of a WHERE. Those that need no call go first."""
        if not self.virtual:
            return joiner.where(node, terms, self._span)
        called = [t for t in terms if any(map(self.reads, binder.inputs_of(t)))]
        direct = [term for term in called if term.columns.isdisjoint(binder.subqueries)]
        node = joiner.where(node, [term for term in terms if term not in called], self._span)
        others = [term for term in called if term not in direct]
        node = self.attach(self.where(node, direct), binder.read_by(others))
        return joiner.where(node, others, self._span)

    def where(self, node: Node, conditions: Sequence[Expression]) -> Node:
        """Apply conditions on virtual columns. Those that need the fewest calls go first."""
        terms = list(conditions)
        while terms:
            needs = dict(zip(terms, each(lambda t: self._needs(node, [t]), terms), strict=True))  # noqa: B023
            ready: dict[tuple[Use, ...], list[Expression]] = {}
            for term, uses in needs.items():
                if all(self._is_ready(node, use) for use in uses):
                    ready.setdefault(tuple(uses), []).append(term)
            if () in ready:
                ready = {(): ready[()]}
                node = builder.where(node, ready[()], span=self._span)
            elif ready:
                node = self._invoked(node, list(ready.items()))
            else:
                node = self._feeding(node, needs[terms[0]])
            terms = [term for term in terms if not any(term in own for own in ready.values())]
        return node

    def attach(self, node: Node, values: Iterable[Computation]) -> Node:
        """Add the virtual columns that some values read."""
        wanted = list(values) if self.virtual else []
        while wanted and (uses := self._needs(node, wanted)):
            node = self._feeding(node, uses)
        return node

    def finish(self, node: Node, values: Iterable[Expression], *, is_cut: bool) -> Node:
        """Like `attach`, for the query's result. Only its rows can command a device."""
        if not self.virtual:
            return node
        values = list(values)
        uses = self._needs(node, values, actions=True)
        actions = [use for use in uses if use.pattern.offer.is_action]
        if actions and is_cut:
            message = "this query would command a device for rows that it then leaves out"
            hint = "put DISTINCT, LIMIT, and any HAVING after a COLLAPSE, in a subquery below it"
            raise mistake("not-supported", message, hint=hint)
        columns = (c for value in values for c in columns_in(value))
        reads = [c for c in columns if not any(c.name in use.outputs for use in actions)]
        node = self.attach(node, [*reads, *(x for a in actions for x in self.virtual.inputs(a))])
        for use in actions:
            instance, *arguments = self.virtual.inputs(use)
            signature, name = use.pattern.offer.signature, cast(instance, STRING)
            command = QueryCommand(node, use.relation, signature, name, (*arguments,), self._span)
            self._commands.append(command)
        requested = [(use.outputs[0], Literal(True, BOOLEAN)) for use in actions]
        return builder.extend(node, requested, span=self._span)

    def _needs(
        self, node: Node, values: Iterable[Computation], *, actions: bool = False
    ) -> list[Use]:
        columns = (column for value in values for column in columns_in(value))
        missing = [c for c in columns if c.name in self.virtual and c.name not in node.schema]
        uses = each(self.virtual.require, missing)
        for column, use in zip(missing, uses, strict=True):
            if use.pattern.offer.is_action and not actions:
                message = f"`{use.pattern.offer.signature}` is an action, so it has no answer"
                hint = "only select its column: the action is then asked for each row of the result"
                raise mistake("misplaced-action", message, column.span, hint)
        return sorted(set(uses), key=lambda use: use.outputs)

    def _is_ready(self, node: Node, use: Use) -> bool:
        return not self._needs(node, self.virtual.inputs(use))

    def _feeding(self, node: Node, uses: Sequence[Use]) -> Node:
        """Make those of the calls, or of the calls that they need, that can be made now."""
        while not (ready := tuple(use for use in uses if self._is_ready(node, use))):
            uses = self._needs(node, [x for use in uses for x in self.virtual.inputs(use)])
        return self._invoked(node, [(ready, [])])

    def _invoked(
        self, node: Node, groups: Sequence[tuple[Sequence[Use], Sequence[Expression]]]
    ) -> Node:
        calls: dict[Use, MethodCall] = {}
        for use in dict.fromkeys(use for uses, _ in groups for use in uses):
            offer, (reference, *given) = use.pattern.offer, self.virtual.inputs(use)
            arguments = [
                x if p.name in offer.bytes and x.type == STRING else cast(x, p.type)
                for x, p in zip(given, offer.signature.parameters, strict=True)
            ]
            values = [cast(reference, STRING), *arguments]
            node, (service, *names) = as_columns(node, values, self._names, self._span)
            types = zip(offer.signature.parameters.names, (x.type for x in arguments), strict=True)
            method = replace(offer.signature, parameters=Schema.of(types))
            results = tuple(self._unused(name, node, calls.values()) for name in use.outputs)
            calls[use] = MethodCall(method, use.relation, service, (*names,), results)
        checks = [
            Check(tuple(calls[use] for use in uses), conjunction(tuple(terms)))
            for uses, terms in groups
        ]
        return invoke(node, checks, self._names, span=self._span)

    def _unused(self, name: str, node: Node, calls: Iterable[MethodCall]) -> str:
        """Where two patterns give one column, it keeps the first's value."""
        is_taken = name in node.schema or any(name in call.results for call in calls)
        return self._names.fresh(name) if is_taken else name
