"""The marks that a live run writes in its journal."""

from collections.abc import Collection
from dataclasses import asdict

from tidegate.runtime.report import Counts
from tidegate.storage.entries import Mark
from tidegate.storage.journal import Journal

TICK = "tick"
CONNECTED = "connected"
DISCONNECTED = "disconnected"
BACKLOG = "backlog"
READ = "read"
ENDED = "ended"
PAST = "past"
DEPLOY = "deploy"
EDIT = "edit"
RECORDED = "recorded"


def tick(silence: int) -> Mark:
    """`silence` is for how many microseconds since the last tick the run was listening."""
    return Mark(TICK, {"silence": silence})


def connected(feed: str, partitions: Collection[str]) -> Mark:
    return Mark(CONNECTED, {"feed": feed, "partitions": sorted(partitions)})


def disconnected(feed: str) -> Mark:
    return Mark(DISCONNECTED, {"feed": feed})


def backlog(feed: str, partition: str, waiting: bool) -> Mark:
    return Mark(BACKLOG, {"feed": feed, "partition": partition, "waiting": waiting})


def read(feed: str, left_out: Counts) -> Mark:
    """The `Rows` after it are this feed's, and are admitted already."""
    return Mark(READ, {"feed": feed, "left_out": asdict(left_out)})


def ended(feed: str) -> Mark:
    return Mark(ENDED, {"feed": feed})


def past() -> Mark:
    """The messages of its round are what files held before the first run."""
    return Mark(PAST, {})


def deploy(identity: str) -> Mark:
    return Mark(DEPLOY, {"program": identity})


def edit(identity: str, position: int, covered: int) -> Mark:
    """It lies at `position`, and the edit takes effect where the outbox had `covered`."""
    return Mark(EDIT, {"program": identity, "position": position, "covered": covered})


def recorded(through: int) -> Mark:
    """The journal has the `alarms` of every round that ends at or before this position."""
    return Mark(RECORDED, {"through": through})


def recorded_through(journal: Journal) -> int:
    mark = journal.last_mark(RECORDED)
    through = mark["through"] if mark else 0
    assert isinstance(through, int)
    return through
