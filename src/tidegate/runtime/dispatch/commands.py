"""Delivering the commands of one device: in order for each target, and never after they expire."""

import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial

import numpy as np
import polars as pl

from tidegate.columnar.arrays import Ints, integers, runs
from tidegate.columnar.frames import as_column
from tidegate.connectors.live import RefusedError, UnavailableError
from tidegate.connectors.messages import Parcel
from tidegate.plan.requests import SCHEDULED
from tidegate.plan.windows import SECOND
from tidegate.runtime.dispatch.changes import Changes
from tidegate.runtime.dispatch.couriers import Attempt, Courier, Depot
from tidegate.runtime.dispatch.follow_up import FollowUp
from tidegate.runtime.dispatch.guards import Holds
from tidegate.runtime.dispatch.outcomes import Outcomes
from tidegate.runtime.dispatch.queues import CommandQueues
from tidegate.runtime.dispatch.records import EXPIRED, FAILED, distinct, repeated
from tidegate.runtime.dispatch.routes import Carrier, Route, columns_of, payloads_of
from tidegate.storage.controls import Hold
from tidegate.storage.outbox import Lane

TARGETS_AT_ONCE = 32
NEVER = np.iinfo(np.int64).max
_TURN = 0.05
"""The seconds after which a lane's outcomes are recorded, and its guards are asked again."""
_SWEEP_EVERY = SECOND // 10
_NO_ROUTE = -1
_LIFE_STEP = np.log(1.1)


