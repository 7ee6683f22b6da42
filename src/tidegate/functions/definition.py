"""A scalar function, and the choice among its forms for the arguments of a call."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from tidegate.diagnostics import Mistakes, ProgramError, Span, mistake
from tidegate.frozen import frozen
from tidegate.functions.casts import cast, coerce, common_type_of, converts
from tidegate.functions.forms import (
    ANY,
    ARRAY,
    DECIMAL,
    SAME,
    STRUCT,
    TEXT,
    Constant,
    Default,
    Form,
    Kind,
    Many,
    Parameter,
    Rewrite,
    constant,
)
from tidegate.functions.literals import exact_type
from tidegate.plan.expressions import Call, Column, Expression, Literal
from tidegate.plan.types import NULL, STRING, ArrayType, DataType, DecimalType, StructType

_Single = DataType | Kind | Constant
_Binding = list[tuple[_Single, Expression]]


@frozen
class ScalarFunction:
    name: str
    signature: str
    summary: str
    forms: tuple[Form | Rewrite, ...]
    aliases: tuple[str, ...] = ()

    def call(self, arguments: Sequence[Expression], span: Span | None = None) -> Expression:
        """Return the expression for a call, by the first form that takes these arguments."""
        mistakes = Mistakes()
        with mistakes.gathered(span):
            form, converted = self._choose(arguments)
            if isinstance(form, Form):
                return form.build(converted, span)
            rewritten = form.into(*converted)
            return rewritten if isinstance(rewritten, Column) else replace(rewritten, span=span)
        raise ProgramError(mistakes.diagnostics)

    def _choose(self, arguments: Sequence[Expression]) -> tuple[Form | Rewrite, list[Expression]]:
        bound = [
            (form, binding)
            for form in self.forms
            if (binding := _bind(form.parameters, arguments)) is not None
        ]
        if not bound:
            count = f"{len(arguments)} argument{'' if len(arguments) == 1 else 's'}"
            message = f"`{self.name}` does not take {count}"
            raise mistake("wrong-arguments", message, hint=f"write {self.signature}")
        # A string literal is read as another type only if no form takes it as it is.
        for read_text in (False, True):
            for form, binding in bound:
                if (converted := _convert(binding, read_text)) is not None:
                    return form, converted
        raise self._mismatch(arguments, [binding for _, binding in bound])

    def _mismatch(self, arguments: Sequence[Expression], bound: list[_Binding]) -> ProgramError:
        for parameter, argument in bound[-1]:
            if isinstance(parameter, Constant) and constant(argument) is None:
                message = f"this argument of `{self.name}` must be a constant {parameter.type}"
                return mistake("not-constant", message, argument.span, f"write {self.signature}")
        given = [str(argument.type) for argument in arguments]
        if any(parameter is SAME for parameter, _ in bound[0]):
            given = list(dict.fromkeys(given))
            hint = "give the values one type with CAST(x AS type)"
        else:
            near = [each for each in bound if _convert(each[:1], read_text=False)] or bound
            takes = " or ".join(f"({', '.join(_spell(p) for p, _ in each)})" for each in near)
            hint = f"it takes {takes}; convert a value with CAST(x AS type)"
        message = f"`{self.name}` cannot be applied to {' and '.join(given)}"
        return mistake("type-mismatch", message, hint=hint)


def define(signature: str, summary: str, *forms: Form | Rewrite, also: str = "") -> ScalarFunction:
    """Define `name(parameters)` or the operator `x name y`, with the synonyms in `also`."""
    name = signature.partition("(")[0] if "(" in signature else signature.split()[1]
    named = (replace(form, name=name) if isinstance(form, Form) else form for form in forms)
    return ScalarFunction(name, signature, summary, tuple(named), tuple(also.split()))


def form_of(call: Call) -> Form:
    assert isinstance(call.function, Form)
    return call.function


def _bind(parameters: Sequence[Parameter], arguments: Sequence[Expression]) -> _Binding | None:
    """Pair each argument, or its default, with a parameter, if their number fits."""
    binding: _Binding = []
    for index, parameter in enumerate(parameters):
        if isinstance(parameter, Many):
            return binding + [(parameter.each, argument) for argument in arguments[index:]]
        single = parameter.parameter if isinstance(parameter, Default) else parameter
        if index < len(arguments):
            binding.append((single, arguments[index]))
        elif isinstance(parameter, Default):
            given = parameter.parameter
            type_ = given.type if isinstance(given, Constant) else given
            binding.append((single, Literal(parameter.value, type_)))
        else:
            return None
    return binding if len(arguments) <= len(parameters) else None


def _convert(binding: _Binding, read_text: bool) -> list[Expression] | None:
    exact = [argument.type for parameter, argument in binding if parameter is DECIMAL]
    if exact and not any(isinstance(type_, DecimalType) for type_ in exact):
        return None
    common = common_type_of([argument for parameter, argument in binding if parameter is SAME])
    converted = []
    for parameter, argument in binding:
        type_ = common if parameter is SAME else _wanted_type(parameter, argument)
        if type_ is None:
            return None
        if parameter is TEXT:
            converted.append(cast(argument, STRING))
        elif parameter is SAME or converts(argument, type_, read_text=read_text):
            converted.append(coerce(argument, type_))
        else:
            return None
    return converted


def _wanted_type(parameter: _Single, argument: Expression) -> DataType | None:
    given = argument.type
    if isinstance(parameter, Constant):
        return None if constant(argument) is None else parameter.type
    if not isinstance(parameter, Kind):
        return parameter
    if parameter is DECIMAL:
        return exact_type(argument)
    if parameter is ARRAY:
        return ArrayType(NULL) if given == NULL else given if isinstance(given, ArrayType) else None
    if parameter is STRUCT:
        return given if isinstance(given, StructType) else None
    assert parameter in (ANY, TEXT)
    return given


def _spell(parameter: _Single) -> str:
    if isinstance(parameter, Constant):
        return str(parameter.type)
    return parameter.value if isinstance(parameter, Kind) else str(parameter)
