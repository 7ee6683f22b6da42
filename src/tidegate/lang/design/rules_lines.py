"""Binds the lines of one rule, and finds the mistakes of all of them."""

from collections.abc import Sequence

from tidegate.catalog.built_in import SET_ASIDE_STREAMS
from tidegate.diagnostics import Mistakes, ProgramError, Span, mistake
from tidegate.functions.calls import call
from tidegate.functions.casts import cast
from tidegate.functions.literals import text
from tidegate.lang.common.gathering import Attempts
from tidegate.lang.common.scope import Scope
from tidegate.lang.common.syntax import Syntax
from tidegate.lang.design.context import DesignContext, Reading
from tidegate.lang.design.rules_actions import ActionBinder
from tidegate.lang.design.rules_values import with_declared_spellings
from tidegate.lang.design.syntax import Condition, Execute, RuleDefinition, Silence
from tidegate.plan.builder.rules import clocked
from tidegate.plan.expressions import Expression, Literal
from tidegate.plan.nodes import Node, Plan, Scan
from tidegate.plan.nodes.rules import Invocation, Members, Trigger
from tidegate.plan.types import STRING
from tidegate.plan.windows import MAX_LENGTH

_MAKE_IT_AN_ALARM = "write `alarm` in place of `policy`"


class RuleBinder:
    def __init__(self, definition: RuleDefinition, context: DesignContext) -> None:
        self._definition, self._context = definition, context
        self._attempts = Attempts(Mistakes())
        source = definition.source
        self._reading = self._attempts.run(source.span, context.read, source)
        self._binder = context.binder(
            self._reading.scope if self._reading else Scope(incomplete=True)
        )

    def bind(self) -> tuple[Trigger, Reading]:
        definition, run = self._definition, self._attempts.run
        when, until = definition.when, definition.until
        self._check_lines()
        keys = [run(each.span, self._key_text, each) for each in definition.per]
        tests = [
            run(each.span, self._condition, each.test) if isinstance(each, Condition) else None
            for each in (when, until)
        ]
        lasting, until_for, cooldown = (
            (each and run(each.span, self._length, each, line)) or 0
            for each, line in [
                (when.lasting, "silent" if isinstance(when, Silence) else "for"),
                (until and until.lasting, "for"),
                (definition.cooldown, "cooldown"),
            ]
        )
        actions = self._invocations(definition.actions)
        on_clear = self._invocations(definition.on_clear)
        if self._attempts.failed or self._reading is None:
            raise ProgramError(self._attempts.mistakes.diagnostics)
        key, is_silence = _joined(list(filter(None, keys))), isinstance(when, Silence)
        trigger = Trigger(
            definition.name.text,
            definition.kind == "alarm",
            self._reading.name,
            key,
            when=tests[0],
            when_for=0 if is_silence else lasting,
            until=tests[1],
            until_for=until_for,
            silence=lasting if is_silence else 0,
            cooldown=cooldown,
            evidence=_evidence(self._reading, [key, *filter(None, tests)], with_time=is_silence),
            actions=actions,
            on_clear=on_clear,
            span=definition.name.span,
        )
        return trigger, self._reading

    def _check_lines(self) -> None:
        definition = self._definition
        when, until = definition.when, definition.until
        if definition.kind == "alarm":
            if isinstance(when, Silence) and until:
                message = "a `silent` alarm takes no `until`"
                self._refuse(message, until.span, "remove it: the key's next row clears the alarm")
            return
        each_row = "a policy fires for each row that matches, so it takes no"
        if when.lasting:
            word = "silent" if isinstance(when, Silence) else "for"
            self._refuse(f"{each_row} `{word}`", when.span, _MAKE_IT_AN_ALARM)
        if until:
            self._refuse(f"{each_row} `until`", until.span, _MAKE_IT_AN_ALARM)
        for execute in definition.on_clear:
            self._refuse(f"{each_row} `on clear`", execute.span, _MAKE_IT_AN_ALARM)
        if not definition.actions:
            hint = f"add a line such as execute Fan.Start(), or {_MAKE_IT_AN_ALARM}"
            self._refuse("this policy does nothing", definition.name.span, hint)

    def _refuse(self, message: str, span: Span, hint: str) -> None:
        self._attempts.fail(mistake("bad-rule", message, span, hint))

    def _key_text(self, node: Syntax) -> Expression:
        return cast(self._binder.bind(node), STRING)

    def _condition(self, node: Syntax) -> Expression:
        enumerations = self._reading.enumerations if self._reading else {}
        return with_declared_spellings(self._binder.condition(node), enumerations)

    def _length(self, node: Syntax, line: str) -> int:
        length = self._context.length(node)
        if length > MAX_LENGTH:
            message = "this is too long a time; the limit is 1,000 years"
            raise mistake("limit", message, node.span, "write a shorter one")
        if line == "silent" and not length:
            message = "a silence must last some time"
            raise mistake("bad-interval", message, node.span, "write it as in silent 10 min")
        if self._reading and length and not _has_time(self._reading.node):
            message = f"`{line}` needs a time, and the rows of `{self._reading.name}` have none"
            hint = "give the stream a time column, or name it with --time"
            raise mistake("no-time", message, node.span, hint)
        return length

    def _invocations(self, lines: Sequence[Execute]) -> tuple[Invocation, ...]:
        binder = ActionBinder(self._context, self._binder, self._reading)
        found = [self._attempts.run(line.span, binder.bind, line) for line in lines]
        return tuple(each for invocations in found for each in invocations or ())


def _has_time(stream: Node) -> bool:
    """The rows that a live run sets aside have the time at which it did."""
    if clocked(stream)[1] is not None:
        return True
    nodes = Plan({"rows": stream}).nodes
    return any(isinstance(node, Scan) and node.name in SET_ASIDE_STREAMS for node in nodes)


def _joined(parts: Sequence[Expression]) -> Expression:
    """Spell a key so that no two differ only in where their parts meet."""
    if len(parts) <= 1:
        return parts[0] if parts else Literal(None, STRING)
    escaped = []
    for part in parts:
        for mark in "\\/":
            part = call("replace", part, text(mark), text("\\" + mark))
        escaped += [call("coalesce", part, text("\\N")), text("/")]
    return call("concat", *escaped[:-1])


def _evidence(reading: Reading, read: Sequence[Expression], *, with_time: bool) -> Members:
    node, time = clocked(reading.node) if with_time else (reading.node, None)
    names = frozenset([time]).union(*(each.columns for each in read))
    return tuple((name, node.column(name)) for name in node.schema.names if name in names)
