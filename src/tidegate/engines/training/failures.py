"""A training that cannot be done, as a run reports it."""

from collections.abc import Iterator
from contextlib import contextmanager

from tidegate.diagnostics import Diagnostic, RunError
from tidegate.engines.training.fitting import UntrainableError
from tidegate.plan.nodes import Node


@contextmanager
def reported_at(node: Node) -> Iterator[None]:
    try:
        yield
    except UntrainableError as error:
        hint = "look at the rows that it is given; an earlier model is left as it was"
        raise RunError([Diagnostic("untrainable", str(error), node.span, hint)]) from None
