"""The rows that were waiting for a service when their program was edited."""

from collections.abc import Iterator

import polars as pl

from tidegate.catalog.built_in import REJECTED, SET_ASIDE_SCHEMA
from tidegate.engines.embedded.batch import HIDDEN
from tidegate.engines.embedded.exchange import Call
from tidegate.engines.embedded.steps.services.tickets import Queue
from tidegate.functions.spelling import rows_as_json
from tidegate.plan.polars_types import polars_schema
from tidegate.runtime.deploy.inventory import Snapshot
from tidegate.runtime.live.core import Core
from tidegate.runtime.services.recorded import replies_in
from tidegate.storage.checkpoints import Checkpoint
from tidegate.storage.entries import Content, Rows
from tidegate.storage.folder import StateFolder


def waiting_causes(saved: Snapshot) -> set[int]:
    """An edit may change a row's calls, but not their cause."""
    return {cause for queue in _queues(saved) for cause in queue.causes}


def abandoned(last: Checkpoint, core: Core, folder: StateFolder, covered: int) -> list[Content]:
    """Reject the rows that the old program never gave, and for which the new one does not wait."""
    still = {cause for step in core.engine.invocations for cause in step.waiting_causes}
    answered = {call for call, _ in replies_in(folder, last.position, covered)}
    rows = [
        (
            call.interface,
            None,
            f"{call}: an edit changed its query while it waited for a reply",
            raw,
        )
        for queue in _queues(last.parts)
        for call, raw in _unanswered(queue, answered)
        if call.cause not in still
    ]
    frame = pl.DataFrame(rows, polars_schema(SET_ASIDE_SCHEMA), orient="row")
    return [Rows(REJECTED, frame)] if rows else []


def _queues(saved: Snapshot) -> Iterator[Queue]:
    for part in filter(Queue.is_saved_as, saved.values()):
        queue = Queue(lambda _: None)
        queue.load(part)
        yield queue


def _unanswered(queue: Queue, answered: set[Call]) -> Iterator[tuple[Call, str]]:
    """A row that has its own replies still waits behind an earlier one of the same services."""
    if not queue.tickets:
        return
    shown = queue.rows.drop(name for name in queue.rows.columns if name.startswith(HIDDEN))
    busy = set()
    for ticket, raw in zip(queue.tickets, rows_as_json(shown, "UTC"), strict=True):
        if any(ticket.calls[number] not in answered for number in ticket.awaited):
            busy.add(ticket.services)
        call = next(filter(None, ticket.calls), None)
        if call and ticket.services in busy and not ticket.dropped:
            yield call, raw
