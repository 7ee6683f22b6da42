"""All that a task needs to know of a run. It is sent to every worker."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import field, replace
from typing import TYPE_CHECKING

from tidegate.engines.stages.partitioning import tie_order
from tidegate.frozen import frozen
from tidegate.plan.nodes import Node, Scan, SortKey
from tidegate.project.settings.secrets import Secrets
from tidegate.runtime.stages.pacing import Followers
from tidegate.runtime.stages.parcels import TIE
from tidegate.runtime.stages.splits import Constants, Feed

if TYPE_CHECKING:
    from tidegate.engines.stages.layout import Layout, Stage
    from tidegate.runtime.outputs import Output


@frozen
class Job:
    layout: Layout
    feeds: Sequence[Feed]
    groups: int
    """How many shares the keys of a stage are split into."""
    scans: Sequence[Scan]
    """All that the plan has, whichever engine reads them."""
    writers: Mapping[str, Sequence[Output]] = field(default_factory=dict)
    """By result, the outputs that a worker writes."""
    secrets: Secrets = field(default_factory=Secrets)
    batch_rows: int | None = None
    followers: Followers = field(default_factory=dict)

    def for_workers(self) -> Job:
        feeds = [replace(feed, binding=None) if feed.on_driver else feed for feed in self.feeds]
        return replace(self, feeds=feeds)

    def groups_of(self, stage: Stage) -> int:
        return 1 if stage.is_whole else self.groups

    def columns_of(self, stream: str) -> set[str]:
        return {name for scan in self.scans if scan.name == stream for name in scan.schema.names}

    def anchors_of(self, stream: str) -> list[Scan]:
        return [scan for scan in self.scans if scan.name == stream and scan in self.layout.readers]

    def constants(self, number: int) -> Constants | None:
        """Return the order for the sources that no feed reads, as the split of this number."""
        read = {*self.layout.last, *(feed.stream for feed in self.feeds)}
        sources = (node for node in self.layout.readers if not node.inputs)
        ids = tuple(
            node.id for node in sources if not (isinstance(node, Scan) and node.name in read)
        )
        return Constants(number, ids) if ids else None

    def is_live(self, anchor: Node) -> bool:
        streams = (feed.stream for feed in self.feeds if feed.live)
        return isinstance(anchor, Scan) and anchor.name in streams

    def ties_of(self, anchor: Node) -> list[SortKey]:
        """Return how hidden columns order an anchor's rows of one place, their time first."""
        if not anchor.inputs:
            return []
        keys = [SortKey(""), *tie_order(anchor)]
        return [replace(key, column=f"{TIE}{number}") for number, key in enumerate(keys)]
