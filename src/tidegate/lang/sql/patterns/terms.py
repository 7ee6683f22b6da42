"""Names what the expressions of one pattern read of a match."""

from collections.abc import Iterable
from dataclasses import replace

from tidegate.diagnostics import mistake
from tidegate.lang.common.syntax import Word
from tidegate.lang.sql.patterns.variables import Variables
from tidegate.plan import builder
from tidegate.plan.expressions import Column, Expression, Literal
from tidegate.plan.patterns.references import CLASSIFIER, Pick, Reference
from tidegate.plan.types import STRING

MAX_REMEMBERED = 100
"""The greatest offset of FIRST and LAST in a condition, where each way to match keeps as many."""


class Terms:
    def __init__(self, variables: Variables, taken: Iterable[str]) -> None:
        self._variables = variables
        self._names = builder.Names(taken)
        self._known: dict[Reference, str] = {}

    @property
    def references(self) -> tuple[tuple[str, Reference], ...]:
        return tuple((name, reference) for reference, name in self._known.items())

    def column(self, reference: Reference, text: str) -> Column:
        if reference not in self._known:
            self._known[reference] = self._names.fresh(text)
        return Column(self._known[reference], reference.type, span=reference.span)

    def picked(self, pick: Pick, variable: Word | None, defining: int | None) -> Expression:
        text = _spelt(pick, variable)
        if defining is None:
            return self.column(pick, text)
        if pick.column == CLASSIFIER and pick.shift:
            if pick.starts_from_row(defining) and pick.shift > 0:
                return Literal(None, STRING)
            pick = self._without_shift(pick, defining)
        if pick.offset > MAX_REMEMBERED:
            message = f"in DEFINE, FIRST and LAST reach at most {MAX_REMEMBERED} rows"
            raise mistake("limit", message, pick.span, "use PREV, which has no such limit")
        if pick.offset < 0:
            return Literal(None, STRING)
        if not pick.starts_from_row(defining) or pick.shift:
            return self.column(pick, text)
        if pick.column == CLASSIFIER:
            return Literal(self._variables.names[defining], STRING)
        return pick.column

    def _without_shift(self, pick: Pick, defining: int) -> Pick:
        """Among all rows of the match, a step in the partition is a step in the match."""
        if pick.labels != self._variables.all and not pick.starts_from_row(defining):
            message = "in DEFINE, PREV and NEXT cannot move from another variable's CLASSIFIER"
            raise mistake("not-supported", message, pick.span, "write LAST(CLASSIFIER(), n)")
        offset = pick.offset - pick.shift if pick.last else pick.offset + pick.shift
        return replace(pick, labels=self._variables.all, offset=offset, shift=0)


def _spelt(pick: Pick, variable: Word | None) -> str:
    if pick.column == CLASSIFIER:
        text = f"CLASSIFIER({variable.text if variable else ''})"
    else:
        text = f"{variable.text}.{pick.column.name}" if variable else pick.column.name
    if pick.offset or pick.final or not pick.last or not (variable or pick.shift):
        offset = f", {pick.offset}" if pick.offset else ""
        text = f"{'FINAL ' * pick.final}{'LAST' if pick.last else 'FIRST'}({text}{offset})"
    if pick.shift:
        shift = f", {abs(pick.shift)}" if abs(pick.shift) > 1 else ""
        text = f"{'PREV' if pick.shift < 0 else 'NEXT'}({text}{shift})"
    return text
