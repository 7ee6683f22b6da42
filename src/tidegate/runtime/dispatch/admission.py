"""Each new request becomes a queued command, or a record of why it is not one."""

import json
from collections.abc import Collection, Mapping, Sequence

import numpy as np
import polars as pl

from tidegate.columnar.frames import filtered
from tidegate.plan.requests import SCHEDULED
from tidegate.project.actions.binding import ActionBinding
from tidegate.runtime.dispatch.changes import Changes
from tidegate.runtime.dispatch.commands import CommandCourier
from tidegate.runtime.dispatch.couriers import Depot
from tidegate.runtime.dispatch.guards import Allowed, Holds, RateLimit, rate_limits
from tidegate.runtime.dispatch.records import (
    DRY_RUN,
    PENDING,
    commands_of,
    distinct,
    first_rows,
    repeated,
)
from tidegate.runtime.released import Released


class Admission:
    def __init__(
        self,
        depot: Depot,
        bindings: Sequence[ActionBinding],
        couriers: Mapping[str, CommandCourier],
        holds: Holds,
        changes: Changes,
        only_recorded: Collection[str],
    ) -> None:
        """`only_recorded` names the methods, as `Device.Method`, that are in a dry run."""
        self._depot, self._couriers = depot, couriers
        self._holds, self._changes = holds, changes
        self._limits = rate_limits(bindings)
        self._only_recorded = list(only_recorded)

    def commands(self, released: Released, *, replayed: bool) -> tuple[pl.DataFrame | None, bool]:
        """Return a round's commands, and whether an operator's order holds any of them back.

        Those of a replay may have been sent, so they are queued, and a hold withdraws them there.
        """
        if released.requests is None or not released.requests.height:
            return None, False
        commands = commands_of(_missed_first(released.requests))
        if replayed or not released.live:
            return commands, False
        held = self._holds.guarded(commands, self._depot.clock.now())
        return (commands, False) if held is None else (held, True)

    def admit(self, commands: pl.DataFrame, arrived: int, *, live: bool) -> None:
        """Call it in a transaction."""
        if not live:
            self._changes.add(first_rows(commands, DRY_RUN))
            return
        for limit in self._limits:
            commands = self._limited(commands, limit, arrived)
        statuses, queued = repeated(PENDING, commands.height), commands
        if self._only_recorded:
            is_dry = (commands["device"] + "." + commands["action"]).is_in(self._only_recorded)
            statuses, queued = statuses.set(is_dry, DRY_RUN), filtered(commands, ~is_dry)
        self._changes.add(first_rows(commands, statuses))
        if queued["reason"].count():
            queued = filtered(queued, queued["reason"].is_null())
        devices = distinct(queued["device"])
        for device in devices:
            own = filtered(queued, queued["device"] == device) if devices[1:] else queued
            self._couriers[device].add(own, arrived)

    def _limited(self, commands: pl.DataFrame, limit: RateLimit, arrived: int) -> pl.DataFrame:
        targets = commands["target"][limit.candidates(commands)].unique().to_list()
        if not targets:
            return commands
        outbox = self._depot.outbox
        notes = outbox.notes(limit.name, targets)
        allowed: Allowed = {target: json.loads(instants) for target, instants in notes.items()}
        commands = limit.applied(commands, pl.Series(np.full(commands.height, arrived)), allowed)
        recent = (json.dumps(list(each)) for each in allowed.values())
        outbox.note(limit.name, allowed, recent, arrived + limit.period)
        return commands


def _missed_first(requests: pl.DataFrame) -> pl.DataFrame:
    """After an outage, several schedules catch up at once. The latest must have the last word."""
    kinds = requests["kind"]
    if SCHEDULED not in distinct(kinds) or (kinds == SCHEDULED).sum() < 2:
        return requests
    moment = pl.when(pl.col("kind") == SCHEDULED).then("time")
    return requests.sort(moment, nulls_last=True, maintain_order=True)
