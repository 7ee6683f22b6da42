"""The embedded engine: steps that exchange columnar batches, in one process."""

from tidegate.engines.embedded.engine import Engine
from tidegate.engines.embedded.feeds import SORTED_DELAY, Feed, delay_or_sorted
from tidegate.engines.embedded.outcome import Failures, Outcome
from tidegate.engines.embedded.progress import END_OF_TIME, NO_WATERMARK
from tidegate.engines.embedded.steps.base import Forgotten

__all__ = [
    "END_OF_TIME",
    "NO_WATERMARK",
    "SORTED_DELAY",
    "Engine",
    "Failures",
    "Feed",
    "Forgotten",
    "Outcome",
    "delay_or_sorted",
]
