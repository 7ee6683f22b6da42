"""A run of a project, from its first row to its committed outputs."""

from __future__ import annotations

from collections.abc import Callable, Collection, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tidegate.catalog.built_in import SET_ASIDE_STREAMS
from tidegate.diagnostics import Diagnostic, RunError, UserCodeError
from tidegate.plan.nodes import Plan
from tidegate.project.device_files import DesignSource
from tidegate.project.inputs import fed_by_hand
from tidegate.project.program import Binding, Program
from tidegate.project.project import Project
from tidegate.runtime.bounded.attempt import Attempt
from tidegate.runtime.bounded.delivery import Delivery
from tidegate.runtime.bounded.loop import Loop
from tidegate.runtime.outputs import Output, scanned, unheard
from tidegate.runtime.overwriting import refuse_overwriting
from tidegate.runtime.records.intake import Widened
from tidegate.runtime.records.ordering import Disorder
from tidegate.runtime.records.partition import Partition
from tidegate.runtime.records.set_aside import SetAsideRows
from tidegate.runtime.report import Cause, Counts, Report, Tally

if TYPE_CHECKING:
    from tidegate.engines.embedded import Engine
    from tidegate.runtime.bounded.acting import Acting
    from tidegate.runtime.services.switchboard import Switchboard

MOST_SET_ASIDE = 0.9
"""A run fails when more than this share of an input is rejected or late."""
MAX_REPLAYED_BYTES = 256 << 20
"""How much of an endless pipe is kept, in case its inferred types prove too narrow."""


