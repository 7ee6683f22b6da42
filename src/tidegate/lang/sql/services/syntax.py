"""The syntax tree of interfaces and binding patterns."""

from tidegate.frozen import record
from tidegate.lang.common.syntax import Syntax, TypeName, Word

TypedNames = tuple[tuple[Word, TypeName], ...]


@record
class MethodDefinition(Syntax):
    name: Word
    parameters: TypedNames
    outputs: TypedNames


@record
class CreateInterface(Syntax):
    name: Word
    methods: tuple[MethodDefinition, ...]


@record
class BindingPattern(Syntax):
    """`interface(reference).method(inputs) : (outputs)`."""

    interface: Word
    reference: Word
    method: Word
    inputs: tuple[Word, ...]
    outputs: tuple[Word, ...]
