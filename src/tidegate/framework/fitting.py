"""Whether a user's class fits its design. Each mistake is placed at the user's own line."""

import ast
import inspect
import re
from collections.abc import Iterator
from typing import Any

from tidegate.diagnostics import Diagnostic, Mistakes, Span, did_you_mean
from tidegate.framework.bases import is_over_columns
from tidegate.framework.hints import accepts, spelt
from tidegate.framework.interface import Signature
from tidegate.framework.memory import Memory
from tidegate.framework.users_class import UsersClass
from tidegate.functions.python.hints import hints_of

_CALLED_BY_TIDEGATE = re.compile(r"on_\w+|on[A-Z]\w*|(map|reduce)(_\w+)?")
_POSITIONAL = (inspect.Parameter.POSITIONAL_ONLY, inspect.Parameter.POSITIONAL_OR_KEYWORD)


def require_fit(written: UsersClass) -> None:
    mistakes = Mistakes()
    signatures = {signature.name: signature for signature in written.base.signatures}
    missing = [name for name in signatures if name in written.kind.__abstractmethods__]
    for name in missing:
        message = f"`{written.kind.__name__}` has no method `{name}`, which the design calls for"
        hint = f"add {_declaration(signatures[name])}"
        mistakes.add(Diagnostic("missing-method", message, written.place(), hint))
    for name in _never_called(written, signatures):
        message = f"the design of `{written.base.component}` never calls `{name}`"
        hint = did_you_mean(name, missing) or "remove it, or add its contract to the design"
        mistakes.add(Diagnostic("extra-method", message, written.place(name), hint))
    for name, signature in signatures.items():
        with mistakes.gathered(written.place(name)):
            for message, place in () if name in missing else _misfits(written, signature):
                hint = f"the design calls for {_declaration(signature)}"
                mistakes.add(
                    Diagnostic("wrong-method", message, place or written.place(name), hint)
                )
    if written.kind.__init__ is not object.__init__ and (
        needed := _required(written.kind.__init__)[1:]
    ):
        message = f"`{written.kind.__name__}` is made with no arguments, but needs `{needed[0]}`"
        hint = "give it a default"
        mistakes.add(Diagnostic("wrong-method", message, written.place("__init__"), hint))
    with mistakes.gathered():
        Memory(written)
    mistakes.raise_any()


def _never_called(written: UsersClass, signatures: dict[str, Signature]) -> Iterator[str]:
    """Give the methods that are named like a contract's, and that the class has no use for."""
    nodes = (node for each in written.definitions for node in ast.walk(each.node))
    used = {node.attr for node in nodes if isinstance(node, ast.Attribute)}
    for method in written.definitions[0].methods:
        if _CALLED_BY_TIDEGATE.fullmatch(method.name) and method.name not in {*signatures, *used}:
            yield method.name


def _misfits(written: UsersClass, signature: Signature) -> Iterator[tuple[str, Span | None]]:
    name = signature.name
    function = getattr(written.kind, name)
    static = isinstance(inspect.getattr_static(written.kind, name), staticmethod | classmethod)
    if not callable(function) or inspect.iscoroutinefunction(function):
        yield f"`{name}` must be a plain method", None
    elif signature.static and not static:
        yield f"`{name}` must be static: its records may be split in any way", None
    elif is_over_columns(function):
        if not signature.static or len(_required(function)) != 1:
            yield "@over_columns is for a `map` or a `reduce` that takes one DataFrame", None
    else:
        parameters = list(inspect.signature(function).parameters.values())[0 if static else 1 :]
        yield from _wrong_parameters(written, signature, parameters)


def _wrong_parameters(
    written: UsersClass, signature: Signature, parameters: list[inspect.Parameter]
) -> Iterator[tuple[str, Span | None]]:
    name, expected = signature.name, [parameter for parameter, _ in signature.parameters]
    try:
        bound = inspect.Signature(parameters).bind(*expected).arguments
    except TypeError:
        taken = ", ".join(parameter.name for parameter in parameters) or "nothing"
        yield f"`{name}` takes {taken}, but is given {', '.join(expected) or 'nothing'}", None
        return
    found = hints_of(getattr(written.kind, name))
    wanted = hints_of(getattr(getattr(written.generated, written.base.name), name))
    for parameter in parameters:
        theirs = parameter.name
        if parameter.kind not in _POSITIONAL or (ours := bound.get(theirs)) is None:
            continue
        place = _place_of(written, name, theirs)
        if theirs != ours and theirs in expected:
            yield f"`{theirs}` stands where `{name}` is given `{ours}`", place
        elif not accepts(found.get(theirs, Any), wanted[ours]):
            yield f"`{theirs}` is `{spelt(wanted[ours])}`, and not `{spelt(found[theirs])}`", place
    if not accepts(wanted["return"], found.get("return", Any)):
        ours, theirs = spelt(wanted["return"]), spelt(found["return"])
        yield f"`{name}` must return `{ours}`, and not `{theirs}`", _place_of(written, name, None)


def _place_of(written: UsersClass, method: str, parameter: str | None) -> Span | None:
    """Return where a parameter stands, or else the hint of the result."""
    if not (found := written.method(method)):
        return None
    definition, node = found
    arguments = (*node.args.posonlyargs, *node.args.args)
    place = next((each for each in arguments if each.arg == parameter), node.returns)
    return definition.place(place) if place else None


def _required(function: Any) -> list[str]:
    parameters = inspect.signature(function).parameters.values()
    named = (p for p in parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD))
    return [parameter.name for parameter in named if parameter.default is parameter.empty]


def _declaration(signature: Signature) -> str:
    parameters = [f"{name}: {hint}" for name, hint in signature.parameters]
    listed = ", ".join(parameters if signature.static else ["self", *parameters])
    text = f"`def {signature.name}({listed}) -> {signature.returns}`".replace("dt.", "")
    return f"{text}, under @staticmethod" if signature.static else text
