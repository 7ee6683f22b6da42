"""One step for each kind of plan node.

The nodes of each module of `plan.nodes` have theirs in the `STEPS` of the same name here. So a
program loads only the kinds that it uses.
"""

from collections.abc import Collection
from importlib import import_module

from tidegate.diagnostics import mistake
from tidegate.engines.embedded.outcome import SetAside
from tidegate.engines.embedded.steps.base import Context, Maker, Step, Steps
from tidegate.plan.nodes import Node, Plan, Scan


def build_steps(plan: Plan, set_aside: SetAside, given: Collection[Node] = ()) -> dict[Node, Step]:
    """Return a step for each node whose rows are needed and not `given`, after those it reads."""
    streams: dict[Node, str] = {}
    for node in plan.nodes:
        if node.needs_all_input and not (node.bounded or node.retracts):
            raise mistake(
                "never-final",
                "this answer is final only when its input ends, and its input is live",
                node.span,
                "give it a window or a LIMIT, or order it by its time column",
            )
        inherited = next((streams[source] for source in node.inputs), "values")
        streams[node] = node.name if isinstance(node, Scan) else inherited
    needed = set(plan.outputs.values())
    steps: dict[Node, Step] = {}
    for node in reversed(plan.nodes):
        if node in needed and not (isinstance(node, Scan) or node in given):
            steps[node] = _maker(node)(node, Context(plan.zone, streams[node], set_aside))
            needed.update(steps[node].sources)
    return dict(reversed(steps.items()))


def _maker(node: Node) -> Maker:
    kind = type(node)
    makers: Steps = import_module(f"{__name__}.relations").ON_CHANGES if node.retracts else {}
    if kind not in makers:
        makers = import_module(f"{__name__}.{kind.__module__.rpartition('.')[2]}").STEPS
    return makers[kind]
