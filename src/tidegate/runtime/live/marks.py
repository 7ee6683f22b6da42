"""The marks that a live run writes in its journal."""

from collections.abc import Collection
from dataclasses import asdict

from tidegate.runtime.report import Counts
from tidegate.storage.entries import Mark

TICK = "tick"
CONNECTED = "connected"
DISCONNECTED = "disconnected"
BACKLOG = "backlog"
READ = "read"
ENDED = "ended"
PAST = "past"
DEPLOY = "deploy"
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


def recorded(through: int) -> Mark:
    """The journal has the `alarms` of every round that ends at or before this position."""
    return Mark(RECORDED, {"through": through})
