"""From Lark's tree to the syntax tree: one method for each rule of MATCH_RECOGNIZE."""

from dataclasses import replace
from typing import Any

from tidegate.diagnostics import Span, mistake
from tidegate.lang.common.reader import ExpressionReader
from tidegate.lang.common.syntax import FunctionCall, Operation, Star, Syntax, Word
from tidegate.lang.sql.patterns.syntax import AfterMatch, MatchRecognize, PatternRules, RowPattern
from tidegate.lang.sql.syntax import Table

_MARKS = {"*": (0, None), "+": (1, None), "?": (0, 1)}
_LONGEST_COUNT = 9


class PatternReader(ExpressionReader):
    def matched_table(self, span: Span, table: Syntax, parts: Any, alias: Any) -> Syntax:
        if not isinstance(table, Table) or table.is_unnest:
            message = "MATCH_RECOGNIZE reads a stream or a subquery"
            raise mistake("syntax", message, table.span, "write (SELECT * FROM ...)")
        return Table(span, MatchRecognize(span, table, *parts), *alias)

    def recognize(self, span: Span, *parts: object) -> tuple[object, ...]:
        return parts

    def pattern_rules(self, span: Span, *parts: Any) -> Syntax:
        return PatternRules(span, *parts)

    def after_match(self, span: Span, to: Word) -> Syntax:
        return AfterMatch(span, to.key)

    def skip_to_variable(self, span: Span, end: Word | None, variable: Word) -> Syntax:
        return AfterMatch(span, f"to {end.key if end else 'last'}", variable)

    def row_pattern(self, span: Span, *choices: RowPattern) -> Syntax:
        return RowPattern(span, "choice", choices) if len(choices) > 1 else choices[0]

    def row_parts(self, span: Span, *written: RowPattern | Word) -> Syntax:
        """Give each quantifier the part before it."""
        parts: list[RowPattern | Word] = []
        previous = None
        for part in written:
            if not (isinstance(part, RowPattern) and _is_quantifier(part)):
                parts += _without_anchor(part)
            elif previous is None:
                hint = "put a variable or a group before it"
                raise mistake("syntax", "this quantifier has nothing to repeat", part.span, hint)
            elif not (isinstance(previous, RowPattern) and _is_quantifier(previous)):
                parts[-1] = replace(part, parts=(parts[-1],))
            elif (
                part.span.text == "?" and isinstance(last := parts[-1], RowPattern) and last.greedy
            ):
                parts[-1] = replace(last, greedy=False)
            else:
                hint = "put the first in brackets, as in (A+)*"
                raise mistake("syntax", "a quantifier cannot follow another", part.span, hint)
            previous = part
        return RowPattern(span, "sequence", tuple(parts))

    def row_variable(self, span: Span, name: Word) -> Syntax:
        return name

    def row_group(self, span: Span, pattern: RowPattern) -> Syntax:
        return pattern

    def row_exclusion(self, span: Span, pattern: RowPattern) -> Syntax:
        return RowPattern(span, "exclude", (pattern,))

    def row_permutation(self, span: Span, *patterns: RowPattern) -> Syntax:
        return RowPattern(span, "permute", patterns)

    def row_absence(self, span: Span, name: Word) -> Syntax:
        return RowPattern(span, "absent", (name,))

    def row_symbol(self, span: Span, mark: Word) -> Syntax:
        if mark.text in _MARKS:
            return RowPattern(span, "repeat", (), *_MARKS[mark.text])
        return RowPattern(span, "^" if mark.text == "^" else "$")

    def row_count(self, span: Span, count: Word) -> Syntax:
        return self.row_counts(span, count, count)

    def row_counts(self, span: Span, least: Word | None, most: Word | None) -> Syntax:
        low, high = _count(least) if least else 0, _count(most) if most else None
        if high is not None and (high < low or not high):
            hint = "write {least,most}, where most is at least 1"
            raise mistake("bad-pattern", "this quantifier allows no row", span, hint)
        return RowPattern(span, "repeat", (), low, high)

    def phased_call(self, span: Span, phase: Word, *call: Any) -> Syntax:
        """Read `FINAL LAST(x)` as a call around a call, which only a pattern knows."""
        return FunctionCall(span, phase, (self.call(span, *call),))

    def all_rows_of(self, span: Span, owner: Syntax) -> Syntax:
        return Operation(span, "field", (owner, Star(span)))


def _is_quantifier(part: RowPattern) -> bool:
    return part.kind == "repeat" and not part.parts


def _without_anchor(part: RowPattern | Word) -> list[RowPattern | Word]:
    """A name can hold `$`, so `A$` comes as one word."""
    if isinstance(part, Word) and part.span.text.endswith("$"):
        return [replace(part, text=part.text.rstrip("$")), RowPattern(part.span, "$")]
    return [part]


def _count(digits: Word) -> int:
    if not digits.text.isdigit() or len(digits.text) > _LONGEST_COUNT:
        message = "this is not a count of rows"
        raise mistake("bad-pattern", message, digits.span, "write a small whole number")
    return int(digits.text)
