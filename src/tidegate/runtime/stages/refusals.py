"""What only the embedded engine can run, and what a cluster can run in only one task."""

import logging
from collections.abc import Iterable, Iterator

from tidegate.catalog.built_in import ACTIONS, SET_ASIDE_STREAMS, STATUS
from tidegate.diagnostics import Diagnostic, ProgramError, Span
from tidegate.engines.stages.layout import Layout
from tidegate.engines.stages.partitioning import Whole, spread
from tidegate.plan import nodes
from tidegate.plan.nodes import Node, Plan, Scan
from tidegate.plan.nodes.occasions import Moments
from tidegate.plan.nodes.services import Beats, Invoke
from tidegate.project.program import Program
from tidegate.project.schedules import schedules_of
from tidegate.runtime.outputs import built_ins_read, scanned

log = logging.getLogger("tidegate")

_Refused = tuple[str, str, Span | None]
"""What cannot be done, why, and where."""
_EMBEDDED = "run it with --engine embedded"
_KEEP_EVERY_ROW = (nodes.Project, nodes.Filter, nodes.Unnest, nodes.Window, nodes.HoldBack)


def refusals(program: Program, plan: Plan, *, live: bool) -> list[Diagnostic]:
    return _diagnostics([*_calls(plan), *_unsupported(program, plan, live)])


def refuse_calls(plan: Plan) -> None:
    if refused := _diagnostics(_calls(plan)):
        raise ProgramError(refused)


def announce_bottlenecks(program: Program, layout: Layout, native: set[Node]) -> None:
    for line in dict.fromkeys(_bottlenecks(program, layout, native)):
        log.warning("%s", line)


def _bottlenecks(program: Program, layout: Layout, native: set[Node]) -> Iterator[str]:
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


def _diagnostics(refused: Iterable[_Refused]) -> list[Diagnostic]:
    found = (
        Diagnostic("not-on-spark", f"{what} on Spark, {why}", span, _EMBEDDED)
        for what, why, span in refused
    )
    return list(dict.fromkeys(found))


def _calls(plan: Plan) -> Iterator[_Refused]:
    for node in plan.nodes:
        if isinstance(node, Invoke | Beats):
            yield "a service cannot be called", "which has no journal for its replies", node.span


def _unsupported(program: Program, plan: Plan, live: bool) -> Iterator[_Refused]:
    for name in scanned(plan) & schedules_of(program).keys():
        span = program.catalog.inputs[name].declaration.span
        yield f"`{name}` cannot be refreshed", "which keeps no history", span
    clocks = [node for node in plan.nodes if isinstance(node, Moments)] if live else []
    for node in clocks:
        yield "a live rule cannot run at a time of day", "where only rows move time", node.span
    unreadable = () if clocks else (ACTIONS, *((STATUS, *SET_ASIDE_STREAMS) if live else ()))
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
        source = binding.source
        if binding.stream not in scanned(plan) or not source.bound:
            continue
        if source.live and binding.duplicate_key is not None:
            why = "where a reader remembers no earlier batch"
            yield "a live input cannot drop duplicates", why, source.place("drop_duplicates")
        if not (source.live or source.files):
            what = f"`{binding.stream}` must be a file, to be read beside live inputs"
            yield what, "where a batch may be run again", source.place("url")
