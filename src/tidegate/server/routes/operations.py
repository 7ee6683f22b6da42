"""For whoever is on duty: alarms, actions, devices, and the rows that were set aside."""

from typing import Annotated, Any

import polars as pl
from fastapi import APIRouter, Query
from pydantic import Field
from typing_extensions import TypedDict

from tidegate.catalog.built_in import ACTIONS, ACTIONS_SCHEMA, ALARMS, ALARMS_SCHEMA, LATE, REJECTED
from tidegate.runtime.history.description import describe
from tidegate.server.running.alarms import standing
from tidegate.server.running.buffers import KEPT_ROWS
from tidegate.server.running.devices import Device, devices_of
from tidegate.server.served import Here, Served
from tidegate.server.shapes import Body, Row, rows_of, spelt
from tidegate.storage.controls import EVERYTHING
from tidegate.tools.why import explain, explain_from

router = APIRouter(prefix="/api", tags=["operations"])

_LONGEST_TEXT = 4_000
Limit = Annotated[int, Query(ge=1, le=KEPT_ROWS)]


class Alarms(TypedDict):
    """`count` is of all that are raised. Those that need someone come first, then the newest."""

    count: int
    raised: list[Row]
    changes: list[Row]


class Commands(TypedDict):
    commands: list[Row]


class Devices(TypedDict):
    devices: list[Device]


class SetAside(TypedDict):
    rows: list[Row]


class Held(TypedDict):
    target: str
    since: str
    until: str | None
    reason: str | None


class Holds(TypedDict):
    stopped: bool
    holds: list[Held]


class Keyed(Body):
    key: str | None = Field(default=None, description="Its `per` value, if it has one.")


class Shelving(Keyed):
    length: str = Field(default="1 hr", examples=["8 hr"])
    reason: str | None = Field(default=None, max_length=500)


class Stopping(Body):
    stopped: bool
    reason: str | None = Field(default=None, max_length=500)


class Holding(Body):
    length: str | None = Field(default=None, examples=["2 hr"])
    reason: str | None = Field(default=None, max_length=500)


@router.get("/alarms")
def list_alarms(served: Here, limit: Limit = 200) -> Alarms:
    """List the alarms that are raised, and the latest changes."""
    with served.orders() as orders:
        raised = standing(served.deployer.session, orders)
    order = [pl.col("shelved_until").is_not_null(), "acknowledged", "since", "alarm", "key"]
    shown = raised.sort(order, descending=[False, False, True, False, False]).head(limit)
    zone, changes = served.taps.zone, served.records.latest(ALARMS).tail(limit).reverse()
    return {
        "count": raised.height,
        "raised": rows_of(shown, zone, ALARMS_SCHEMA),
        "changes": rows_of(changes, zone, ALARMS_SCHEMA),
    }


@router.post("/alarms/{alarm}/acknowledge", status_code=204)
def acknowledge(alarm: str, served: Here, body: Keyed | None = None) -> None:
    with served.orders() as orders:
        orders.acknowledge(alarm, body.key if body else None)


@router.post("/alarms/{alarm}/shelve", status_code=204)
def shelve(alarm: str, body: Shelving, served: Here) -> None:
    """Suppress a raised alarm's actions for a time, but for those `on clear`."""
    with served.orders() as orders:
        orders.shelve(alarm, body.key, body.length, body.reason)


@router.post("/alarms/{alarm}/unshelve", status_code=204)
def unshelve(alarm: str, served: Here, body: Keyed | None = None) -> None:
    with served.orders() as orders:
        orders.unshelve(alarm, body.key if body else None)


@router.get("/commands")
def list_commands(served: Here, limit: Limit = 200, status: str | None = None) -> Commands:
    """List the latest actions that were asked for, newest first, each with its present status."""
    rows = served.records.actions()
    rows = rows.filter(pl.col("status") == status) if status else rows
    return {"commands": rows_of(rows.tail(limit).reverse(), served.taps.zone, ACTIONS_SCHEMA)}


@router.get("/why")
def why(
    subject: Annotated[str, Query(description="An action's id, or ALARM/KEY.")], served: Here
) -> dict[str, Any]:
    """Give the rule, its version and the values that made it fire."""
    deployer = served.deployer
    if not (deployer.session and deployer.session.on_files):
        return explain(subject, deployer.folder)
    streams = {name: served.records.latest(name) for name in (ACTIONS, ALARMS)}
    with served.workspace.compiled(deployer.texts) as (project, program):
        return explain_from(subject, streams, describe(project, program))


@router.get("/devices")
def list_devices(served: Here, search: str = "", limit: Limit = 200) -> Devices:
    return {"devices": devices_of(served.taps, search, limit)}


@router.get("/rejected")
def list_rejected(served: Here, limit: Limit = 200) -> SetAside:
    return _newest(served, REJECTED, limit)


@router.get("/late")
def list_late(served: Here, limit: Limit = 200) -> SetAside:
    return _newest(served, LATE, limit)


@router.get("/stop-all")
@router.get("/holds")
def list_holds(served: Here) -> Holds:
    """The hold that stops all actions has an empty target."""
    with served.orders() as orders:
        stopped, holds = orders.are_stopped, orders.holds
    return {
        "stopped": stopped,
        "holds": [
            Held(
                target=x.target,
                since=spelt(x.since),
                until=spelt(x.until) if x.until else None,
                reason=x.reason,
            )
            for x in holds
        ],
    }


@router.put("/stop-all")
def stop_all(body: Stopping, served: Here) -> Holds:
    """Suppress all actions, or let them go on. Rules and outputs run either way."""
    with served.orders() as orders:
        if body.stopped:
            orders.hold(EVERYTHING, body.reason, None)
        else:
            orders.resume()
    return list_holds(served)


@router.put("/holds/{target:path}")
def hold(target: str, body: Holding, served: Here) -> Holds:
    """Suppress the actions to a device, such as Fan, or to one instance, such as Fan/m1."""
    with served.orders() as orders:
        orders.hold(orders.target(target), body.reason, body.length)
    return list_holds(served)


@router.delete("/holds/{target:path}")
def release(target: str, served: Here) -> Holds:
    with served.orders() as orders:
        orders.release(target)
    return list_holds(served)


def _newest(served: Served, stream: str, limit: int) -> SetAside:
    """Each bad row of one large message has all of that message for its `raw`."""
    rows = served.records.latest(stream).tail(limit).reverse()
    return {"rows": rows_of(rows.select(pl.all().str.head(_LONGEST_TEXT)), served.taps.zone)}
