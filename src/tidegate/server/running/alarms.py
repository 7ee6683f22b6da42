"""The alarms that are raised now."""

import polars as pl

from tidegate.columnar.frames import blanks
from tidegate.engines.embedded.steps.rules.standing import Standing
from tidegate.plan.polars_types import INSTANT
from tidegate.server.running.session import Session
from tidegate.storage.outbox_notes import ALARM_NAMES, RAISED, noted
from tidegate.tools.operating import Orders

_SHELVES = {
    "alarm": pl.String,
    "key": pl.String,
    "shelved_until": pl.Int64,
    "shelved_for": pl.String,
}
_SHELVED = {"shelved_until": INSTANT, "shelved_for": pl.String()}


def standing(session: Session | None, orders: Orders) -> pl.DataFrame:
    """While nothing runs, they are as the last run left them."""
    raised = session.raised() if session else None
    if raised is None:
        raised = Standing(()).raised()
        if not (session and session.on_files):
            raised = pl.concat([raised, _left(orders)], how="diagonal")
    shelves = [
        (s.alarm, s.key or None, s.until, s.reason) for s in orders.controls.shelves(orders.now)
    ]
    if not (shelves and raised.height):
        return raised.hstack(blanks(_SHELVED, raised.height))
    shelved = pl.DataFrame(shelves, _SHELVES, orient="row").cast({"shelved_until": INSTANT})
    return raised.join(shelved, ["alarm", "key"], "left", nulls_equal=True)


def _left(orders: Orders) -> pl.DataFrame:
    folder = orders.folder.path
    rows = [
        (alarm, key or None, since, False)
        for alarm in noted(folder, ALARM_NAMES)
        for key, since in noted(folder, RAISED + alarm).items()
    ]
    types = {"alarm": pl.String, "key": pl.String, "since": pl.Int64, "acknowledged": pl.Boolean}
    return pl.DataFrame(rows, types, orient="row").cast({"since": INSTANT})
