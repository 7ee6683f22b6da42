"""Calls services for each row, and lets it go on when the replies have come."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl

from tidegate.columnar.arrays import integers
from tidegate.columnar.frames import filtered, with_arrays, without
from tidegate.engines.embedded.batch import (
    AT,
    EVENT,
    HIDDEN,
    ROW,
    WEIGHT,
    Batch,
    in_sequence,
)
from tidegate.engines.embedded.progress import END_OF_TIME, NO_WATERMARK, Progress
from tidegate.engines.embedded.state import Number
from tidegate.engines.embedded.steps.base import Context, Step, emit
from tidegate.engines.embedded.steps.services.ordering import CheckOrder
from tidegate.engines.embedded.steps.services.results import calls_of, columns_of
from tidegate.engines.embedded.steps.services.tickets import Held, Queue, Results, Ticket
from tidegate.functions.spelling import rows_as_json
from tidegate.plan.nodes.services import Invoke

_PASSES = HIDDEN + "passes"
_WHOLE_RUN = END_OF_TIME - 1
"""The cause of all calls for bounded rows that have no time."""
_FIRST_SLICE = 64
_LARGEST_SLICE = 4096


class InvokeStep(Step):
    """Replies come within the round, as for files, or in later ones while the rows wait."""

    def __init__(self, node: Invoke, context: Context) -> None:
        super().__init__(node, context)
        self.node = node
        self.order = self.keeps("order", CheckOrder(node.checks))
        self._queue = self.keeps("waiting", Queue(self._resume))
        self._held = self.keeps("held", Held())
        self._seen = self.keeps("seen", Number())
        self._watermark = self.keeps("watermark", Number(NO_WATERMARK))
        self._needs = [[node.calls.index(call) for call in each.calls] for each in node.checks]
        self._conditions = [
            each.condition and self.evaluator([(_PASSES, each.condition)]) for each in node.checks
        ]

    @property
    def waiting_rows(self) -> int:
        return len(self._queue.tickets)

    @property
    def waiting_causes(self) -> set[int]:
        return self._queue.causes

    def process(self, *batches: Batch) -> Batch:
        (batch,) = batches
        queue, exchange, replied = self._queue, self.context.exchange, self.context.round.replied
        parts, held = [], self._hold(self._watermark.value)
        if replied is not None and queue.tickets:
            events = np.array(replied[: len(queue.tickets)])
            queue.rows = with_arrays(without(queue.rows, EVENT), {EVENT: events})
            parts.append(self._go_on(0))
        for rows in self._slices(batch.rows):
            queue.add(rows, self._tickets(rows))
            parts.append(self._go_on(len(queue.tickets) - rows.height))
            if exchange.answer and (better := self.order.better(exchange)):
                self.order.switch(better)
        self._watermark.value = batch.progress.watermark
        progress = self._progress(batch.progress, held)
        exchange.reach(progress.watermark)
        return emit(self.node, in_sequence([each for each in parts if each is not None]), progress)

    def _hold(self, watermark: int) -> int:
        return min(watermark, self._queue.tickets[0].hold) if self._queue.tickets else watermark

    def _progress(self, own: Progress, before: int) -> Progress:
        watermark, replied = self._hold(own.watermark), self.context.round.replied
        if replied is not None and watermark > before:
            return Progress(watermark, lambda times: np.where(times > before, replied.stop, 1))
        return own if watermark == own.watermark else Progress(watermark, own.reached)

    def _slices(self, rows: pl.DataFrame | None) -> Iterator[pl.DataFrame]:
        """Where there is an order to choose, the first rows go ahead, to be measured."""
        start = 0
        while rows is not None and start < rows.height:
            size = _LARGEST_SLICE
            if len(self._needs) > 1 and self.context.exchange.answer:
                size = min(max(self._seen.value, _FIRST_SLICE), size)
            yield rows.slice(start, size)
            start += size

    def _tickets(self, rows: pl.DataFrame) -> list[Ticket]:
        node, causes = self.node, self._seen.take(rows.height)
        if column := AT if node.retracts else node.cause:
            causes = integers(rows[column])
        elif node.bounded:
            causes = np.full(rows.height, _WHOLE_RUN)
        calls = zip(*(calls_of(each, rows, causes.tolist()) for each in node.calls), strict=True)
        inserts = (rows[WEIGHT] > 0).to_list() if node.retracts else [True] * rows.height
        checks, hold = self.order.order, self._watermark.value
        return [
            Ticket(list(own), [None] * len(own), list(checks) if is_new else [], hold, [])
            for own, is_new in zip(calls, inserts, strict=True)
        ]

    def _go_on(self, first: int) -> pl.DataFrame | None:
        """Take the rows from the `first` as far as their replies allow."""
        tickets = self._queue.tickets
        places: Sequence[int] = range(first, len(tickets))
        while places := [place for place in places if tickets[place].checks]:
            ready = defaultdict(list)
            for place in places:
                if self._has_replies(tickets[place]):
                    ready[tickets[place].checks.pop(0)].append(place)
            for check, own in ready.items():
                self._test(check, own)
            if not ready and not self.context.exchange.settle():
                break
        return self._finished()

    def _has_replies(self, ticket: Ticket) -> bool:
        """Ask for those that its next check lacks."""
        exchange = self.context.exchange
        for number in self._needs[ticket.checks[0]]:
            if (call := ticket.calls[number]) and ticket.replies[number] is None:
                if number not in ticket.awaited:
                    ticket.awaited.append(number)
                    exchange.ask(call, self.node.calls[number].relation)
                if reply := exchange.reply_to(call):
                    ticket.replies[number] = reply
                    ticket.awaited.remove(number)
        return not ticket.awaited

    def _resume(self, ticket: Ticket) -> None:
        for number in ticket.awaited:
            if call := ticket.calls[number]:
                self.context.exchange.resume(call, self.node.calls[number].relation)

    def _test(self, check: int, places: Sequence[int]) -> None:
        tickets = [self._queue.tickets[place] for place in places]
        rows = self._queue.at(places)
        faults: list[str | None] = [None] * len(places)
        for number in self._needs[check]:
            replies = [each.replies[number] for each in tickets]
            results = [reply and reply.result for reply in replies]
            columns, wrong = columns_of(self.node.calls[number], results, self.context.zone)
            rows = rows.hstack(columns)
            for place, reply in enumerate(replies):
                if reply and (error := reply.error or (wrong is not None and wrong[place])):
                    faults[place] = faults[place] or f"{tickets[place].calls[number]}: {error}"
        passes = [True] * len(places)
        if condition := self._conditions[check]:
            values, causes = condition(rows)
            passes = values[_PASSES].to_list()
            if causes is not None:
                faults = [fault or cause for fault, cause in zip(faults, causes, strict=True)]
        for ticket, fault, passed in zip(tickets, faults, passes, strict=True):
            if fault:
                # Of several, the one that is reported must not depend on the order of the checks.
                ticket.fault = min(fault, ticket.fault or fault)
            elif not passed:
                ticket.dropped, ticket.checks = True, []
        self.order.note(check, len(tickets), sum(not each.dropped for each in tickets))

    def _finished(self) -> pl.DataFrame | None:
        rows, tickets = self._queue.take_finished()
        if not tickets:
            return None
        faults = pl.Series([None if t.dropped else t.fault for t in tickets], dtype=pl.String)
        if faults.count():
            self.passing(rows, faults)
        results = [None if each.dropped or each.fault else each.results for each in tickets]
        if self.node.retracts:
            results = list(self._with_deletions(rows, results))
        rows = filtered(rows, np.array([each is not None for each in results]))
        kept = [each for each in results if each is not None]
        for number, call in enumerate(self.node.calls):
            rows = rows.hstack(columns_of(call, [r[number] for r in kept], self.context.zone)[0])
        return rows

    def _with_deletions(
        self, rows: pl.DataFrame, results: Sequence[Results | None]
    ) -> Iterator[Results | None]:
        """Give each deletion what its insertion was given."""
        keys = rows_as_json(rows[[*self.node.input.schema.names, ROW]], "UTC")
        for key, weight, own in zip(keys, rows[WEIGHT], results, strict=True):
            if weight > 0:
                self._held.insert(key, own)
            yield own if weight > 0 else self._held.delete(key)
