"""The policies and alarms of a program, and what `alarms` holds for each of its readers."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial

from tidegate.catalog.built_in import ALARMS
from tidegate.catalog.rules import Rule
from tidegate.lang.common.syntax import Reference, Word
from tidegate.lang.design.context import DesignContext, Provenance
from tidegate.lang.design.rules.lowering import BoundRule, bind_rule, lower_rules
from tidegate.lang.design.syntax import Condition, RuleDefinition, Silence
from tidegate.lang.sql.definitions import Derivation
from tidegate.plan.builder.relations import union
from tidegate.plan.nodes import Node


class Rulebook:
    def __init__(self, definitions: Mapping[str, RuleDefinition], context: DesignContext) -> None:
        self.requests: list[Node] = []
        self._definitions, self._context = definitions, context
        self._rules: dict[str, Rule] = {}
        self._waiting: list[BoundRule] = []
        self._alarms: list[Node] = []

    @property
    def rules(self) -> dict[str, Rule]:
        return {each.name.text: self._rules[key] for key, each in self._definitions.items()}

    def derivations(self) -> dict[str, Derivation]:
        for key, rule in self._definitions.items():
            what, stream, column = (
                ("an alarm", ALARMS, "alarm")
                if rule.kind == "alarm"
                else ("a policy", "actions", "rule")
            )
            hint = f"read the built-in stream `{stream}`, where {column} = '{rule.name.text}'"
            self._context.sql.rowless[key] = what, hint
        return {
            key: Derivation(rule.name, [use.stream for use in rule.uses], partial(self._bind, rule))
            for key, rule in self._definitions.items()
        }

    def around_alarms(self, ordered: Sequence[Derivation]) -> Iterator[Derivation]:
        """Yield the derivations in three stages, and lower the rules of each when it is bound.

        First come those that do not read `alarms`, then those that do and that an alarm depends
        on, then the rest. So no alarm sees itself, and whatever can see all alarms does.
        """
        readers = {ALARMS}
        for each in ordered:
            if any(name.key in readers for name in each.reads):
                readers.add(each.name.key)
        needed = {key for key, rule in self._definitions.items() if rule.kind == "alarm"}
        for each in reversed(ordered):
            if each.name.key in needed:
                needed.update(name.key for name in each.reads)

        def stage(key: str) -> int:
            return 0 if key not in readers or key == ALARMS else 1 if key in needed else 2

        for number in range(3):
            yield from (each for each in ordered if stage(each.name.key) == number)
            with self._context.mistakes.gathered():
                self._lower_waiting()

    def _bind(self, definition: RuleDefinition) -> None:
        bound = bind_rule(self._with_silence(definition), self._context)
        self._rules[definition.name.key] = bound.rule
        self._waiting.append(bound)

    def _with_silence(self, definition: RuleDefinition) -> RuleDefinition:
        """`when silent for 3 hr` is `when silent 3 hr`, unless there is a column `silent`."""
        match definition.when:
            case Condition(test=Reference(parts=(Word(key="silent") as name,))) as when if (
                when.lasting
                and definition.source
                and not self._context.read(definition.source).scope.find(name)
            ):
                return replace(definition, when=Silence(when.span, when.lasting))
        return definition

    def _lower_waiting(self) -> None:
        context, waiting, self._waiting = self._context, self._waiting, []
        if not waiting or context.mistakes.diagnostics:
            return
        lowered = lower_rules(waiting, context)
        self.requests += lowered.requests
        if lowered.alarms:
            self._alarms += lowered.alarms
            context.define(ALARMS, union(self._alarms), Provenance())
