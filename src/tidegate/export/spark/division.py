"""Divides a plan between Spark's own steps and Tidegate's, and says what each view must carry."""

from collections.abc import Callable, Iterable, Mapping, Sequence, Set

from tidegate.diagnostics import Diagnostic
from tidegate.dialects.dialect import SPARK
from tidegate.dialects.spark.lateness import heeds_watermark, passes_watermark
from tidegate.dialects.spark.live import sources_of
from tidegate.dialects.spark.ties import inherits_order, reads_order
from tidegate.export.sampling import has_rows_behind
from tidegate.frozen import frozen
from tidegate.plan.nodes import Node, Plan, Retime, Scan, Window
from tidegate.project.program import Binding


@frozen
class Needs:
    nodes: Sequence[Node]
    """Those whose rows are needed, each after those that it reads."""
    ordered: Set[Node]
    marked: Set[Node]
    """Those whose rows may be behind the watermark that they met, where that matters."""
    merged: Set[Node]
    """The inputs with several bindings whose order decides some value."""


def needs_of(plan: Plan, bindings: Sequence[Binding]) -> Needs:
    read = _upstream(plan, plan.outputs.values(), sources_of)
    nodes = [node for node in plan.nodes if node in read]
    delayed = {each.stream for each in bindings if each.delay is not None}
    behind: set[Node] = set()
    for node in (node for node in nodes if node.bounded):
        starts = isinstance(node, Scan) and node.name in delayed and node.time is not None
        if starts or _has_delay(node) or behind.intersection(passes_watermark(node)):
            behind.add(node)
    heeded = (source for node in nodes for source in heeds_watermark(node))
    marked = behind & _upstream(plan, heeded, passes_watermark)
    deciding = [source for node in nodes for source in reads_order(node)]
    deciding += [node.inputs[0] for node in nodes if _has_delay(node) and node.bounded]
    decisive = _upstream(plan, deciding, inherits_order)
    shown = _upstream(
        plan, (node for node in plan.outputs.values() if node.bounded), inherits_order
    )
    streams = [each.stream for each in bindings]
    merged = {node for node in decisive if isinstance(node, Scan) and streams.count(node.name) > 1}
    return Needs(nodes, decisive | shown, marked, merged)


def has_late_sessions(plan: Plan, node: Node, bindings: Sequence[Binding]) -> bool:
    """Spark's form of sessions stops at a row whose own has closed, so it is not for such files."""
    if not (isinstance(node, Window) and node.bounded and heeds_watermark(node)):
        return False
    sources = _upstream(plan, node.inputs, passes_watermark)
    streams = {each.name for each in sources if isinstance(each, Scan)}
    own = (each for each in bindings if each.stream in streams)
    return any(map(_has_delay, sources)) or any(map(has_rows_behind, own))


def hosted(plan: Plan, needs: Needs, refusals: Mapping[Node, Diagnostic]) -> dict[Node, str | None]:
    """Return Tidegate's steps, each with its reason unless it only feeds another of them."""
    reasons = {node: refusal.message for node, refusal in refusals.items()}
    while True:
        taken = _upstream(plan, reasons, lambda node: node.inputs)
        # A stream is read once, so that none of its rows is accounted for twice.
        streams = {node.name for node in taken if isinstance(node, Scan)}
        taken |= {node for node in plan.nodes if isinstance(node, Scan) and node.name in streams}
        blind = [
            node
            for node in needs.nodes
            if node not in taken
            and (node in needs.marked or heeds_watermark(node))
            and any(source in taken and source in needs.marked for source in node.inputs)
        ]
        if not blind:
            return {node: reasons.get(node) for node in plan.nodes if node in taken}
        reasons |= dict.fromkeys(blind, f"{SPARK.title} cannot tell which of its rows are late")


def _has_delay(node: Node) -> bool:
    return isinstance(node, Retime) and node.delay is not None


def _upstream(
    plan: Plan, nodes: Iterable[Node], reads: Callable[[Node], Iterable[Node]]
) -> set[Node]:
    found = set(nodes)
    for node in reversed(plan.nodes):
        if node in found:
            found.update(reads(node))
    return found
