"""The statements that read an application's inputs and compute its views."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from tidegate.diagnostics import Diagnostic, ProgramError
from tidegate.dialects.dialect import SPARK
from tidegate.dialects.spark import POSITION, Manner, Query, View, query
from tidegate.dialects.spark.draft import ascending
from tidegate.dialects.spark.live import LIVE, sources_of
from tidegate.dialects.spark.steps import BOUNDED, require_columns
from tidegate.dialects.spark.text import name, select
from tidegate.dialects.spark.views import MET
from tidegate.export.addresses import Addresses
from tidegate.export.spark.code import Code, call, comment, with_sql
from tidegate.export.spark.division import has_late_sessions, hosted, needs_of
from tidegate.export.spark.inputs import Feed
from tidegate.export.spark.names import view_names
from tidegate.plan.nodes import Node, Plan, Retime, Scan
from tidegate.plan.nodes.training import Train
from tidegate.plan.types import StructType
from tidegate.project.program import Binding, Program


@contextmanager
def noting_refusal(refusals: dict[Node, Diagnostic], node: Node) -> Iterator[None]:
    """Any other mistake is one of the program's, and is raised."""
    try:
        yield
    except ProgramError as error:
        if any(each.code != "no-form" for each in error.diagnostics):
            raise
        refusals[node] = error.diagnostics[0]


class Steps:
    def __init__(
        self, program: Program, plan: Plan, bindings: Sequence[Binding], addresses: Addresses
    ) -> None:
        self._plan, self._bindings, self._addresses = plan, bindings, addresses
        self._needs = needs_of(plan, bindings)
        self.names = view_names(plan, program.derived_streams)
        self._feeds: dict[str, list[Feed]] = {}
        self.views: dict[Node, View] = {}
        refusals: dict[Node, Diagnostic] = {}
        for node in self._needs.nodes:
            self.views[node] = self._of_tidegate(node)
            with noting_refusal(refusals, node):
                self._native(node)
                if has_late_sessions(plan, node, bindings):
                    raise SPARK.refusal("sessions of rows that are behind their watermark")
        self.hosted = hosted(plan, self._needs, refusals)
        """The steps that Tidegate runs, with the reason for each that Spark could not."""

    @property
    def handed_over(self) -> list[Node]:
        """Tidegate's steps whose rows Spark goes on with."""
        native = (node for node in self._needs.nodes if node not in self.hosted)
        read = {*self._plan.outputs.values(), *(s for node in native for s in sources_of(node))}
        return [node for node in self.hosted if node in read]

    def statements(self) -> Iterator[str]:
        inputs: dict[Node, str] = {}
        read: dict[str, Scan] = {}
        said = ""
        for node in self._needs.nodes:
            inputs[node] = next((inputs[source] for source in sources_of(node)), "values")
            if isinstance(node, Scan):
                inputs[node] = node.name
            if node in self.hosted:
                self.views[node] = self._of_tidegate(node)
            elif found := self._native(node):
                heading = f"{comment(place_of(node))}\n" if node.span else ""
                yield heading * (heading != said) + self._step(node, found, inputs[node])
                said = heading
            elif isinstance(node, Train):
                source, schema = self.names[node.input], SPARK.type(StructType(node.schema))
                train = call("train", Code("job"), self.names[node], source, schema, **node.recipe)
                yield f"{comment(place_of(node))}\n{train.text()}"
            elif isinstance(node, Scan):
                yield from self._read(node, read.setdefault(node.name, node))

    def _of_tidegate(self, node: Node) -> View:
        return View(name(self.names[node]), ascending(POSITION))

    def _native(self, node: Node) -> Query | None:
        """Note the node's view, and return its query unless it is an input or a model."""
        if isinstance(node, Scan):
            self.views[node] = self._input(node)
            return None
        if isinstance(node, Train):
            self.views[node] = View(name(self.names[node]), ())
            return None
        manner = Manner(f"{self.names[node]}__", diverts=True, ordered=node in self._needs.ordered)
        sources = [self.views[source] for source in sources_of(node)]
        found = query(node, sources, self._plan.zone, manner, BOUNDED if node.bounded else LIVE)
        self.views[node] = found.view(name(self.names[node]))
        return found

    def _input(self, node: Scan) -> View:
        require_columns(node)
        own = [each for each in self._bindings if each.stream == node.name]
        if not own or node in self._needs.merged or len({each.source.live for each in own}) > 1:
            raise SPARK.refusal(f"reading `{node.name}` from {len(own) or 'no'} places")
        if node.name not in self._feeds:
            self._feeds[node.name] = [Feed(each, self._addresses) for each in own]
        in_time = not node.bounded or all(each.delay is None for each in own)
        order = ascending(node.time if in_time else None, POSITION)
        return View(name(self.names[node]), order, (MET,) if self._finds_late(node) else ())

    def _scans_like(self, node: Scan) -> list[Scan]:
        return [n for n in self._needs.nodes if isinstance(n, Scan) and n.name == node.name]

    def _finds_late(self, node: Scan) -> bool:
        return not self._needs.marked.isdisjoint(self._scans_like(node))

    def _read(self, node: Scan, first: Scan) -> Iterator[str]:
        """Steps may want different columns of one input, which is then read whole."""
        scans = self._scans_like(node)
        wanted = list(dict.fromkeys(column for scan in scans for column in scan.schema.names))
        view = self.names[first] + "__whole" * (len(scans) > 1)
        for feed in self._feeds[node.name] if node == first else ():
            yield feed.statement(view, wanted, finds_late=self._finds_late(node)).text()
        if len(scans) > 1:
            items = [*map(name, node.schema.names), POSITION, *self.views[node].carried]
            yield with_sql("job.step", [self.names[node]], select(items, view))

    def _step(self, node: Node, found: Query, source: str) -> str:
        """Stages up to the last that sets rows aside are steps of their own."""
        last = max((n for n, stage in enumerate(found.stages, 1) if stage.diverts), default=0)
        parts = []
        for stage in found.stages[:last]:
            more = [stage.diverts, source] if stage.diverts else []
            parts.append(
                with_sql("job.sift" if more else "job.step", [stage.name, *more], stage.sql)
            )
        function = "job.timed" if isinstance(node, Retime) and not node.bounded else "job.step"
        rest = replace(found, stages=found.stages[last:])
        return "\n".join([*parts, with_sql(function, [self.names[node]], rest.sql)])


def place_of(node: Node) -> str:
    if isinstance(node, Scan):
        return f"The input `{node.name}`"
    return f"{Path(node.span.source.name).name}, line {node.span.line}" if node.span else "A step"