class Run:
    """Iterate over `steps()` to run. It starts again whenever a guess about an input was wrong."""

    def __init__(
        self,
        project: Project,
        outputs: Callable[[Program], Sequence[Output]],
        *,
        fed: Collection[str] = (),
        also_written: Path | None = None,
        rules: bool = True,
        program: Program | None = None,
        calls: bool = True,
    ) -> None:
        """`fed` are the streams whose rows come from `feed`; `also_written`, the caller's file.

        Without `rules`, or with --output, rules run only for the outputs' sake or to actuate.
        `program` is the project's, if the caller has compiled it already. Without
        `calls`, a row that needs a service is rejected.
        """
        self._rules = project.options.actuate or (rules and not project.options.outputs)
        self._compiled, self._calls = program, calls
        self._board: Switchboard | None = None
        self._engine: Engine | None = None
        self._acting: Acting | None = None
        self._unbound: Sequence[str] = ()
        self._also_written = also_written
        self._project, self._choose_outputs, self._fed = project, outputs, fed
        self._delivery = Delivery()
        self._partitions: list[Partition] = []
        self._set_aside = SetAsideRows((), project.secrets)
        self._loop: Loop | None = None
        self._disordered: set[str] = set()
        self.streaming = False
        """Whether results are given as rows come, so that it has no natural end."""
        self.spooling = False
        """Whether it gives no result until a pipe has ended."""

    def steps(self) -> Generator[bool]:
        """Yield after each batch: True, or False while all that is left is to wait for `feed`."""
        with self._project.discreet():
            try:
                yield from self._until_done(self._compiled or self._project.compile())
                yield from self._conclude()
            except (KeyboardInterrupt, BrokenPipeError):
                if self.streaming:
                    yield from (True for _ in self._delivery.commit())
                raise
            except OSError as error:
                raise RunError([Diagnostic("io-error", error.strerror or str(error))]) from None
            finally:
                self._delivery.abandon()
                for opened in filter(None, [self._loop, self._acting, self._board]):
                    opened.close()
                for partition in self._partitions:
                    partition.close()
                self._project.close()

    def feed(self, stream: str, data: object) -> None:
        """Give rows to a fed stream, while the steps are waiting."""
        for partition in self._partitions:
            if partition.binding.feed == stream:
                partition.read_from(partition.binding.source.reader_of(data))
                # Data of the wrong kind raises here, where it does not end the run.
                partition.pending(1)

    def end_feeding(self) -> None:
        if self._loop is not None:
            self._loop.awaited.clear()

    @property
    def report(self) -> Report:
        inputs: dict[str, Counts] = {}
        for partition in self._partitions:
            stream = partition.binding.stream
            inputs[stream] = inputs.get(stream, Counts()) + partition.counts
        sources = (partition.binding.source for partition in self._partitions)
        untimed = (s.name for s in sources if isinstance(s, DesignSource) and s.timed_by_arrival)
        sorted_ = (p.binding.stream for p in self._partitions if p.binding.feed in self._disordered)
        tally = self._loop.tally if self._loop else Tally()
        return Report(
            inputs,
            dict(self._delivery.rows),
            self._set_aside.failed,
            tuple(cause for causes in self._set_aside.causes.values() for cause in causes),
            tuple(dict.fromkeys(sorted_)),
            tally.alarms,
            tally.actions,
            tally.failures,
            tuple(self._unbound),
            calls=self._measures(),
            untimed=tuple(dict.fromkeys(untimed)),
        )

    @property
    def share_read(self) -> float | None:
        """How much of its inputs this pass has read, where their size is known."""
        sizes = [partition.binding.source.reader.size or 0 for partition in self._partitions]
        if not sizes or not all(sizes):
            return None
        return sum(partition.intake.bytes_read for partition in self._partitions) / sum(sizes)

    def _measures(self) -> dict[str, Any]:
        if not (self._engine and self._engine.invocations):
            return {}
        from tidegate.runtime.services.measures import measures

        return measures(self._engine)

    def _until_done(self, program: Program) -> Iterator[bool]:
        resume = False
        while True:
            outputs = self._choose_outputs(program)
            program = replace(program, bindings=self._with_fed(program.bindings))
            attempt = Attempt(
                program, outputs, self._project.options, self._disordered, rules=self._rules
            )
            try:
                self._loop = loop = self._start(attempt, outputs, resume=resume)
                loop.begin()
                while loop.unfinished:
                    yield loop.step()
                loop.finish(sound=not any(map(self._mostly_set_aside, self._partitions)))
            except Disorder as disorder:
                self._disordered.add(disorder.feed)
            except UserCodeError:
                if not attempt.doubted:
                    raise
                self._disordered |= attempt.doubted
            except Widened as widened:
                self._project.widen(widened.binding, widened.schema)
                program, resume = self._project.compile(), self._can_resume(attempt)
            else:
                return

    def _with_fed(self, bindings: Sequence[Binding]) -> tuple[Binding, ...]:
        fed = {each.stream: fed_by_hand(each) for each in bindings if each.stream in self._fed}
        return (*(each for each in bindings if each.stream not in fed), *fed.values())

    def _start(self, attempt: Attempt, outputs: Sequence[Output], *, resume: bool) -> Loop:
        self.streaming = bool(attempt.streaming)
        self._unbound = unheard(attempt.program, attempt.unbound)
        if attempt.acts and self._acting is None:
            from tidegate.runtime.bounded.acting import Acting

            self._acting = Acting(self._project, attempt.program)
        self._connect(attempt)
        for partition in self._partitions:
            partition.close()
        self._delivery.start(outputs, attempt.timing, resume=resume)
        if self._loop is None:
            self._prepare_sources(attempt)
        else:
            self._loop.close()
        if not resume:
            self._set_aside = SetAsideRows(attempt.listened, self._project.secrets)
        earlier = self._partitions
        self._partitions = [Partition(intake, self._set_aside) for intake in attempt.intakes]
        if resume:
            self._partitions[0].counts = earlier[0].counts
        for partition in self._partitions:
            if not partition.binding.fed:
                is_file = partition.binding not in attempt.streaming
                if is_file and (self.streaming or attempt.calls):
                    _settle_columns(partition)
                partition.read_from(partition.binding.source.reader)
        parts = attempt, self._partitions, self._set_aside, self._delivery, self._acting
        if attempt.refreshes:
            from tidegate.runtime.history.on_files import RefreshingLoop

            return RefreshingLoop(attempt.refreshes, *parts)
        return Loop(*parts)

    def _connect(self, attempt: Attempt) -> None:
        self._engine = attempt.engine
        if attempt.calls and self._calls:
            from tidegate.runtime.services.attempts import Callers, require_bound
            from tidegate.runtime.services.switchboard import Switchboard

            require_bound(attempt.program, attempt.plan)
            if self._board:
                self._board.close()
            self._board = Switchboard(Callers(attempt.program, attempt.plan), self._project.secrets)
            attempt.engine.exchange.answer = self._board.answer
            if state := self._project.options.recorded:
                from tidegate.runtime.services.recorded import Recorded
                from tidegate.storage.folder import StateFolder

                recorded = Recorded(StateFolder.visit(state))
                attempt.engine.exchange.answer = recorded.or_else(self._board.answer)

    def _refuse_overwriting(self, attempt: Attempt, outputs: Iterable[Output]) -> None:
        readers = (each.source.reader for each in attempt.bindings if not each.fed)
        read = [*self._project.files, *(path for each in readers for path in each.paths)]
        actions = attempt.program.actions if self._project.options.actuate else ()
        refuse_overwriting(outputs, actions, read, self._also_written)

    def _prepare_sources(self, attempt: Attempt) -> None:
        self._refuse_overwriting(attempt, (each.output for each in self._delivery.outlets.values()))
        readers = {each.feed: each.source.reader for each in attempt.bindings if not each.fed}
        replays = not (self._can_resume(attempt) or all(b.declared for b in attempt.streaming))
        for feed, reader in readers.items():
            streams = any(binding.feed == feed for binding in attempt.streaming)
            if reader.is_pipe and (replays or not streams):
                reader.spool(MAX_REPLAYED_BYTES if streams else None)
                self.spooling |= not streams

    def _can_resume(self, attempt: Attempt) -> bool:
        """A file's earlier rows would have the narrower types, so it is written again instead."""
        outlets = self._delivery.outlets.values()
        return attempt.can_resume and not any(outlet.writer.revocable for outlet in outlets)

    def _conclude(self) -> Iterator[bool]:
        problems = [problem for p in self._partitions if (problem := self._mostly_set_aside(p))]
        for _ in self._delivery.commit(explains_failure if problems else bool):
            yield True
        if problems:
            raise RunError(problems)

    def _mostly_set_aside(self, partition: Partition) -> Diagnostic | None:
        return mostly_set_aside(partition.binding, partition.counts, self._set_aside.causes)


def mostly_set_aside(
    binding: Binding, counts: Counts, causes: Mapping[tuple[str, str], Sequence[Cause]]
) -> Diagnostic | None:
    if binding.fed or counts.rejected + counts.late <= MOST_SET_ASIDE * counts.read:
        return None
    stream = "late" if counts.late > counts.rejected else "rejected"
    count = max(counts.late, counts.rejected)
    hint = f"--output {stream}=- lists them"
    if stream == "late":
        hint = "--order time sorts the input first; or give its WATERMARK a longer delay"
    return Diagnostic(
        f"mostly-{stream}",
        f"{count:,} of the {counts.read:,} rows of `{binding.stream}` were {stream}; "
        f"the first is {causes[stream, binding.feed][0]}",
        hint=hint,
    )


def explains_failure(output: Output) -> bool:
    return not scanned(Plan({output.name: output.node})).isdisjoint(SET_ASIDE_STREAMS)


def _settle_columns(partition: Partition) -> None:
    """Read a file through, so that its types cannot widen once a pipe or calls have begun."""
    if not partition.binding.declared:
        with closing(partition.intake.admitted(partition.binding.source.reader)) as arrivals:
            for _ in arrivals:
                pass
