"""A checked program."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import field
from typing import TYPE_CHECKING

from tidegate.catalog.built_in import ACTIONS, ALARMS, BUILT_IN_STREAMS
from tidegate.catalog.design import Design, Unimplemented
from tidegate.diagnostics import ProgramError, Span, did_you_mean, mistake
from tidegate.frozen import frozen
from tidegate.plan.names import spelling
from tidegate.plan.nodes import Node, Plan

if TYPE_CHECKING:
    from tidegate.catalog.inputs import Input
    from tidegate.catalog.rules import Rule
    from tidegate.functions import FunctionRegistry

_NAMES_IN_A_HINT = 12


@frozen
class Sink:
    name: str
    node: Node
    settings: Mapping[str, object]
    span: Span | None = None


@frozen
class Catalog:
    """Names are spelt as they were declared. `queries` are the bare SELECTs, in order."""

    inputs: Mapping[str, Input]
    streams: Mapping[str, Node]
    sinks: tuple[Sink, ...]
    queries: tuple[Node, ...]
    functions: FunctionRegistry
    design: Design = field(default_factory=Design)
    rules: Mapping[str, Rule] = field(default_factory=dict)
    requests: Node | None = None
    """What all rules and controllers ask of devices, in `plan.requests.ADDRESSED_SCHEMA`."""
    unimplemented: tuple[str, ...] = ()
    """The contexts and controllers that have no code yet."""
    relations: Mapping[Node, Node] = field(default_factory=dict)
    """For each result that is how a changing relation is reported by default, that relation."""
    interfaces: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """By extended relation, the interfaces and devices that its binding patterns call."""
    polls: bool = False
    """Whether some device is polled by the clock, which makes the program live."""
    trainings: tuple[Sink, ...] = ()
    """The models that it can train. A run adds those that it does train to `sinks`."""
    decisions: Mapping[str, Node] = field(default_factory=dict)
    """For each rule of a flow and each node that acts, its own rows of `alarms` or `actions`."""

    def result(self, name: str) -> Node:
        """Return the rows of a stream, a sink or any node of a flow."""
        named = {
            **{sink.name: sink.node for sink in (*self.trainings, *self.sinks)},
            **self.decisions,
        }
        found = spelling(name, named)
        return named[found] if found else self.stream(name)

    def rows_of(self, rules: Sequence[str], stream: str) -> Node:
        """Return what some rules put into `alarms` or into `actions`."""
        from tidegate.functions.calls import call
        from tidegate.functions.literals import text
        from tidegate.plan import builder

        rows = self.stream(stream)
        named = rows.column("alarm" if stream == ALARMS else "rule")
        return builder.where(rows, [call("in", named, *map(text, rules))], span=None)

    def decided_by(self, rule: str) -> Node:
        """Return an alarm's own rows of `alarms`, or a policy's of `actions`."""
        return self.rows_of([rule], ALARMS if self.rules[rule].kind == "alarm" else ACTIONS)

    def require_code(self, nodes: Iterable[Node]) -> None:
        """Raise a mistake for each component with no code that these nodes would run."""
        if not self.unimplemented:
            return
        from tidegate.plan.nodes.contexts import Activate

        steps = Plan({node.id: node for node in nodes}).nodes
        code = (a.implementation for s in steps if isinstance(s, Activate) for a in s.actors)
        if missing := [each.mistake for each in code if isinstance(each, Unimplemented)]:
            raise ProgramError(dict.fromkeys(missing))

    def stream(self, name: str, span: Span | None = None) -> Node:
        """Return the stream that a user means by `name`, built-in ones included."""
        for streams in (self.streams, self.decisions, BUILT_IN_STREAMS):
            if found := spelling(name, streams):
                return streams[found]
        if found := spelling(name, [*self.rules, *self.design.components]):
            hint = "a context must publish to have rows; rules and controllers give `actions`"
            if found in self.rules and self.rules[found].kind == "alarm":
                hint = "its changes are in the stream `alarms`"
            raise mistake("not-a-stream", f"`{found}` has no rows of its own", span, hint)
        raise unknown_stream(name, self.streams, span)


def unknown_stream(name: str, known: Iterable[str], span: Span | None) -> ProgramError:
    names = list(known)
    hint = did_you_mean(name, [*names, *BUILT_IN_STREAMS])
    if hint is None:
        hint = f"declare it with CREATE STREAM, or give it a file with --input {name}=FILE"
        if names:
            hint += f"; the streams are {', '.join(names[:_NAMES_IN_A_HINT])}"
    return mistake("unknown-stream", f"there is no stream or table `{name}`", span, hint)
