"""One instance of a user's class, and the contracts that share it."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial

import polars as pl

from tidegate.engines.embedded.steps.base import Step
from tidegate.engines.embedded.steps.contexts.contract import Contract, Periodic, Provided, Setting
from tidegate.engines.embedded.steps.contexts.lookups import Known, Lookup, Values
from tidegate.engines.embedded.steps.contexts.pairs import Pairs
from tidegate.engines.embedded.steps.contexts.relayed import Resampled
from tidegate.engines.embedded.steps.contexts.settling import Lane, Moments, Turn
from tidegate.plan.behaviour import Activations, Behaviour, Pull, Reactions
from tidegate.plan.contracts import Actor, Channel
from tidegate.plan.nodes.contexts import TIME, Activate
from tidegate.plan.nodes.shares import Relayed
from tidegate.plan.polars_types import INSTANT, no_rows

Sink = Callable[[Moments, Activations, Reactions], None]


class Memory:
    """What the user's class remembers, as a part of its step's state."""

    def __init__(self, behaviour: Behaviour) -> None:
        self._behaviour = behaviour

    def save(self) -> pl.DataFrame:
        return pl.DataFrame({"json": [self._behaviour.save()]})

    def load(self, saved: pl.DataFrame) -> None:
        self._behaviour.load(saved.item())


class Running:
    """`required` are the contexts that it can pull. Without a `sink` it only answers."""

    def __init__(
        self,
        step: Step,
        node: Activate,
        actor: Actor,
        required: Mapping[str, "Running"],
        sink: Sink | None,
    ) -> None:
        self._step, self._actor, self._sink = step, actor, sink
        self._behaviour = actor.implementation.start(step.context.zone)
        step.keeps(f"{actor.name}/memory", Memory(self._behaviour))
        self._no_answer = no_rows(actor.gives)
        self._lookups: list[Lookup] = []
        self._pulls = [
            [
                required[pull].answers if isinstance(pull, str) else self._values(pull).pull
                for pull in clause.pulls
            ]
            for clause in actor.clauses
        ]
        devices = {each.device: each for clause in actor.clauses for each in clause.instances}
        self.known = {
            name: Known(step, f"{actor.name}/instances of {name}", each)
            for name, each in devices.items()
        }
        self.contracts = {
            number: self._contract(node, number)
            for number, clause in enumerate(actor.clauses)
            if clause.source
        }
        self._lookups += self.known.values()
        self._lookups += (each for one in self.contracts.values() for each in one.sampled)

    def begin(self, turn: Turn, rank: int) -> Iterator[Lane]:
        for lookup in self._lookups:
            lookup.begin(turn)
        if not (turn.retained and self._actor.is_controller):
            for number, contract in self.contracts.items():
                yield from contract.lanes(turn, (rank, number))

    def end(self) -> None:
        for lookup in self._lookups:
            lookup.end()

    def answers(self, moments: Moments) -> Pull:
        """Run its `when required` contract for whichever of these moments asks."""
        number = next(n for n, clause in enumerate(self._actor.clauses) if clause.source is None)

        def answer(index: int) -> pl.DataFrame:
            moment = moments[index : index + 1]
            activations = self._activations(number, moment, pl.DataFrame())
            published = self._behaviour.react(activations).published
            if published is None:
                return self._no_answer
            time = pl.Series(TIME, moment.times.repeat(published.height)).cast(INSTANT)
            return published.hstack([time])[self._no_answer.columns]

        return answer

    def _values(self, channel: Channel) -> Values:
        values = Values(self._step, f"{self._actor.name}/get {len(self._lookups)}", channel)
        self._lookups.append(values)
        return values

    def _contract(self, node: Activate, number: int) -> Contract:
        clause = self._actor.clauses[number]
        phases = clause.phases
        pairs = Pairs(self._step, phases, self._behaviour, number) if phases else None
        kind: type[Contract] = Periodic if clause.period else Provided
        kind = Resampled if isinstance(clause, Relayed) else kind
        name = f"{self._actor.name}/{number}"
        grouped = [self.known[device] for device in (phases.devices if phases else ())]
        react = partial(self._react, number)
        return kind(Setting(self._step, node, name, clause, pairs, grouped, react))

    def _react(self, number: int, moments: Moments, rows: pl.DataFrame) -> None:
        activations = self._activations(number, moments, rows)
        reactions = self._behaviour.react(activations)
        if self._sink:
            self._sink(moments, activations, reactions)

    def _activations(self, number: int, moments: Moments, rows: pl.DataFrame) -> Activations:
        devices = (each.device for each in self._actor.clauses[number].instances)
        return Activations(
            number,
            moments.times.tolist(),
            rows,
            [pull(moments) for pull in self._pulls[number]],
            {name: self.known[name].pull(moments) for name in devices},
        )
