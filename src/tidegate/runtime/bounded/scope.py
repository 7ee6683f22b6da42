"""What a run on inputs that end must compute, and which inputs it reads for that."""

from collections.abc import Iterable, Sequence

from tidegate.catalog.built_in import ACTIONS, SET_ASIDE_STREAMS
from tidegate.diagnostics import Mistakes, mistake
from tidegate.project.program import Binding, Program
from tidegate.project.schedules import schedules_of
from tidegate.runtime.outputs import REQUESTS, Output, built_ins_read, plan_for, scanned


class Scope:
    def __init__(self, program: Program, outputs: Sequence[Output], *, rules: bool) -> None:
        self.program = program
        self.plan = plan_for(program, outputs, rules=rules)
        read = scanned(self.plan)
        self.built_in = built_in = built_ins_read(program, self.plan)
        self.scheduled = read & schedules_of(program).keys()
        read -= self.scheduled
        self.acts = REQUESTS in self.plan.outputs
        self.reads_actions = self.acts and ACTIONS in built_in
        self.queried = [name for name in built_in if name in SET_ASIDE_STREAMS]
        self.copies = {output.name: output.built_in for output in outputs if output.built_in}
        self.listened = {*self.queried, *self.copies.values()} & {*SET_ASIDE_STREAMS}
        self.bindings = _bindings_to_read(program, read, all_bound=bool(self.listened))
        self.unbound = sorted(read - {*built_in, *(each.stream for each in self.bindings)})
        _require_an_input(program, self.unbound, self.bindings)
        fed = {*self.queried, *([ACTIONS] if self.reads_actions else ())}
        self.silent = [name for name in (*built_in, *self.unbound) if name not in fed]
        """The streams that will have no rows, and so must hold back no watermark."""


def _bindings_to_read(program: Program, read: set[str], *, all_bound: bool) -> list[Binding]:
    mistakes, chosen = Mistakes(), []
    for binding in program.bindings:
        name, has_rows = binding.stream, binding.source.bound or binding.fed
        declaration = program.catalog.inputs[name].declaration
        with mistakes.gathered(declaration.span):
            if name in read and not (has_rows or declaration.optional):
                hint = f"give it a file with --input {name}=FILE, or a `url` in WITH (...)"
                raise mistake("unbound-input", f"`{name}` has nowhere to read from", hint=hint)
            if has_rows and (name in read or all_bound):
                chosen.append(binding)
    mistakes.raise_any()
    return in_reading_order(chosen)


def in_reading_order(bindings: Iterable[Binding]) -> list[Binding]:
    """Return them in the order that breaks ties: tables first, then by name."""
    return sorted(bindings, key=lambda each: (each.time_column is not None, each.stream))


def _require_an_input(program: Program, unbound: Sequence[str], bound: Sequence[Binding]) -> None:
    """A design's device needs no binding, but a run with no traffic at all is a mistake."""
    inputs = program.catalog.inputs
    if unbound and all(inputs[each.stream].declaration.kind == "table" for each in bound):
        name = max(unbound, key=lambda each: bool(inputs[each].declaration.readings))
        hint = f"give it a file with --input {name}=FILE, or [inputs.{name}] in tidegate.toml"
        span = inputs[name].declaration.span
        raise mistake("unbound-input", f"`{name}` has nowhere to read from", span, hint)
