"""From a program and its outputs to the job that a cluster is given."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property

from tidegate.catalog.built_in import BUILT_IN_STREAMS, SET_ASIDE_STREAMS
from tidegate.connectors.files import is_stream
from tidegate.diagnostics import ProgramError
from tidegate.engines.embedded.batch import HIDDEN
from tidegate.engines.stages.layout import Layout
from tidegate.engines.stages.partitioning import for_partitions
from tidegate.engines.stages.placement import Placement
from tidegate.engines.stages.unions import with_unions_last
from tidegate.plan.nodes import Node, Plan, Scan
from tidegate.project.program import Binding, Destination, Program
from tidegate.project.project import Project
from tidegate.runtime.outputs import Output, built_ins_read
from tidegate.runtime.stages.job import Job
from tidegate.runtime.stages.pacing import followers_in
from tidegate.runtime.stages.refusals import refusals
from tidegate.runtime.stages.splits import Feed


class Planning:
    def __init__(
        self,
        project: Project,
        program: Program,
        plan: Plan,
        bindings: Sequence[Binding],
        outputs: Sequence[Output],
        *,
        live: bool = False,
    ) -> None:
        """`bindings` are those to read, in the order that breaks ties."""
        if refused := refusals(program, plan, live=live):
            raise ProgramError(refused)
        self._project, self.outputs = project, outputs
        self.feeds = [feed_of(binding) for binding in bindings]
        self.queried = [n for n in built_ins_read(program, plan) if n in SET_ASIDE_STREAMS]
        copied = {
            each.name: each.built_in for each in outputs if each.built_in in SET_ASIDE_STREAMS
        }
        self.listeners = {HIDDEN + name: name for name in copied.values() if name}
        """The streams by which outputs get the set-aside rows, those of `queried` steps too."""
        copies = {
            name: replace(BUILT_IN_STREAMS[stream], name=HIDDEN + stream)
            for name, stream in copied.items()
            if stream
        }
        timed = {feed.stream for feed in self.feeds if feed.live and feed.time_column}
        self._followers = followers_in(plan, timed)
        plan = for_clusters(plan)
        self.plan = replace(plan, outputs={**plan.outputs, **copies})

    @cached_property
    def writers(self) -> Mapping[str, Sequence[Output]]:
        """By result, the outputs that need nothing of the driver's: no terminal and no caller."""
        found: dict[str, list[Output]] = {}
        for output in self.outputs:
            if output.name in self.plan.outputs and _suits_a_worker(output.destination):
                found.setdefault(output.name, []).append(output)
        return found

    @cached_property
    def near(self) -> Sequence[Output]:
        """The outputs that the driver writes."""
        return [each for each in self.outputs if each not in self.writers.get(each.name, ())]

    def job(self, groups: int, is_native: Callable[[Node], bool]) -> tuple[Job, Placement]:
        last = [*self.queried, *self.listeners]
        job, placement = job_for(
            self.plan, self.feeds, groups, lambda node: not self.queried and is_native(node), last
        )
        batch_rows, secrets = self._project.options.batch_rows, self._project.secrets
        job = replace(job, writers=self.writers, secrets=secrets, batch_rows=batch_rows)
        return replace(job, followers=self._followers), placement


def for_clusters(plan: Plan) -> Plan:
    return with_unions_last(for_partitions(plan))


def job_for(
    plan: Plan,
    feeds: Sequence[Feed],
    groups: int,
    is_native: Callable[[Node], bool],
    last: Sequence[str] = (),
) -> tuple[Job, Placement]:
    """Native steps read the streams that workers can, and take the others from hosted readers."""
    scans = [node for node in plan.nodes if isinstance(node, Scan)]
    far = {feed.stream for feed in feeds} - {feed.stream for feed in feeds if feed.on_driver}
    placement = Placement(plan, is_native, never=[scan for scan in scans if scan.name not in far])
    given = {*placement.early, *placement.late}
    layout = Layout(plan, given=given, handed_on=placement.handed_on, last=last)
    return Job(layout, feeds, groups, scans), placement


def feed_of(binding: Binding) -> Feed:
    source = binding.source
    feed = Feed(binding.feed, binding.stream, binding.time_column, binding.delay, binding)
    return replace(feed, on_driver=not (source.live or source.files), live=source.live)


def _suits_a_worker(place: Destination | None) -> bool:
    return bool(place and place.settings and not is_stream(place.settings.url, place.base))
