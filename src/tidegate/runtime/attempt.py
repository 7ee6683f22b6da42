"""One try at a run: how each input is read, and the loop that follows from that."""

from collections.abc import Collection, Sequence

from tidegate.catalog.built_in import BUILT_IN_STREAMS
from tidegate.diagnostics import Mistakes, mistake
from tidegate.engines.embedded import SORTED_DELAY, Engine, Feed
from tidegate.plan.nodes import Plan
from tidegate.project.options import Options
from tidegate.project.program import Binding, Program
from tidegate.runtime import traits
from tidegate.runtime.delivery import Timing
from tidegate.runtime.intake import Intake, Ordering
from tidegate.runtime.outputs import Output, plan_for, scanned


class Attempt:
    def __init__(
        self,
        program: Program,
        outputs: Sequence[Output],
        options: Options,
        disordered: Collection[str],
    ) -> None:
        """`disordered` are the feeds that an earlier attempt found out of time order."""
        self.plan = plan_for(program, outputs)
        read = scanned(self.plan)
        self.queried = [name for name in BUILT_IN_STREAMS if name in read]
        self.copies = {output.name: output.built_in for output in outputs if output.built_in}
        self.listened = {*self.queried, *self.copies.values()}
        self.bindings = _bindings_to_read(program, read, all_bound=bool(self.listened))
        self.engine = _engine(self.plan, self.bindings, self.queried)
        self.batch_rows = min(self.engine.batch_rows, options.batch_rows or self.engine.batch_rows)
        self._order, self._disordered = options.order, disordered
        self._outputs = outputs
        self.streaming = [binding for binding in self.bindings if self._streams(binding)]
        """The inputs whose results are given as their rows come."""
        can_fail = traits.can_reject(self.plan)
        self.intakes = [
            Intake(
                binding,
                self.engine.columns(binding.stream),
                self._ordering(binding),
                program.zone,
                can_fail=can_fail,
            )
            for binding in self.bindings
        ]

    @property
    def can_resume(self) -> bool:
        """Whether a wider plan could take over in the middle of a pipe."""
        return len(self.bindings) == len(self.streaming) == 1 and traits.is_stateless(self.plan)

    @property
    def timing(self) -> Timing:
        """Printing waits for the end where the run may start again, or has other outputs."""
        if self.streaming:
            return Timing.AT_ONCE
        assumed = (Ordering.UNTIL_LATE, Ordering.CHECKED)
        waits = sum(output.open is not None for output in self._outputs) > 1 or any(
            intake.ordering in assumed or not intake.binding.declared for intake in self.intakes
        )
        return Timing.AT_THE_END if waits else Timing.GATHERED

    def _streams(self, binding: Binding) -> bool:
        if binding.fed:
            return True
        if not binding.source.reader.is_pipe:
            return False
        if binding.delay is not None:
            return True
        wants_order = self._order == "time" or binding.duplicate_key is not None
        return not (wants_order or self.engine.needs_time(binding.stream))

    def _ordering(self, binding: Binding) -> Ordering:
        if binding.delay is not None or binding.time_column is None or binding in self.streaming:
            return Ordering.AS_READ
        if binding.feed in self._disordered or self.streaming:
            return Ordering.SORTED
        if binding.duplicate_key is not None or self.engine.needs_order(binding.stream):
            return Ordering.CHECKED
        return Ordering.UNTIL_LATE


def _bindings_to_read(program: Program, read: set[str], *, all_bound: bool) -> list[Binding]:
    """Return them in the order that breaks ties: tables first, then by name."""
    mistakes, chosen = Mistakes(), []
    for binding in program.bindings:
        name, has_rows = binding.stream, binding.source.bound or binding.fed
        with mistakes.gathered(program.catalog.inputs[name].declaration.span):
            if name in read and not has_rows:
                hint = f"give it a file with --input {name}=FILE, or a `url` in WITH (...)"
                raise mistake("unbound-input", f"`{name}` has nowhere to read from", hint=hint)
            if name in read or (all_bound and has_rows):
                chosen.append(binding)
    mistakes.raise_any()
    return sorted(chosen, key=lambda each: (each.time_column is not None, each.stream))


def _engine(plan: Plan, bindings: Sequence[Binding], built_in: Sequence[str]) -> Engine:
    feeds = {
        each.feed: Feed(each.stream, SORTED_DELAY if each.delay is None else each.delay)
        for each in bindings
    }
    return Engine(plan, feeds | {name: Feed(name) for name in built_in})
