"""How the run is doing: as a whole, and at each of its nodes."""

from collections.abc import Iterator, Mapping

from typing_extensions import TypedDict

from tidegate.plan.nodes import Node, Plan, Scan
from tidegate.project.program import Program
from tidegate.runtime.deploy.wording import owners_of
from tidegate.runtime.live.embedded import EmbeddedLiveRun
from tidegate.runtime.live.run import LiveRun
from tidegate.runtime.live.status import Health, InputHealth
from tidegate.server.running.session import Session
from tidegate.server.running.taps import Taps


class NodeFigures(TypedDict):
    """`rate` is in rows a second, and `lag` in seconds. Counts are since the server started."""

    rows: int
    rate: float
    lag: float | None
    errors: int
    error: str | None
    raised: int


class Figures:
    def __init__(self, taps: Taps) -> None:
        self._taps = taps
        self._program: Program | None = None
        self._owners: Mapping[Node | None, str] = {}
        self._reads: Mapping[str, frozenset[str]] = {}

    def nodes(
        self, session: Session, health: Health, raised: Mapping[str, int]
    ) -> dict[str, NodeFigures]:
        if (program := self._taps.program) is None:
            return {}
        if program is not self._program:
            self._owners, self._reads, self._program = owners_of(program), _reads(program), program
        counts, rates, lags = self._taps.counts(), self._taps.rates(), _lags(health)
        nodes: dict[str, NodeFigures] = {}
        for name, streams in self._reads.items():
            known = [lags[each] for each in streams if each in lags]
            nodes[name] = {
                "rows": counts.get(name, 0),
                "rate": round(rates.get(name, 0), 2),
                "lag": max(known, default=None),
                "errors": 0,
                "error": None,
                "raised": raised.get(name, 0),
            }
        for output in (each for each in health.outputs if each.name in nodes):
            nodes[output.name]["lag"] = (nodes[output.name]["lag"] or 0) + output.lag
        for name, count, error in self._errors(session, health):
            if node := nodes.get(name):
                node["errors"] += count
                node["error"] = error or node["error"]
        return nodes

    def _errors(self, session: Session, health: Health) -> Iterator[tuple[str, int, str | None]]:
        yield from ((name, n, None) for name, n in self._taps.totals("failed", "expired").items())
        rejected = self._taps.named("rejected")[1].recent.last()
        causes = {} if rejected is None else dict(rejected.select("input", "reason").rows())
        for each in health.inputs:
            name = _stream_of(each)
            yield name, each.counts.rejected, each.error or causes.get(name)
        yield from ((each.name, 0, each.error) for each in health.outputs)
        if isinstance(run := session.run, EmbeddedLiveRun) and (parts := run.parts):
            for node, step in list(parts.core.engine.steps.items()):
                count, cause = step.failures
                if cause and (owner := self._owners.get(node.written)):
                    yield owner, count, parts.project.secrets.hidden(cause)


def health_of(session: Session | None) -> Health:
    """A run on files has only the counts of its inputs."""
    if session is None or session.run is None:
        return Health()
    if isinstance(session.run, LiveRun):
        return session.run.health()
    counts = session.run.report.inputs
    return Health([InputHealth(name, True, None, None, counts[name]) for name in counts])


def _stream_of(feed: InputHealth) -> str:
    return feed.name.partition("#")[0]


def _lags(health: Health) -> dict[str, float]:
    return {_stream_of(each): each.lag for each in health.inputs if each.lag is not None}


def _reads(program: Program) -> dict[str, frozenset[str]]:
    """Return the inputs behind each stream, output, rule and device."""
    catalog = program.catalog
    named = program.results | dict(catalog.streams)
    behind: dict[Node, frozenset[str]] = {}
    for node in Plan(named).nodes:
        own = [node.name] if isinstance(node, Scan) else []
        behind[node] = frozenset(own).union(*(behind[each] for each in node.inputs))
    reads = {name: behind[node] for name, node in named.items()}
    rules = {
        name: frozenset[str]().union(*(reads.get(each, ()) for each in rule.streams))
        for name, rule in catalog.rules.items()
    }
    return dict.fromkeys(catalog.design.devices, frozenset[str]()) | rules | reads
