"""What the runtime asks of a plan before it decides how to read the inputs."""

from collections.abc import Iterable
from dataclasses import fields

from tidegate.plan.contracts import Channel, Phases
from tidegate.plan.expressions import Computation
from tidegate.plan.identity import Term
from tidegate.plan.nodes import Filter, Node, Plan, Project, Scan, Union, Unnest


def is_stateless(nodes: Iterable[Node]) -> bool:
    return all(isinstance(node, Scan | Project | Filter | Unnest | Union) for node in nodes)


def can_reject(plan: Plan) -> bool:
    """Whether an expression of it could fail on some row."""
    return any(_can_fail(_parts(node)) for node in plan.nodes)


def _can_fail(value: object) -> bool:
    match value:
        case Computation():
            return value.can_fail
        case Node():
            return False
        case Phases():
            return True
        case Channel() if value.complete:
            return True
        case Term():
            return _can_fail(_parts(value))
        case _:
            return isinstance(value, tuple) and any(map(_can_fail, value))


def _parts(term: Term) -> tuple[object, ...]:
    return tuple(getattr(term, part.name) for part in fields(term))
