"""What a run asks of a cluster."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Protocol, TypeVar

from tidegate.plan.nodes import Node
from tidegate.runtime.stages.job import Job
from tidegate.runtime.stages.notes import Read
from tidegate.runtime.stages.parcels import Marker, Parcel
from tidegate.runtime.stages.splits import Split

Pile = TypeVar("Pile")
"""Parcels that stay in the cluster, and are made when they are first needed."""


class StepFailedError(Exception):
    """A native step met a row that it cannot account for."""

    def __init__(self, node_id: str) -> None:
        super().__init__(node_id)
        self.node_id = node_id


class Cluster(Protocol[Pile]):
    """Whatever a task raises, `fetch` raises."""

    @property
    def slots(self) -> int:
        """How many tasks can run at once."""

    def is_native(self, node: Node, zone: str) -> bool: ...

    def begin(self, job: Job, splits: Sequence[Split]) -> None:
        """Drop all the piles, and start on another job."""

    def scatter(self, parcels: Iterable[Parcel]) -> Pile: ...

    def work(self, piles: Sequence[Pile], to: Collection[int], tasks: int) -> Pile:
        """Run `tasks.work` on the parcels for some destinations, in so many tasks."""

    def fetch(self, piles: Sequence[Pile], to: int, group: int | None = None) -> Iterator[Parcel]:
        """Bring some parcels to the driver, in order."""

    def compute(self, nodes: Collection[Node]) -> None:
        """Run native steps that read only files, so that their `reads` are known."""

    def native(self, nodes: Mapping[Node, Marker], piles: Sequence[Pile]) -> Pile:
        """Send on the rows of native steps, each with its marker. `piles` has what they read."""

    @property
    def reads(self) -> Sequence[Read]:
        """The notes of the splits that native steps have read."""

    def close(self) -> None: ...
