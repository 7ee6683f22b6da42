"""Cuts a plan into stages, between which rows are shuffled."""

from collections.abc import Collection, Iterator, Mapping, Sequence

from tidegate.engines.stages.partitioning import Anywhere, Spread, Whole, spread
from tidegate.frozen import cached_property, frozen
from tidegate.plan.nodes import Aggregate, Node, Plan, Scan, Union, Window


@frozen
class Port:
    """Where a stage takes the rows of a node."""

    node: Node
    anchor: Node
    """The last step that kept state. Whoever runs it also runs the row steps up to `node`."""
    spread: Spread


@frozen
class Stage:
    """Steps that run together, once for each key group. It reads only stages of lower levels."""

    number: int
    level: int
    tops: tuple[Node, ...]
    ports: tuple[Port, ...]
    output: str | None = None
    """The result that its one top is, if it is for a writer and not for other stages."""

    @property
    def is_whole(self) -> bool:
        return all(isinstance(port.spread, Whole) for port in self.ports)


_ONE_WRITER = Whole("one writer takes its rows in order")


class Layout:
    def __init__(
        self,
        plan: Plan,
        *,
        given: Collection[Node] = (),
        handed_on: Sequence[Node] = (),
        last: Collection[str] = (),
    ) -> None:
        """Another engine computes the nodes `given`, and takes those `handed_on`.

        The streams `last` are known only when all that does not read them has run.
        """
        self.zone, self.last, self._given = plan.zone, last, given
        self._levels: dict[Node, int] = {}
        self.units: dict[Node, tuple[Port, ...]] = {}
        nodes = Plan({each.id: each for each in (*plan.outputs.values(), *handed_on)}).nodes
        self.second_level = len(nodes) + 2
        """Where the readers of the `last` streams begin."""
        ends = {name: self._ports(node, _ONE_WRITER) for name, node in plan.outputs.items()}
        handed = [self._port(node, Anywhere()) for node in handed_on]
        needed = {port.anchor for ports in (*ends.values(), handed) for port in ports}
        for node in reversed(nodes):
            if node in needed and not self.is_source(node):
                self.units[node] = tuple(self._unit(node))
                needed.update(port.anchor for port in self.units[node])
        for node in filter(needed.__contains__, nodes):
            is_last = isinstance(node, Scan) and node.name in last
            self._levels[node] = self.second_level if is_last else self._level(node)
        self.stages = list(self._stages())
        top = 2 * self.second_level + 1
        self.outputs = {
            name: Stage(len(self.stages) + n, top, (plan.outputs[name],), ports, name)
            for n, (name, ports) in enumerate(ends.items())
        }
        first = len(self.stages) + len(self.outputs)
        self.handed = {p.node: Stage(first + n, top, (), (p,)) for n, p in enumerate(handed)}

    @cached_property
    def numbered(self) -> list[Stage]:
        return [*self.stages, *self.outputs.values(), *self.handed.values()]

    @cached_property
    def readers(self) -> Mapping[Node, list[tuple[Stage, int]]]:
        """For each anchor, the ports that it feeds, by their stage and their place in it."""
        found: dict[Node, list[tuple[Stage, int]]] = {}
        for stage in self.numbered:
            for place, port in enumerate(stage.ports):
                found.setdefault(port.anchor, []).append((stage, place))
        return found

    def is_source(self, node: Node) -> bool:
        return not node.inputs or node in self._given

    def _unit(self, node: Node) -> Iterator[Port]:
        """A step that reaches below its inputs, as that of a relation does, takes them along."""
        for source, how in zip(node.inputs, spread(node), strict=True):
            if source in self._given:
                yield self._port(source, how)
            elif source.retracts:
                yield from self._unit(source)
            elif isinstance(node, Aggregate) and node.window and isinstance(source, Window):
                yield from self._ports(source.input, how)
            else:
                yield from self._ports(source, how)

    def _ports(self, node: Node, how: Spread) -> tuple[Port, ...]:
        """A union needs no shuffle of its own."""
        if isinstance(node, Union) and node not in self._given:
            each = (port for branch in node.branches for port in self._ports(branch, how))
            return tuple(dict.fromkeys(each))
        return (self._port(node, how),)

    def _port(self, node: Node, how: Spread) -> Port:
        anchor = node
        while not self.is_source(anchor) and spread(anchor) == (Anywhere(),):
            (anchor,) = anchor.inputs
        return Port(node, anchor, how)

    def _is_whole(self, node: Node) -> bool:
        return node in self.units and isinstance(self.units[node][0].spread, Whole)

    def _level(self, node: Node) -> int:
        is_whole = self._is_whole(node)
        return max(
            (
                self._levels[port.anchor] + (not (is_whole and self._is_whole(port.anchor)))
                for port in self.units.get(node, ())
            ),
            default=0,
        )

    def _stages(self) -> Iterator[Stage]:
        """The unsplit steps of one level are one stage, and run just as they do embedded."""
        together: dict[int | Node, list[Node]] = {}
        for node in sorted(filter(self.units.__contains__, self._levels), key=self._levels.get):  # type: ignore[arg-type]
            together.setdefault(self._levels[node] if self._is_whole(node) else node, []).append(
                node
            )
        for number, tops in enumerate(together.values()):
            ports = (port for top in tops for port in self.units[top] if port.anchor not in tops)
            distinct = {port.node: port for port in ports}
            yield Stage(number, self._levels[tops[0]], tuple(tops), tuple(distinct.values()))
