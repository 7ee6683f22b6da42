"""One step for each kind of plan node."""

from collections.abc import Callable, Collection
from importlib import import_module
from typing import Any

from tidegate.diagnostics import mistake
from tidegate.engines.embedded.outcome import SetAside
from tidegate.engines.embedded.steps import rows
from tidegate.engines.embedded.steps.aggregate import AggregateStep
from tidegate.engines.embedded.steps.base import Context, Step
from tidegate.engines.embedded.steps.fill import FillStep
from tidegate.engines.embedded.steps.interval_join import IntervalJoinStep
from tidegate.engines.embedded.steps.over import over_step
from tidegate.engines.embedded.steps.ranking import SortStep, TopNStep
from tidegate.engines.embedded.steps.table_join import TableJoinStep
from tidegate.engines.embedded.steps.temporal_join import TemporalJoinStep
from tidegate.engines.embedded.steps.window import window_step
from tidegate.engines.embedded.steps.window_join import WindowJoinStep
from tidegate.plan import nodes
from tidegate.plan.nodes import Node, Plan

_Maker = Callable[[Any, Context], Step]

_STEPS: dict[type[Node], _Maker] = {
    nodes.Values: rows.ValuesStep,
    nodes.Project: rows.ProjectStep,
    nodes.Filter: rows.FilterStep,
    nodes.Retime: rows.RetimeStep,
    nodes.HoldBack: rows.HoldBackStep,
    nodes.Unnest: rows.UnnestStep,
    nodes.Union: rows.UnionStep,
    nodes.Limit: rows.LimitStep,
    nodes.Window: window_step,
    nodes.Aggregate: AggregateStep,
    nodes.Fill: FillStep,
    nodes.Over: over_step,
    nodes.TopN: TopNStep,
    nodes.Sort: SortStep,
    nodes.TableJoin: TableJoinStep,
    nodes.WindowJoin: WindowJoinStep,
    nodes.IntervalJoin: IntervalJoinStep,
    nodes.TemporalJoin: TemporalJoinStep,
}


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
        streams[node] = node.name if isinstance(node, nodes.Scan) else inherited
    needed = set(plan.outputs.values())
    steps: dict[Node, Step] = {}
    for node in reversed(plan.nodes):
        if node in needed and not (isinstance(node, nodes.Scan) or node in given):
            steps[node] = _maker(node)(node, Context(plan.zone, streams[node], set_aside))
            needed.update(steps[node].sources)
    return dict(reversed(steps.items()))


def _maker(node: Node) -> _Maker:
    """Other nodes have their steps in a package named as their module, which loads on first use."""
    kind, makers = type(node), _STEPS
    if node.retracts:
        makers = makers | import_module(f"{__name__}.relations").ON_CHANGES
    if kind not in makers:
        makers = import_module(f"{__name__}.{kind.__module__.rpartition('.')[2]}").STEPS
    return makers[kind]
