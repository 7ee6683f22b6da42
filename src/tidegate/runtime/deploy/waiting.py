"""The rows that were waiting for a service when their program was edited."""

from collections.abc import Iterable, Iterator

import polars as pl

from tidegate.catalog.built_in import REJECTED, SET_ASIDE_SCHEMA
from tidegate.engines.embedded import Engine
from tidegate.engines.embedded.batch import HIDDEN
from tidegate.engines.embedded.exchange import Call, unrecorded
from tidegate.engines.embedded.steps.services.tickets import Queue
from tidegate.functions.spelling import rows_as_json
from tidegate.plan.nodes import Node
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


def hand_over(
    core: Core, rebuilt: Iterable[Node], last: Checkpoint | None, folder: StateFolder, covered: int
) -> list[Content]:
    """Leave a core that has caught up waiting for no more than the old program did.

    `last` is that program's newest checkpoint, if it called anything. Return `rejected` rows.
    """
    if last is None:
        _give_up(core.engine, set())
        return []
    answered = {call for call, _ in replies_in(folder, last.position, covered)}
    if last.position == covered:
        _give_up(core.engine, waiting_causes(last.parts))
    else:
        _mark_as_past(core.engine, set(rebuilt), {call.cause for call in answered})
    return _abandoned(last, core.engine, answered)


def _give_up(engine: Engine, waiting: set[int]) -> None:
    """The old program has dealt with the other rows, so what comes of them now is past."""
    while stale := [call for call in engine.exchange.unsent if call.cause not in waiting]:
        engine.receive(unrecorded(stale))


def _mark_as_past(engine: Engine, rebuilt: set[Node], answered: set[int]) -> None:
    """After a crash, a row that had a reply may have been given, so it must command nothing."""
    steps = (step for step in engine.invocations if step.node in rebuilt)
    doubtful = answered.intersection(cause for step in steps for cause in step.waiting_causes)
    engine.exchange.past |= {call for call in engine.exchange.unsent if call.cause in doubtful}


def _abandoned(last: Checkpoint, engine: Engine, answered: set[Call]) -> list[Content]:
    """Reject the rows that the old program never gave, and for which the new one does not wait."""
    still = {cause for step in engine.invocations for cause in step.waiting_causes}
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
