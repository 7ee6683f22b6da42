"""The actions that queries ask for. Each is a policy that fires for every row of its query."""

from collections.abc import Iterator

from tidegate.catalog.built_in import ACKNOWLEDGEMENTS, BUILT_IN_STREAMS
from tidegate.catalog.components import Command
from tidegate.catalog.devices import ID
from tidegate.catalog.rules import Rule
from tidegate.lang.design.context import DesignContext
from tidegate.lang.design.rules.values import fitted
from tidegate.plan import builder
from tidegate.plan.builder.rules import requests_of, rules
from tidegate.plan.builder.streaming import streamed
from tidegate.plan.expressions import Literal
from tidegate.plan.nodes import Node
from tidegate.plan.nodes.rules import Invocation, Trigger
from tidegate.plan.types import BOOLEAN, STRING


def lower_commands(context: DesignContext) -> Iterator[tuple[Rule, Node]]:
    """Yield each as a rule, with its requests. Of a relation, only an insertion commands."""
    names = builder.Names()
    distinct = {(c.rows, c.signature, c.instance, c.arguments): c for c in context.sql.commands}
    for each in distinct.values():
        method, span = each.signature, each.span
        declared = next(
            m for m in context.devices[method.interface].methods if m.name == method.name
        )
        pairs = zip(declared.parameters, each.arguments, strict=True)
        arguments = tuple((p.name, fitted(value, p.type, {})) for p, value in pairs)
        selector = ((ID, each.instance),)
        action = Invocation(method.interface, method.name, selector, arguments, span=span)
        trigger = Trigger(
            names.fresh(f"{each.relation}.{method.name}"),
            False,
            each.relation,
            Literal(None, STRING),
            Literal(True, BOOLEAN),
            evidence=(*selector, *(pair for pair in arguments if pair[0] != ID)),
            actions=(action,),
            span=span,
        )
        rows = streamed(each.rows, "insertion", span=span) if each.rows.retracts else each.rows
        command = Command(method.name, method.interface, span)
        rule = Rule(trigger.name, "policy", each.relation, (command,), trigger.version, span)
        yield rule, requests_of(rules(rows, [trigger], BUILT_IN_STREAMS[ACKNOWLEDGEMENTS], None))
