"""All that steps remember. Each part works on whole batches, and saves itself as one frame."""

from tidegate.engines.embedded.state.lists import KeyedLists
from tidegate.engines.embedded.state.part import Counts, Number, Part
from tidegate.engines.embedded.state.store import KeyedStore
from tidegate.engines.embedded.state.timers import TimerIndex

__all__ = ["Counts", "KeyedLists", "KeyedStore", "Number", "Part", "TimerIndex"]
