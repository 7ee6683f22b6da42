"""Compiles expressions to their values, and to the tests that find the rows on which they fail."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import polars as pl

from tidegate.engines.embedded.expressions.choices import as_table, first_true
from tidegate.engines.embedded.expressions.stages import MAX_INLINE_DEPTH, Stages
from tidegate.frozen import frozen
from tidegate.functions.definition import form_of
from tidegate.functions.forms import Site
from tidegate.plan.expressions import And, Call, Case, Column, Connective, Expression, Literal
from tidegate.plan.polars_types import polars_type
from tidegate.plan.types import ArrayType, StructType


@frozen
class Check:
    """One way for one call to fail. `failed` is a column, true on the rows where it does."""

    call: Call
    reason: str | pl.Expr
    operands: Sequence[pl.Expr]
    failed: pl.Expr


class Values:
    """The Polars form of every part of some expressions.

    An operand that is used more than once gets a hidden column, so the whole is linear in size.
    Every branch is computed for every row; on a row that fails, a value is arbitrary.
    """

    def __init__(self, roots: Sequence[Expression], zone: str, *, fold: bool = True) -> None:
        self.stages = Stages("value")
        self.checks: dict[Expression, list[Check]] = {}
        self.parts = list(_operands_first(roots))
        self._zone = zone
        self._values: dict[Expression, pl.Expr] = {}
        self._depths: dict[Expression, int] = {}
        self._constants: set[Expression] = set()
        folded = self._folded(roots) if fold else {}
        uses = Counter([*roots, *(operand for part in self.parts for operand in part.operands)])
        for part in _needed(roots, self.parts, folded):
            if isinstance(part, Literal) or part in folded:
                self._constants.add(part)
                self._values[part] = _literal(part) if isinstance(part, Literal) else folded[part]
                continue
            self._values[part] = self._compile(part)
            self._depths[part] = 1 + max((self._depths.get(x, 0) for x in part.operands), default=0)
            if uses[part] > 1 or self._depths[part] > MAX_INLINE_DEPTH:
                self.column(part)

    def __getitem__(self, expression: Expression) -> pl.Expr:
        return self._values[expression]

    def __contains__(self, expression: Expression) -> bool:
        return expression in self._values

    def column(self, expression: Expression) -> pl.Expr:
        """Return the value as a column, with a row for each row even if it is a constant."""
        column = self.stages.column(self._values[expression])
        if expression not in self._constants:
            self._values[expression], self._depths[expression] = column, 0
        return column

    def _shared(self, expression: Expression) -> pl.Expr:
        return self[expression] if expression in self._constants else self.column(expression)

    def _compile(self, expression: Expression) -> pl.Expr:
        match expression:
            case Column(name):
                return column_named(name)
            case Call():
                return self._call(expression)
            case Connective(terms):
                combine = pl.all_horizontal if isinstance(expression, And) else pl.any_horizontal
                value = self._shared if expression.can_fail else self.__getitem__
                return combine(value(term) for term in terms)
            case Case(_, otherwise) if table := as_table(expression):
                subject, keys, results = table
                return self.column(subject).replace_strict(keys, results, default=self[otherwise])
            case Case(branches, otherwise):
                value = self._shared if expression.can_fail else self.__getitem__
                pairs = [(value(condition), self[result]) for condition, result in branches]
                return first_true(pairs, self[otherwise], self.stages)
        raise TypeError(expression)

    def _call(self, call: Call) -> pl.Expr:
        form = form_of(call)
        if form.inline and not call.fallible and not (form.stops_at_value and call.can_fail):
            operands = [self[argument] for argument in call.arguments]
        else:
            # Few Polars functions broadcast their first operand.
            first, rest = call.arguments[:1], call.arguments[1:]
            operands = [*map(self.column, first), *map(self._shared, rest)]
        site = Site(call, self._zone, self.stages.column, pl.lit(None))
        result = form.polars(site, *operands)
        if not call.fallible:
            return result
        site = replace(site, result=self.stages.column(result))
        checks = self.checks[call] = []
        for failure in form.failures(call.arguments):
            if failure.reason is None:
                cause = site.result.struct.field("cause")
                checks.append(Check(call, cause, operands, self.stages.column(cause.is_not_null())))
                return site.result.struct.field("value")
            failed = self.stages.column(failure.when(site, *operands))
            checks.append(Check(call, failure.reason, operands, failed))
        return site.result

    def _folded(self, roots: Sequence[Expression]) -> dict[Expression, pl.Expr]:
        """Compute once the largest parts that read no column, unless they fail."""
        outermost = [*roots, *(x for part in self.parts if part.columns for x in part.operands)]
        folded = {}
        for part in dict.fromkeys(outermost):
            if part.columns or isinstance(part, Literal):
                continue
            values = Values([part], self._zone, fold=False)
            result = values.column(part).meta.output_name()
            row = values.stages.run(pl.DataFrame(height=1))
            failed = [check.failed for checks in values.checks.values() for check in checks]
            if not any(row.select(failed).row(0) if failed else ()):
                folded[part] = pl.lit(row[result].cast(polars_type(part.type))).first()
        return folded


def column_named(name: str) -> pl.Expr:
    """`pl.col` takes `*` for all columns, and `^...$` for a pattern."""
    if name == "*" or (name.startswith("^") and name.endswith("$")):
        return pl.col(f"^{pl.escape_regex(name)}$")
    return pl.col(name)


def _literal(literal: Literal) -> pl.Expr:
    dtype = polars_type(literal.type)
    if isinstance(literal.type, ArrayType | StructType):
        return pl.lit(pl.Series([literal.value], dtype=dtype)).first()
    return pl.lit(literal.value, dtype)


def _operands_first(roots: Iterable[Expression]) -> Iterator[Expression]:
    """Yield each distinct part after its operands, without recursion."""
    entered: set[int] = set()
    yielded: set[Expression] = set()
    pending = [(root, False) for root in roots]
    while pending:
        part, operands_done = pending.pop()
        if operands_done:
            # These are cached, and recursive: asked in this order, each goes one level deep.
            _ = part.columns, part.can_fail
            if part not in yielded:
                yielded.add(part)
                yield part
        elif id(part) not in entered:
            entered.add(id(part))
            pending += [(part, True), *((operand, False) for operand in part.operands)]


def _needed(
    roots: Sequence[Expression], parts: Sequence[Expression], folded: dict[Expression, pl.Expr]
) -> list[Expression]:
    needed = set(roots)
    for part in reversed(parts):
        if part in needed and part not in folded:
            needed.update(part.operands)
    return [part for part in parts if part in needed]
