"""Prints calls of aggregates, for a group or with OVER."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import replace

from tidegate.diagnostics import Mistakes, ProgramError
from tidegate.dialects.dialect import SPARK
from tidegate.dialects.expressions import Printer, Site
from tidegate.dialects.templates import Printed
from tidegate.frozen import frozen
from tidegate.functions import calls
from tidegate.functions.aggregates import AggregateFunction
from tidegate.functions.sql.templates import Sql
from tidegate.functions.sql.times import FLINK_EPOCH, flink_elapsed, flink_utc_clock, interval
from tidegate.plan.expressions import AggregateCall, Case, Expression, Literal
from tidegate.plan.nodes import Over, OverCall, SortKey
from tidegate.plan.types import DOUBLE, INT, TIMESTAMP, DataType, is_integer
from tidegate.plan.windows import MILLISECOND, Frame

_SEE_TIES = {"RANK", "DENSE_RANK", "PERCENT_RANK"}
_TAKE_NO_FRAME = {*_SEE_TIES, "ROW_NUMBER", "NTILE", "LAG", "LEAD"}


def row_expressions(call: AggregateCall) -> list[Expression]:
    """Return what a call computes for each row, and so what a row can fail on."""
    return [*([call.where] if call.where else []), *_filtered(call).arguments]


def with_one_zero(x: Expression) -> Expression:
    """Flink tells 0.0 from -0.0 in keys and in DISTINCT."""
    zero = Literal(0.0, DOUBLE)
    return Case(((calls.call("=", x, zero), zero),), x) if x.type == DOUBLE else x


def _filtered(call: AggregateCall) -> AggregateCall:
    """Return the call with arguments that are NULL in the rows that its FILTER leaves out."""
    if (where := call.where) is None:
        return call
    given = call.arguments or (Literal(1, INT),)
    kept = tuple(Case(((where, x),), Literal(None, x.type)) for x in given)
    return replace(call, arguments=kept, where=None)


@frozen
class _Site(Site):
    position: str | None = None
    frame: Frame | None = None
    filtered: bool = False

    def option(self, name: str) -> object:
        return dict(self.call.options).get(name)


@frozen
class AggregatePrinter:
    printer: Printer
    position: str | None = None
    """Rises from row to row; with OVER, among rows that tie. On Flink, any text."""
    live: bool = False
    """Whether this is a streaming job of Flink's, which takes only its bare time as an order."""

    def value(self, call: AggregateCall) -> str:
        return self._print(call, AggregateFunction.of(call).sql)

    def cause(self, call: AggregateCall) -> str | None:
        """Return why a group's result fails, which is NULL where it does not."""
        return self._cause(call, lambda sql: self._print(call, sql))

    def over(self, node: Over, over: OverCall) -> str:
        return self._print(over.call, AggregateFunction.of(over.call).sql, (node, over))

    def over_cause(self, node: Over, over: OverCall) -> str | None:
        return self._cause(over.call, lambda sql: self._print(over.call, sql, (node, over)))

    def sort_key(self, key: SortKey) -> str:
        """Unless told, both engines take NULL for the least value."""
        nulls = " NULLS FIRST" if key.nulls_first else " NULLS LAST"
        words = " DESC" * key.descending + nulls * (key.nulls_first == key.descending)
        return self.printer.column(key.column) + words

    def rank_key(self, key: SortKey, type_: DataType) -> str:
        """A batch job of Flink's ranks only by times that have no zone."""
        name = self.printer.column(key.column)
        is_moved = type_ == TIMESTAMP and self.printer.dialect is not SPARK
        return (flink_utc_clock(name) if is_moved else name) + self.sort_key(key).removeprefix(name)

    def _cause(self, call: AggregateCall, test: Callable[[Sql], str]) -> str | None:
        if not call.fallible:
            return None
        cause = self.printer.dialect.text(f"the {call.function.name} does not fit in a {call.type}")
        return f"CASE WHEN {test(AggregateFunction.of(call).sql_overflow)} THEN {cause} END"

    def _print(
        self, written: AggregateCall, sql: Sql, within: tuple[Over, OverCall] | None = None
    ) -> str:
        mistakes = Mistakes()
        with mistakes.gathered(written.span):
            call = _filtered(written) if within else written
            if call.distinct and self.printer.dialect is not SPARK:
                call = replace(call, arguments=tuple(map(with_one_zero, call.arguments)))
            position = self._place_in(within[0]) if within else self.position
            site = _Site(self.printer, call, list(call.arguments))
            site = replace(
                site,
                position=position and site.of(Printed(position)),
                frame=within[1].frame if within else None,
                filtered=written.where is not None,
            )
            template = site.template(sql.on(self.printer.dialect.name))
            if template is None or (within and call.distinct and not self.live):
                raise self._refusal(written, within is not None)
            return site.filled(self._with_clauses(template, site, within)).text
        raise ProgramError(mistakes.diagnostics)

    def _place_in(self, node: Over) -> str | None:
        """Return a value that rises through a partition."""
        if self.position is None or self.printer.dialect is not SPARK or not node.order:
            return self.position
        if any(key.descending for key in node.order):
            return None
        parts = []
        for key in node.order:
            name = self.printer.column(key.column)
            sorts_so = key.nulls_first or key.column in node.input.times
            parts += [name] if sorts_so else [f"{name} IS NULL", name]
        return f"struct({', '.join(parts)}, {self.position})"

    def _refusal(self, call: AggregateCall, with_over: bool) -> ProgramError:
        given = ", ".join(str(argument.type) for argument in call.arguments)
        what = f"`{call.function.name}({'DISTINCT ' * call.distinct}{given})`"
        hint = "docs/engines.md says what runs where"
        return self.printer.dialect.refusal(f"{what}{' with OVER' * with_over} here", hint=hint)

    def _with_clauses(
        self, template: str, site: _Site, within: tuple[Over, OverCall] | None
    ) -> str:
        """Give each `@name(...)` of a template the call's DISTINCT, FILTER and OVER."""
        call = site.call
        while found := re.search(r"@(\w+)\(", template):
            end, depth = found.end(), 1
            while depth:
                depth += {"(": 1, ")": -1}.get(template[end], 0)
                end += 1
            text = f"{found[1]}({'DISTINCT ' * call.distinct}{template[found.end() : end]}"
            if call.where is not None:
                text += f" FILTER (WHERE {site.of(call.where)})"
            if within:
                text += f" OVER ({site.of(Printed(self._window(found[1].upper(), *within)))})"
            template = template[: found.start()] + text + template[end:]
        return template

    def _window(self, function: str, node: Over, over: OverCall) -> str:
        frame, dialect = over.frame, self.printer.dialect
        order = [self.sort_key(key) for key in node.order]
        if self.live:
            order = [self.printer.column(node.order[0].column)]
        elif frame.unit == "range" and (frame.start or frame.end):
            order = [self._measured(node)]
        elif dialect is SPARK and frame.unit == "rows" and function not in _SEE_TIES:
            whole = (frame.start, frame.end) == (None, None) and function not in _TAKE_NO_FRAME
            if not whole or AggregateFunction.of(over.call).depends_on_order:
                if self.position is None:
                    raise dialect.refusal("rows that tie in this order", over.span)
                order.append(self.position)
        elif function in _SEE_TIES:
            order = [self.rank_key(k, node.schema.types[k.column]) for k in node.order] or ["NULL"]
        keys = ", ".join(map(self.printer.column, node.keys))
        parts = [
            keys and f"PARTITION BY {keys}",
            ", ".join(order) and f"ORDER BY {', '.join(order)}",
        ]
        if order and function not in _TAKE_NO_FRAME:
            start = self._bound(node, frame, frame.start, "PRECEDING")
            end = self._bound(node, frame, frame.end, "FOLLOWING")
            parts.append(f"{frame.unit.upper()} BETWEEN {start} AND {end}")
        return " ".join(filter(None, parts))

    def _measured(self, node: Over) -> str:
        """Spark would count a frame's days on the wall clock, and raise if a bound overflows."""
        key = node.order[0]
        name, type_ = self.printer.column(key.column), node.schema.types[key.column]
        on_spark = self.printer.dialect is SPARK
        if type_ == TIMESTAMP:
            measure = f"unix_micros({name})" if on_spark else flink_elapsed(name, FLINK_EPOCH)
        elif is_integer(type_) and on_spark:
            measure = f"CAST({name} AS DECIMAL(30, 9))"
        elif type_ == DOUBLE and on_spark:
            measure = name
        else:
            raise self.printer.dialect.refusal(f"a RANGE over {type_}")
        return measure + self.sort_key(key).removeprefix(name)

    def _bound(self, node: Over, frame: Frame, offset: float | None, unbounded: str) -> str:
        if offset is None:
            return f"UNBOUNDED {unbounded}"
        if not offset:
            return "CURRENT ROW"
        distance = str(abs(int(offset) if offset == int(offset) else offset))
        if frame.unit == "range" and self.printer.dialect is not SPARK:
            if offset % MILLISECOND:
                raise self.printer.dialect.refusal("a time finer than a millisecond")
            length = abs(int(offset))
            distance = (
                interval(length, with_precision=True) if self.live else str(length // MILLISECOND)
            )
        return f"{distance} {'PRECEDING' if offset < 0 else 'FOLLOWING'}"
