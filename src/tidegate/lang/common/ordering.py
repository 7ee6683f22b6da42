"""Definitions that may come in any order: each name once, and each after those that it uses."""

from collections.abc import Callable, Iterable, Mapping
from graphlib import CycleError, TopologicalSorter
from typing import Protocol, TypeVar

from tidegate.catalog.built_in import SET_ASIDE_STREAMS
from tidegate.diagnostics import Diagnostic, Mistakes
from tidegate.lang.common.syntax import Word

_NAMES_IN_A_CYCLE = 8


class HasName(Protocol):
    @property
    def name(self) -> Word: ...


_Definition = TypeVar("_Definition", bound=HasName)


def by_name(definitions: Iterable[_Definition], mistakes: Mistakes) -> dict[str, _Definition]:
    """Return the first definition of each name, by that name in lower case."""
    found: dict[str, _Definition] = {}
    for definition in definitions:
        name = definition.name
        if (first := found.setdefault(name.key, definition)) is not definition:
            mistakes.add(defined_twice(name, first.name))
    return found


def defined_twice(name: Word, first: Word) -> Diagnostic:
    hint = f"rename or remove this one, or the one at {first.span}"
    return Diagnostic("duplicate-name", f"`{name.text}` is defined twice", name.span, hint)


def refuse_built_in_name(name: Word, mistakes: Mistakes) -> None:
    """A program's own names may hide the other built-in streams."""
    if name.key in SET_ASIDE_STREAMS:
        message = f"`{name.key}` is a built-in stream"
        mistakes.add(Diagnostic("duplicate-name", message, name.span, "choose another name"))


def in_order(
    definitions: Mapping[str, _Definition],
    uses: Callable[[_Definition], Iterable[Word]],
    mistakes: Mistakes,
) -> list[_Definition]:
    """Return each definition after those that it uses, leaving out those that use themselves."""
    graph = {
        key: {name.key: name for name in uses(definition) if name.key in definitions}
        for key, definition in definitions.items()
    }
    while True:
        try:
            return [definitions[k] for k in TopologicalSorter(graph).static_order() if k in graph]
        except CycleError as error:
            cycle = error.args[1][::-1]
            names = [definitions[key].name.text for key in cycle]
            if len(names) > _NAMES_IN_A_CYCLE:
                names[_NAMES_IN_A_CYCLE - 2 : -1] = ["..."]
            message = f"`{names[0]}` depends on itself: {' -> '.join(names)}"
            hint = "a definition can use only those that do not use it; break the cycle"
            mistakes.add(Diagnostic("cycle", message, graph[cycle[0]][cycle[1]].span, hint))
            graph = {key: used for key, used in graph.items() if key not in cycle}
