"""Expressions that stand alone, as in a setting or a step of the chained builder."""

from collections.abc import Mapping

from tidegate.diagnostics import Source
from tidegate.functions import FunctionRegistry
from tidegate.lang.common.binder import ExpressionBinder
from tidegate.lang.common.parser import parse
from tidegate.lang.common.reader import ExpressionReader
from tidegate.lang.common.scope import Scope
from tidegate.lang.common.syntax import Syntax
from tidegate.lang.common.tokens import tokenize
from tidegate.lang.tables import EXPRESSION
from tidegate.plan.expressions import Expression, Literal
from tidegate.plan.types import Schema


def parse_expression(source: Source) -> Syntax:
    parsed: Syntax = ExpressionReader(source).read(parse(EXPRESSION, source, tokenize(source)))
    return parsed


def bind_expression(
    source: Source,
    schema: Schema,
    functions: FunctionRegistry,
    params: Mapping[str, Literal] | None = None,
) -> Expression:
    binder = ExpressionBinder(Scope.of(schema), functions, params or {})
    return binder.bind(parse_expression(source))