class CommandCourier(Courier):
    """Where all targets are behind one connection they share a lane, and so share parcels."""

    kind = "action"

    def __init__(
        self,
        device: str,
        depot: Depot,
        carriers: Mapping[str, Carrier],
        holds: Holds,
        changes: Changes,
    ) -> None:
        self._routes = list(dict.fromkeys(carrier.route for carrier in carriers.values()))
        places = {route.place for route in self._routes}
        self._apart = len(places) > 1 or any(route.singly for route in self._routes)
        super().__init__(device, depot, TARGETS_AT_ONCE if self._apart else 1)
        self._carriers, self._holds, self._changes = carriers, holds, changes
        self._route_numbers = {m: self._routes.index(each.route) for m, each in carriers.items()}
        self._lives = {method: each.binding.expires for method, each in carriers.items()}
        self._queues, self._swept = CommandQueues(depot.outbox, self.owner, holds), 0
        self.follow_up = FollowUp(device, depot, carriers, changes, self._queue)
        self.is_bound = bool(carriers)
        self.given_up: str | None = None
        """Once set, it is why every waiting command fails."""

    def add(self, commands: pl.DataFrame, arrived: int) -> None:
        """Queue new commands, in a transaction."""
        expiries = {m: NEVER if life is None else arrived + life for m, life in self._lives.items()}
        deadlines = _by_method(commands, expiries, NEVER)
        if SCHEDULED in distinct(commands["kind"]):
            # A moment that an outage let pass has aged since then.
            is_scheduled = (commands["kind"] == SCHEDULED).to_numpy() & (deadlines != NEVER)
            moments = integers(commands["time"].filter(is_scheduled))
            deadlines[is_scheduled] -= np.maximum(arrived - moments, 0)
        expires = as_column(deadlines, "expires")
        again = as_column(np.zeros(commands.height, np.bool_), "again")
        self.follow_up.queued(commands, arrived)
        self._queue(commands.hstack([expires, again]), arrived)

    def inherited_lanes(self) -> list[Lane]:
        return self._queues.start()

    def backlog(self) -> tuple[int, int | None]:
        return self._queues.backlog()

    def attempt(self, lane: Lane) -> Attempt:
        if (waiting := self._queues.head(lane)) is None:
            return Attempt()
        commands, numbers, outcomes, error = (
            self._silenced(waiting[0]),
            waiting[1],
            Outcomes(),
            None,
        )
        began, turn_ends = self.depot.clock.now(), time.monotonic() + _TURN
        self.follow_up.listen(lane)
        try:
            for _ in self._send(lane, commands, numbers, outcomes):
                if time.monotonic() > turn_ends:
                    break
        except UnavailableError as unavailable:
            error = self.depot.secrets.hidden(str(unavailable))
            self.outage = None if lane.name else error
        done = commands.head(len(outcomes.statuses))
        rows = outcomes.rows(done, self.depot.clock.now())
        is_sent = outcomes.are_sent()
        self.delivered += int(is_sent.sum())

        def settle() -> bool:
            self._changes.add(rows)
            self.follow_up.sent(lane, done, is_sent, began)
            return self._queues.remove(lane, numbers[: done.height])

        return Attempt(settle, error, None if error is None else commands["expires"][done.height])

    def sweep(self, now: int) -> None:
        """Drop what has expired or is held, from more lanes than could be tried in good time."""
        if len(self._known) <= TARGETS_AT_ONCE or 0 <= now - self._swept < _SWEEP_EVERY:
            return
        with self.depot.outbox.transaction():
            holds, spared = self._holds.in_force(now), [lane.name for lane in self.in_hand()]
            if (found := self._queues.withdraw(now, holds, spared)) is None:
                self._swept = now
                return
            commands, outcomes = self._silenced(found[0]), Outcomes()
            self._drop(commands["target"].to_list(), commands, found[1], now, holds, outcomes)
            self._changes.add(outcomes.rows(commands, now))

    def close_sinks(self) -> None:
        for route in self._routes:
            route.close()

    def _queue(self, commands: pl.DataFrame, arrived: int) -> None:
        if self._apart:
            lanes = self._queues.add_apart(commands, arrived)
        else:
            lanes = self._queues.add_shared(self._in_waves(commands), arrived)
        self.depot.outbox.database.on_commit(partial(self.notify, lanes))

    def _silenced(self, commands: pl.DataFrame) -> pl.DataFrame:
        """Have those whose outcome the journal knows dropped without a word."""
        if not len(settled := self._changes.settled):
            return commands
        is_past = commands["id"].is_in(settled.implode())
        return commands.with_columns(
            again=pl.col("again") | is_past, expires=pl.col("expires") * ~is_past
        )

    def _in_waves(self, commands: pl.DataFrame) -> pl.DataFrame:
        """Put together the commands that can share a parcel, keeping each target's in order."""
        ways = {(self._route_numbers[method], life) for method, life in self._lives.items()}
        if len(ways) < 2 or commands.height < 3:
            return commands
        route = pl.lit(pl.Series(_by_method(commands, self._route_numbers, _NO_ROUTE)))
        way = pl.col("way")
        return (
            commands.with_columns(way=pl.struct(route=route, expires="expires").rank("dense"))
            .sort(way.rle_id().over("target"), way, maintain_order=True)
            .drop("way")
        )

    def _send(
        self, lane: Lane, commands: pl.DataFrame, numbers: Ints, outcomes: Outcomes
    ) -> Iterator[None]:
        """Go through the commands in order, and pause after each parcel."""
        now, expires = self.depot.clock.now(), commands["expires"].to_numpy()
        routes = _by_method(commands, self._route_numbers, _NO_ROUTE)
        routes[(expires <= now) | bool(self.given_up)] = _NO_ROUTE
        if holds := self._holds.in_force(now):
            routes[self._holds.reasons(commands, holds).is_not_null().to_numpy()] = _NO_ROUTE
        for start, count in _stretches(routes, numbers, expires - now):
            some, own = commands.slice(start, count), numbers[start : start + count]
            if routes[start] == _NO_ROUTE:
                self._drop([lane.name] * count, some, own, now, holds, outcomes)
                continue
            route = self._routes[routes[start]]
            for parcel in self._parcels(lane, route, some, int(own[0])):
                self._deliver(route, parcel, outcomes)
                yield

    def _drop(
        self,
        lanes: Sequence[str],
        commands: pl.DataFrame,
        numbers: Ints,
        now: int,
        holds: Sequence[Hold],
        outcomes: Outcomes,
    ) -> None:
        errors = {name: self.error_of(Lane(self.owner, name)) for name in set(lanes)}
        held = self._holds.reasons(commands, holds) if holds else repeated(None, commands.height)
        facts = {
            "hold": held,
            "late": commands["expires"] <= now,
            "error": pl.Series(list(map(errors.get, lanes)), dtype=pl.String),
            "inherited": self._queues.are_inherited(lanes[0], numbers),
        }
        outcomes.add_dropped(pl.DataFrame(facts), self.given_up)

    def _parcels(
        self, lane: Lane, route: Route, commands: pl.DataFrame, first: int
    ) -> Iterator[Parcel]:
        rows = columns_of(commands, route.values, self.depot.site.zone)
        payloads, ids = payloads_of(commands, self._carriers), commands["id"]
        expires = commands["expires"].to_numpy()
        log, size = f"{self.depot.log}/{self.owner}/{lane.name}", 1 if route.singly else len(ids)
        for at in range(0, len(ids), size):
            earliest = int(expires[at : at + size].min())
            parts = rows.slice(at, size), ids.slice(at, size), log, first + at
            yield Parcel(*parts, payloads[at : at + size], None if earliest == NEVER else earliest)

    def _deliver(self, route: Route, parcel: Parcel, outcomes: Outcomes) -> None:
        start, refused = len(outcomes.statuses), {}
        try:
            route.send(parcel)
        except RefusedError as error:
            refused = dict(error.reasons)
        outcomes.add_sent(parcel.rows.height)
        is_late = parcel.expires is not None and parcel.expires <= self.depot.clock.now()
        self.last_refusal = self.outage = None
        for index, reason in refused.items():
            outcomes.statuses[start + index] = (
                EXPIRED if is_late and "expired" in reason else FAILED
            )
            outcomes.reasons[start + index] = self.last_refusal = self.depot.secrets.hidden(reason)


def _stretches(routes: Ints, numbers: Ints, left: Ints) -> Iterable[tuple[int, int]]:
    """Return the start and length of each run of commands that can go in one parcel.

    A parcel has one expiry, its earliest. So it holds commands with about as long to live.
    """
    if len(routes) == 1:
        return [(0, 1)]
    lives = (np.log(np.maximum(left, 1)) / _LIFE_STEP).astype(np.int64)
    gaps = numbers - numbers[0] - np.arange(len(numbers))
    kinds = np.where(routes == _NO_ROUTE, _NO_ROUTE, gaps << 24 | routes << 12 | lives)
    starts, counts = runs(kinds)
    return zip(starts.tolist(), counts.tolist(), strict=True)


def _by_method(commands: pl.DataFrame, values: Mapping[str, int], default: int) -> Ints:
    methods = commands["action"]
    first, *others = distinct(methods)
    result = np.full(commands.height, values.get(first, default), np.int64)
    for method in others:
        result[(methods == method).to_numpy()] = values.get(method, default)
    return result
