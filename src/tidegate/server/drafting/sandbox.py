"""Test rows for a copy of a draft that has a clock of its own, and reaches no device or service."""

from collections.abc import Sequence

from typing_extensions import TypedDict

from tidegate.catalog.built_in import ACTIONS, ALARMS, BUILT_IN_STREAMS, REJECTED
from tidegate.engines.embedded.exchange import unrecorded
from tidegate.plan.windows import SECOND
from tidegate.runtime.clock import WallClock
from tidegate.runtime.live.virtual import VirtualRun
from tidegate.server.running.watching import watchable
from tidegate.server.shapes import Row, Table, table_of
from tidegate.server.workspace import Texts, Workspace

_ROWS_SHOWN = 200


class Injected(TypedDict):
    streams: dict[str, Table]
    alarms: list[Row]
    actions: list[Row]
    rejected: list[Row]


def inject(
    workspace: Workspace, texts: Texts, stream: str, rows: Sequence[Row], wait: float
) -> Injected:
    with workspace.compiled(texts, partial=True, virtual=True) as (_, program):
        nodes, now = watchable(program), WallClock().now()
        with VirtualRun(program, start=now, watch=nodes, stubs=unrecorded) as run:
            run.give(stream, list(rows))
            run.advance(round(wait * SECOND))
            tables = {
                name: table_of([run.take(name)], node.schema, program.zone, _ROWS_SHOWN)
                for name, node in nodes.items()
            }
    last = {each["id"]: each for each in reversed(tables[ACTIONS]["rows"])}
    return {
        "streams": {name: each for name, each in tables.items() if name not in BUILT_IN_STREAMS},
        "alarms": tables[ALARMS]["rows"],
        "actions": [_unsent(each) for each in reversed(last.values())],
        "rejected": tables[REJECTED]["rows"],
    }


def _unsent(action: Row) -> Row:
    return action | {"status": "dry-run"} if action["status"] == "pending" else action
