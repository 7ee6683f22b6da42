"""A training that cannot be done, as a run reports it."""

from collections.abc import Iterator
from contextlib import contextmanager

from tidegate.diagnostics import run_error
from tidegate.engines.training.fitting import UntrainableError
from tidegate.plan.nodes import Node


@contextmanager
def reported_at(node: Node) -> Iterator[None]:
    try:
        yield
    except UntrainableError as error:
        hint = "look at the rows that it is given; an earlier model is left as it was"
        raise run_error("untrainable", str(error), node.span, hint) from None
