"""Splits a component: it samples and maps by instance, reduces by key, and activates once."""

from dataclasses import replace

from tidegate.engines.stages.partitioning.rules import with_sightings
from tidegate.frozen import cached_property
from tidegate.plan.behaviour import KEY, VALUE
from tidegate.plan.builder.columns import extend
from tidegate.plan.contracts import Actor, Channel, Clause
from tidegate.plan.nodes import Node
from tidegate.plan.nodes.contexts import TIME, Activate
from tidegate.plan.nodes.partitions import Bounds
from tidegate.plan.nodes.shares import (
    ROUTE,
    UNTIL,
    LastReadings,
    Map,
    MapEach,
    Moves,
    Reduce,
    Relayed,
    Sample,
    Share,
)
from tidegate.plan.types import TIMESTAMP, ArrayType, Schema

_ENDS = Schema.of([(TIME, TIMESTAMP), (UNTIL, TIMESTAMP)])


def split_component(node: Activate) -> Activate:
    def split(actor: Actor, number: int, clause: Clause) -> Clause:
        if _can_split(clause):
            clause = _Contract(node, actor, number).relayed()
        pulls = (pull if isinstance(pull, str) else _thinned(pull, clause) for pull in clause.pulls)
        instances = tuple(map(with_sightings, clause.instances))
        return replace(clause, pulls=tuple(pulls), instances=instances)

    actors = (
        replace(actor, clauses=tuple(split(actor, *each) for each in enumerate(actor.clauses)))
        for actor in node.actors
    )
    return replace(node, actors=tuple(actors))


def _can_split(clause: Clause) -> bool:
    """Any other contract hands all its rows to the activation, or has one row for each."""
    phases, period, every = clause.phases, clause.period, clause.every
    if not (phases and phases.key is None and (phases.maps or phases.reduces)):
        return False
    if any(each and each.withdraws for each in (clause.source, *phases.sampled)):
        return False
    if period:
        return every is None or every.size % period.size == 0
    # Pairs that were mapped by their old key could not find their order of arrival again.
    return every is not None and not (phases.sampled and phases.maps)


def _thinned(channel: Channel, clause: Clause) -> Channel:
    period = clause.every or clause.period
    if period is None or channel.closes or channel.withdraws or not channel.keys:
        return channel
    return replace(channel, rows=LastReadings(channel.rows, channel, period), complete=())


def _packed(pairs: Schema) -> Schema:
    types = pairs.types.items()
    return _ENDS + Schema.of((name, t if name == KEY else ArrayType(t)) for name, t in types)


def _bounds(channel: Channel) -> Channel:
    return replace(channel, rows=Bounds(channel.rows, channel.time))


class _Contract:
    def __init__(self, node: Activate, actor: Actor, number: int) -> None:
        self._node, self._actor, self._number = node, actor, number
        self._clause = clause = actor.clauses[number]
        assert clause.source is not None
        assert clause.phases is not None
        self._source, self._phases = _with_own_instances(clause.source, clause), clause.phases
        self._bounds = _bounds(self._source)
        self._plain = replace(clause.phases, sampled=(), maps=False, reduces=False)

    def relayed(self) -> Relayed:
        """Return the contract that activates with the reduced pairs."""
        clause = self._clause
        return Relayed(
            self._bounds,
            clause.every or clause.period,
            phases=self._plain,
            pulls=clause.pulls,
            instances=clause.instances,
            publishes=clause.publishes,
            given=self._reduced(),
        )

    def _reduced(self) -> Node:
        phases, clause = self._phases, self._clause
        sampled = () if phases.maps else self._sampled
        relayed = Relayed(
            replace(self._bounds, complete=()) if phases.maps else self._bounds,
            clause.period,
            clause.max_age,
            clause.every,
            replace(phases, sampled=sampled, maps=False),
            given=self._samples() if clause.period else self._readings(),
            instance=self._source.keys if clause.period else (),
            clocks=() if clause.period or sampled else self._clocks,
        )
        return self._share(Reduce, relayed, _ENDS + phases.result, (KEY,))

    def _readings(self) -> Node:
        source, phases, every = self._source, self._phases, self._clause.every
        if not (phases.maps and every):
            return source.rows
        implementation, span = self._actor.implementation, self._node.span
        return MapEach(source.rows, source, phases, every, implementation, self._number, span=span)

    def _samples(self) -> Node:
        phases, clause, source = self._phases, self._clause, self._source
        instance = source.rows.schema.select(source.keys)
        pairs = mapped = source.rows.schema.select([KEY, VALUE])
        if phases.mapped:
            mapped = Schema.of([(KEY, phases.result.types[KEY]), (VALUE, phases.mapped)])
        maps = phases.maps and not phases.sampled
        sampling = Relayed(
            self._bounds,
            clause.period,
            clause.max_age,
            phases=replace(self._plain, maps=maps),
            given=source.rows,
            instance=source.keys,
        )
        gives = _packed(instance + (mapped if maps else pairs))
        samples = self._share(Sample, sampling, gives, source.keys)
        if maps or not phases.maps:
            return samples
        with_snapshots = replace(phases, sampled=self._sampled, reduces=False)
        mapping = replace(sampling, phases=with_snapshots, given=samples)
        return self._share(Map, mapping, _packed(instance + mapped), (KEY,))

    @cached_property
    def _sampled(self) -> tuple[Channel, ...]:
        return tuple(map(self._routed, self._phases.sampled))

    def _routed(self, channel: Channel) -> Channel:
        clause = Relayed(_bounds(channel), given=channel.rows, clocks=self._clocks)
        gives = channel.rows.schema + Schema.of([(ROUTE, channel.rows.schema.types[KEY])])
        moves = self._share(Moves, clause, gives, channel.keys)
        return replace(channel, rows=moves, closes=True, complete=())

    @cached_property
    def _clocks(self) -> tuple[Channel, ...]:
        """All that the component waits for. A row is late only if all of it has passed."""
        uses = (
            (channel, clause.is_timed and channel is clause.source)
            for clause in self._node.clauses
            for channel in (clause.source, *clause.looked_up)
            if channel
        )
        clocks = (replace(_bounds(each), closes=each.closes or timed) for each, timed in uses)
        return tuple(dict.fromkeys(clocks))

    def _share(
        self, kind: type[Share], clause: Relayed, gives: Schema, by: tuple[str, ...]
    ) -> Node:
        actor = replace(self._actor, clauses=(clause,), gives=gives)
        return kind((actor,), self._number, by, span=self._node.span)


def _with_own_instances(source: Channel, clause: Clause) -> Channel:
    """Where the groups of a stream are its instances, a map must not take their names away."""
    if not clause.period or source.keys != (KEY,):
        return source
    rows = extend(source.rows, [("instance", source.rows.column(KEY))])
    return replace(source, rows=rows, keys=("instance",))
