"""What the rest of a design is written in: its structures, enumerations and actions."""

from collections.abc import Collection, Sequence

from tidegate.catalog.design_types import DesignType, Enumeration, ListOf, Member, Structure
from tidegate.catalog.devices import Method
from tidegate.diagnostics import Mistakes, did_you_mean, mistake
from tidegate.lang.common.choices import choices
from tidegate.lang.common.gathering import already_reported
from tidegate.lang.common.limits import MAX_TYPE_DEPTH
from tidegate.lang.common.ordering import by_name, defined_twice, in_order
from tidegate.lang.common.syntax import Syntax, TypeName, Word, only
from tidegate.lang.common.type_names import is_type_name, resolve_type
from tidegate.lang.design.syntax import (
    ActionDefinition,
    EnumerationDefinition,
    StructureDefinition,
    Variable,
)
from tidegate.plan.types import BIGINT, INT, NULL

MAX_FIELDS = 10_000
"""Of one structure, with those of the structures inside it."""
_USUAL_TYPES = ("Integer", "Long", "Float", "Boolean", "String", "Binary", "Timestamp")


class Vocabulary:
    """A type with a mistake stands as NULL, so that what uses it can still be checked."""

    def __init__(
        self, statements: Sequence[Syntax], unreadable: Collection[str], mistakes: Mistakes
    ) -> None:
        self._mistakes = mistakes
        self._unreadable = unreadable
        self._types: dict[str, Structure | Enumeration] = {}
        self._sizes: dict[str, tuple[int, int]] = {}
        self._definitions = by_name(
            [s for s in statements if isinstance(s, StructureDefinition | EnumerationDefinition)],
            mistakes,
        )
        for definition in in_order(self._definitions, _types_used, mistakes):
            with mistakes.gathered(definition.name.span):
                self._types[definition.name.key] = self._defined(definition)
        self._actions = {
            key: self._methods(action)
            for key, action in by_name(only(ActionDefinition, statements), mistakes).items()
        }

    @property
    def types(self) -> dict[str, Structure | Enumeration]:
        return {type_.name: type_ for type_ in self._types.values()}

    def type(self, written: TypeName) -> DesignType:
        with self._mistakes.gathered(written.span):
            return self._resolved(written)
        return NULL

    def members(self, variables: Sequence[Variable]) -> tuple[Member, ...]:
        distinct = by_name(variables, self._mistakes).values()
        return tuple(Member(each.name.text, self.type(each.type), each.span) for each in distinct)

    def action(self, name: Word) -> tuple[Method, ...]:
        if name.key in self._actions:
            return self._actions[name.key]
        if name.key in self._unreadable:
            raise already_reported()
        known = [methods[0].action for methods in self._actions.values()]
        declare = f"declare it, as in action {name.text} {{ start(level as Integer); }}"
        hint = choices(name.text, known, "the actions are", declare)
        raise mistake("unknown-action", f"there is no action `{name.text}`", name.span, hint)

    def _resolved(self, written: TypeName) -> DesignType:
        key = written.name.casefold()
        if written.element:
            if len(only(TypeName, written.walk())) > MAX_TYPE_DEPTH:
                message = f"this type is nested too deeply; the limit is {MAX_TYPE_DEPTH} levels"
                raise mistake("limit", message, written.span, "use fewer arrays")
            element = self.type(written.element)
            return NULL if element == NULL else ListOf(element)
        if key in self._types:
            return self._types[key]
        if key in self._definitions or key in self._unreadable:
            raise already_reported()
        if is_type_name(written.name):
            return BIGINT if (found := resolve_type(written)) == INT else found
        own = [definition.name.text for definition in self._definitions.values()]
        hint = did_you_mean(written.name, [*_USUAL_TYPES, *own]) or (
            f"declare it as a structure or an enumeration, or use {', '.join(_USUAL_TYPES)}"
        )
        raise mistake("unknown-type", f"there is no type `{written.name}`", written.span, hint)

    def _defined(
        self, definition: StructureDefinition | EnumerationDefinition
    ) -> Structure | Enumeration:
        name = definition.name
        if isinstance(definition, EnumerationDefinition):
            values: dict[str, Word] = {}
            for value in definition.values:
                if (first := values.setdefault(value.key, value)) is not value:
                    self._mistakes.add(defined_twice(value, first))
            return Enumeration(name.text, tuple(each.text for each in values.values()), name.span)
        if not definition.fields:
            hint = "give it one, as in { count as Integer; }"
            raise mistake("bad-type", f"`{name.text}` has no field", hint=hint)
        self._measure(definition)
        return Structure(name.text, self.members(definition.fields), name.span)

    def _measure(self, structure: StructureDefinition) -> None:
        used = [name.key for name in _types_used(structure)]
        if any(key in self._definitions and key not in self._types for key in used):
            raise already_reported()
        inner = [self._sizes.get(key, (0, 0)) for key in used]
        depth, fields = 1 + max(d for d, _ in inner), sum(1 + count for _, count in inner)
        if depth > MAX_TYPE_DEPTH or fields > MAX_FIELDS:
            limits = f"{MAX_TYPE_DEPTH} levels and {MAX_FIELDS:,} fields in all"
            message = f"`{structure.name.text}` is too large; the limits are {limits}"
            raise mistake("limit", message, hint="put fewer structures inside one another")
        self._sizes[structure.name.key] = depth, fields

    def _methods(self, action: ActionDefinition) -> tuple[Method, ...]:
        return tuple(
            Method(each.name.text, action.name.text, self.members(each.parameters), each.span)
            for each in by_name(action.methods, self._mistakes).values()
        )


def _types_used(definition: StructureDefinition | EnumerationDefinition) -> list[Word]:
    types = only(TypeName, definition.walk())
    return [Word(each.span, each.name) for each in types if not each.element]
