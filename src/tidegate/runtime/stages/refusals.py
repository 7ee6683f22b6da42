"""What only the embedded engine can run, and what a cluster can run in only one task."""

from collections.abc import Iterator

from tidegate.catalog.built_in import ACTIONS, SET_ASIDE_STREAMS, STATUS
from tidegate.diagnostics import Diagnostic, Span
from tidegate.engines.stages.layout import Layout
from tidegate.engines.stages.partitioning import Whole, spread
from tidegate.plan import nodes
from tidegate.plan.nodes import Node, Plan, Scan
from tidegate.plan.nodes.services import Invoke
from tidegate.project.program import Program
from tidegate.project.schedules import schedules_of
from tidegate.runtime.outputs import built_ins_read, scanned

_EMBEDDED = "run it with --engine embedded"
_KEEP_EVERY_ROW = (nodes.Project, nodes.Filter, nodes.Unnest, nodes.Window, nodes.HoldBack)


def refusals(program: Program, plan: Plan, *, live: bool) -> list[Diagnostic]:
    found = (
        Diagnostic("not-on-spark", f"{what} on Spark, {why}", span, _EMBEDDED)
        for what, why, span in _unsupported(program, plan, live)
    )
    return list(dict.fromkeys(found))


def bottlenecks(program: Program, layout: Layout, native: set[Node]) -> Iterator[str]:
    """Describe the steps of which one task must take all the rows of an input stream."""
    unsplit = [*layout.units, *(node for node in native if isinstance(node, nodes.Over))]
    streams = {name for name, each in program.catalog.inputs.items() if each.shape.time_column}
    for node in unsplit:
        read = [port.node for port in layout.units.get(node, ())] or node.inputs
        scans = (each for each in map(_source_of, read) if isinstance(each, Scan))
        name = next((scan.name for scan in scans if scan.name in streams), None)
        if name and isinstance(how := spread(node)[0], Whole):
            place = f"{node.span.source.name}:{node.span.line}: " if node.span else ""
            yield f"{place}one task takes all rows of `{name}` for a step, since {how.reason}"


def _source_of(node: Node) -> Node:
    while isinstance(node, _KEEP_EVERY_ROW):
        node = node.input
    return node


def _unsupported(
    program: Program, plan: Plan, live: bool
) -> Iterator[tuple[str, str, Span | None]]:
    for node in plan.nodes:
        if isinstance(node, Invoke) or (not node.inputs and not _is_plain_source(node)):
            yield "a service cannot be called", "which has no journal for its replies", node.span
    for name in scanned(plan) & schedules_of(program).keys():
        span = program.catalog.inputs[name].declaration.span
        yield f"`{name}` cannot be refreshed", "which keeps no history", span
    unreadable = (ACTIONS, *((STATUS, *SET_ASIDE_STREAMS) if live else ()))
    for name in set(built_ins_read(program, plan)).intersection(unreadable):
        readers = (
            r
            for n in plan.nodes
            if isinstance(n, Scan) and n.name == name
            for r in plan.consumers[n]
        )
        span = next((reader.span for reader in readers if reader.span), None)
        yield f"no step can read `{name}`", "where only an output can take it", span
    for binding in program.bindings if live else ():
        if (
            binding.stream in scanned(plan)
            and binding.source.live
            and binding.duplicate_key is not None
        ):
            why = "where a reader remembers no earlier batch"
            yield (
                "a live input cannot drop duplicates",
                why,
                binding.source.place("drop_duplicates"),
            )


def _is_plain_source(node: Node) -> bool:
    return isinstance(node, Scan | nodes.Values)
