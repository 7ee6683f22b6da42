"""CREATE FUNCTION: a formula that is bound afresh, with the types of each call's arguments."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial

from tidegate.diagnostics import ProgramError, mistake
from tidegate.functions import FunctionRegistry, ScalarFunction
from tidegate.functions.casts import cast
from tidegate.functions.forms import ANY, Many, Rewrite
from tidegate.lang.common.binder import ExpressionBinder
from tidegate.lang.common.gathering import already_reported, each
from tidegate.lang.common.limits import is_limit
from tidegate.lang.common.scope import Entry, Scope
from tidegate.lang.common.type_names import resolve_type
from tidegate.lang.sql.repeats import require_distinct
from tidegate.lang.sql.syntax import CreateFunction
from tidegate.plan.expressions import Expression, Literal

MAX_EXPANSION = 10_000
"""The terms that one call may expand to, with those of the functions that it calls."""


def broken_function(name: str) -> ScalarFunction:
    """Return a stand-in for a function whose mistake is reported where it is defined."""

    def refuse(*_: Expression) -> Expression:
        raise already_reported()

    return ScalarFunction(name, f"{name}(...)", "", (Rewrite([Many(ANY)], refuse),))


class Formulas:
    def __init__(self, functions: FunctionRegistry, params: Mapping[str, Literal]) -> None:
        self._functions = functions
        self._params = params
        self._depth = 0
        self._spent = 0

    def define(self, statement: CreateFunction) -> None:
        """Add a function, after those that it calls."""
        name = statement.name.text
        names = [parameter.text for parameter, _ in statement.parameters]
        require_distinct((parameter for parameter, _ in statement.parameters), "parameters")
        if statement.result:
            resolve_type(statement.result)
        types = each(lambda pair: resolve_type(pair[1]) if pair[1] else ANY, statement.parameters)
        self._check_names(statement)
        size = sum(1 for _ in statement.body.walk())
        form = Rewrite(types, partial(self._expand, statement, size))
        signature = f"{name}({', '.join(names)})"
        self._functions.add(ScalarFunction(name, signature, statement.body.span.text, (form,)))

    def _check_names(self, statement: CreateFunction) -> None:
        """Raise the mistakes of a body that do not depend on the types of its arguments."""
        unknown = Scope(tuple(Entry(None, name.text, None) for name, _ in statement.parameters))
        try:
            ExpressionBinder(unknown, self._functions, self._params).bind(statement.body)
        except ProgramError as error:
            if error.diagnostics:
                raise

    def _expand(self, statement: CreateFunction, size: int, *arguments: Expression) -> Expression:
        outermost = self._depth == 0
        self._spent = size + (0 if outermost else self._spent)
        if self._spent > MAX_EXPANSION:
            raise _too_large()
        names = (name.text for name, _ in statement.parameters)
        scope = Scope(tuple(map(Entry, [None] * len(arguments), names, arguments)))
        self._depth += 1
        try:
            body = ExpressionBinder(scope, self._functions, self._params).bind(statement.body)
            if body.size[1] > MAX_EXPANSION:
                raise _too_large()
            return cast(body, resolve_type(statement.result)) if statement.result else body
        except ProgramError as error:
            raise (_at_the_call(error, statement) if outermost else error) from None
        finally:
            self._depth -= 1


def _too_large() -> ProgramError:
    message = f"this call expands too far; the limit is {MAX_EXPANSION:,} terms"
    return mistake("limit", message, hint="compute it in steps, with views")


def _at_the_call(error: ProgramError, statement: CreateFunction) -> ProgramError:
    """Move mistakes from a function's body to the call whose arguments bring them about."""
    found = error.diagnostics[-1:] if is_limit(error) else error.diagnostics
    prefix = f"in `{statement.name.text}` ({statement.name.span}): "
    return ProgramError(replace(d, message=prefix + d.message, span=None) for d in found)
