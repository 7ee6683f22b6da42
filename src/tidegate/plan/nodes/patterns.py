"""The node of MATCH_RECOGNIZE."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Literal

from tidegate.diagnostics import mistake
from tidegate.frozen import cached_property, frozen
from tidegate.plan.expressions import Column, Expression, require_condition
from tidegate.plan.nodes.base import OwnTime, SortKey
from tidegate.plan.patterns.automaton import NO_LABEL, WATCHING, Automaton
from tidegate.plan.patterns.forms import Pattern
from tidegate.plan.patterns.references import (
    CLASSIFIER,
    MATCH_NUMBER,
    MATCH_ROWTIME,
    Labels,
    Pick,
    Reference,
)
from tidegate.plan.types import Schema

RowsPerMatch = Literal["one row", "all rows", "omit empty matches", "with unmatched rows"]
_OF_THE_MATCH = frozenset(column.name for column in (CLASSIFIER, MATCH_NUMBER, MATCH_ROWTIME))


@frozen
class Skip:
    """Where the search for the next match starts."""

    to: Literal["past last row", "to next row", "to first", "to last"] = "past last row"
    labels: Labels = ()
    name: str = ""

    def __str__(self) -> str:
        return f"SKIP {self.to.upper()} {self.name}".rstrip()


@frozen(eq=False)
class Match(OwnTime):
    """The matches of a pattern in each partition: the `carried` columns, then the measures.

    In a condition a column of the input is that of the row which is tested. All else that
    conditions and measures read is among the `references`.
    """

    keys: tuple[str, ...]
    order: tuple[SortKey, ...]
    variables: tuple[str, ...]
    pattern: Pattern
    conditions: tuple[tuple[int, Expression], ...]
    references: tuple[tuple[str, Reference], ...]
    carried: tuple[str, ...]
    measures: tuple[tuple[str, Expression], ...]
    rows: RowsPerMatch = "one row"
    skip: Skip = Skip()
    within: int | None = None
    absent: Labels = ()
    """No row may be one of these, from the end of the pattern until `within` has run out."""
    timed_by_match: bool = False
    """Whether, though it gives all rows, their time is that of their match."""

    def check(self) -> None:
        self.input.require_columns(self.columns_read)
        for _, condition in self.conditions:
            require_condition(condition)
        if not self.follows_time and (self.within is not None or not self.input.bounded):
            what = "on a live stream" if self.within is None else "with WITHIN"
            hint = (
                f"start it with `{self.input.time}`" if self.input.time else "declare a WATERMARK"
            )
            message = f"a pattern {what} must be ordered by its time column, ascending"
            raise mistake("not-a-time-column", message, hint=hint)
        if self.automaton.needs_end and not self.input.bounded:
            hint = "remove it; to wait for silence, end the pattern with NOT and add WITHIN"
            raise mistake("bad-pattern", "a live stream has no end for `$` to match", hint=hint)
        if self.absent:
            self._check_absence()

    def _check_absence(self) -> None:
        if self.within is None:
            hint = "add WITHIN INTERVAL '5' MINUTE after the pattern"
            raise mistake("bad-pattern", "NOT needs a time to wait for", hint=hint)
        if self.automaton.can_be_empty:
            hint = "put a variable that takes a row before it, as in (A NOT B)"
            raise mistake("bad-pattern", "NOT needs a row from which to wait", hint=hint)
        if self.waits_for_rows:
            message = "NOT fires by the clock, so it cannot wait for NEXT or `$`"
            raise mistake("bad-pattern", message, hint="use PREV in a later variable")

    @cached_property
    def automaton(self) -> Automaton:
        return Automaton(self.pattern, watches=bool(self.absent))

    @cached_property
    def columns_read(self) -> frozenset[str]:
        terms = (term for _, term in (*self.conditions, *self.references))
        read = {name for term in terms for name in term.columns}
        read -= {*_OF_THE_MATCH, *dict(self.references)}
        return frozenset({*read, *self.keys, *self.carried, *(key.column for key in self.order)})

    @cached_property
    def schema(self) -> Schema:
        carried = [(name, self.input.schema.types[name]) for name in self.carried]
        return Schema.of([*carried, *((name, value.type) for name, value in self.measures)])

    @cached_property
    def follows_time(self) -> bool:
        first = self.order[0] if self.order else None
        return first is not None and first.column in self.input.times and not first.descending

    @cached_property
    def times(self) -> tuple[str, ...]:
        if not self.follows_time:
            return ()
        if self.rows != "one row" and not self.timed_by_match:
            return (self.order[0].column,)
        return tuple(name for name, value in self.measures if self._is_time_of_match(value))

    def references_in(self, terms: Iterable[Expression]) -> dict[str, Reference]:
        read = {name for term in terms for name in term.columns}
        return {name: reference for name, reference in self.references if name in read}

    @cached_property
    def rows_ahead(self) -> int:
        """How many rows must have come after a row, for NEXT to be answered."""
        return max([0, *(pick.shift for _, pick in self.references if isinstance(pick, Pick))])

    @cached_property
    def rows_behind(self) -> int:
        """How many rows before the first of a match can be read."""
        reaches = [int(self.automaton.needs_start)]
        readers = [*self.conditions, *((NO_LABEL, value) for _, value in self.measures)]
        for label, term in readers:
            for pick in self.references_in([term]).values():
                if isinstance(pick, Pick) and pick.shift < 0 and pick.column != CLASSIFIER:
                    labels = [label] if pick.starts_from_row(label) else pick.labels
                    watched = [NO_LABEL] if set(labels) & set(self.absent) else []
                    reaches.append(-pick.shift - self.automaton.least_depth([*labels, *watched]))
        return max(reaches)

    @cached_property
    def waits_for_rows(self) -> bool:
        """Whether only a key's next row can settle a match, which the clock then cannot."""
        return self.rows_ahead > 0 or self.automaton.needs_end

    @cached_property
    def tests_number(self) -> bool:
        conditions = [condition for _, condition in self.conditions]
        terms = [*conditions, *self.references_in(conditions).values()]
        return any(MATCH_NUMBER.name in term.columns for term in terms)

    @cached_property
    def counts_matches(self) -> bool:
        terms = (*self.conditions, *self.measures, *self.references)
        return any(MATCH_NUMBER.name in term.columns for _, term in terms)

    @property
    def needs_all_input(self) -> bool:
        return not self.follows_time

    @property
    def unbounded_state(self) -> str | None:
        if not self.follows_time:
            return "every row, until the input ends"
        kept = []
        if self.within is None and any(s.follows for s in self.automaton.states[WATCHING + 1 :]):
            kept.append("unfinished matches, which WITHIN would end")
        if self.keys and (self.rows_behind or self.waits_for_rows):
            kept.append("the latest rows of every key")
        if self.keys and self.counts_matches:
            kept.append("the number of matches of every key")
        return "; ".join(kept) or None

    def _is_time_of_match(self, value: Expression) -> bool:
        if value == MATCH_ROWTIME:
            return True
        pick = dict(self.references).get(value.name) if isinstance(value, Column) else None
        return (
            isinstance(pick, Pick)
            and (pick.column.name, pick.shift) == (self.order[0].column, 0)
            and not (self.absent or self.automaton.can_be_empty)
            and all(map(pick.starts_from_row, self.automaton.last_labels))
        )
