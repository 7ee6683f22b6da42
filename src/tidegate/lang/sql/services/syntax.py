"""The syntax tree of interfaces and binding patterns."""

from tidegate.lang.common.syntax import Syntax, TypeName, Word, syntax

TypedNames = tuple[tuple[Word, TypeName], ...]


@syntax
class MethodDefinition(Syntax):
    name: Word
    parameters: TypedNames
    outputs: TypedNames


@syntax
class CreateInterface(Syntax):
    name: Word
    methods: tuple[MethodDefinition, ...]


@syntax
class BindingPattern(Syntax):
    """`interface(reference).method(inputs) : (outputs)`."""

    interface: Word
    reference: Word
    method: Word
    inputs: tuple[Word, ...]
    outputs: tuple[Word, ...]
