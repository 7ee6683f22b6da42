"""What a live run computes, which inputs it reads, and the engine for that."""

from collections.abc import Mapping
from functools import cached_property

from tidegate.catalog.built_in import CLOCK_DELAY, SET_ASIDE_STREAMS
from tidegate.diagnostics import Mistakes, mistake
from tidegate.engines.embedded import Feed, delay_or_sorted
from tidegate.engines.embedded.batch import HIDDEN
from tidegate.engines.embedded.live.engine import LiveEngine
from tidegate.plan.nodes import Limit, Node, Plan, Project, TableJoin
from tidegate.project.program import Binding, Program
from tidegate.project.schedules import schedules_of, with_sources
from tidegate.runtime.deploy.names import digest, reading_of
from tidegate.runtime.outputs import COUNTED_ALARMS, Output, built_ins_read, plan_for, scanned

WITNESSED = HIDDEN + "witnessed "


class Wiring:
    def __init__(
        self, program: Program, outputs: Mapping[str, Node], witnessed: Mapping[str, Node]
    ) -> None:
        nodes = {**outputs, **{WITNESSED + name: node for name, node in witnessed.items()}}
        wanted = [Output(name, node) for name, node in nodes.items()]
        self.plan = plan_for(program, wanted, rules=True)
        self.has_alarms = COUNTED_ALARMS in self.plan.outputs
        self.copies = {output.name: output.built_in for output in wanted if output.built_in}
        """The outputs that are just a built-in stream. Their rows do not pass the engine."""
        self.queried = built_ins_read(program, self.plan)
        self.reads_set_aside = not set(self.queried).isdisjoint(SET_ASIDE_STREAMS)
        _require_an_end(self.plan, set(self.queried))
        self.limits = [] if self.copies else limits_of(self.plan)
        """The limits of its results, if each has one."""
        self.program, read = program, with_sources(program, scanned(self.plan))
        self.scheduled = [name for name in schedules_of(program) if name in read]
        """The tables that are computed from history."""
        self.bindings = _bindings_to_read(program, read)
        self.tables = sorted(
            {each.stream for each in self.bindings if is_table(each) and each.source.bound}
            | set(self.scheduled)
        )

    def engine(self) -> LiveEngine:
        live = {name: Feed(name, CLOCK_DELAY) for name in self.queried}
        bounded = {name: Feed(name) for name in self.tables}
        for each in self.bindings:
            if each.stream not in self.tables:
                feed = Feed(each.stream, delay_or_sorted(each.delay))
                (live if each.source.live else bounded)[each.feed] = feed
        return LiveEngine(self.plan, bounded, live, tables=self.tables, on_the_clock=self.queried)

    @cached_property
    def identity(self) -> str:
        """A digest of all that decides what a journal gives. No address or secret is in it."""
        steps = sorted(node.id for node in self.plan.nodes)
        return digest(self.plan.zone, steps, sorted(map(reading_of, self.bindings)))


def is_table(binding: Binding) -> bool:
    return binding.declaration is not None and binding.declaration.kind == "table"


def limits_of(plan: Plan) -> list[Node]:
    """Return the LIMIT that ends each result, if each has one."""
    tops = [_under_projections(node) for node in plan.outputs.values()]
    return tops if all(isinstance(node, Limit) for node in tops) else []


def _under_projections(node: Node) -> Node:
    return _under_projections(node.input) if isinstance(node, Project) else node


def _bindings_to_read(program: Program, read: set[str]) -> list[Binding]:
    """Every live input is journalled, whether or not this run's outputs read it."""
    mistakes = Mistakes()
    for binding in program.bindings:
        declaration = program.catalog.inputs[binding.stream].declaration
        with mistakes.gathered(declaration.span):
            needs_a_url = not (declaration.optional or declaration.schedule)
            if binding.stream in read and needs_a_url and not binding.source.bound:
                name = binding.stream
                hint = f"give it one with --input {name}=URL, or a `url` in its settings"
                raise mistake("unbound-input", f"`{name}` has nowhere to read from", hint=hint)
    mistakes.raise_any()
    return [each for each in program.bindings if each.stream in read or each.source.live]


def _require_an_end(plan: Plan, endless: set[str]) -> None:
    """The plan takes built-in streams for bounded, as they are in a run on files."""
    for node in plan.nodes:
        waited_for = node.right if isinstance(node, TableJoin) else node
        if (isinstance(node, TableJoin) or node.needs_all_input) and not node.retracts:
            names = scanned(Plan({"": waited_for})) & endless
            if names:
                raise mistake(
                    "never-final",
                    f"this needs all of `{min(names)}`, which has no end in a live run",
                    node.span,
                    "use a window or STREAMING ON INSERTION, or query it with `tidegate history`",
                )
