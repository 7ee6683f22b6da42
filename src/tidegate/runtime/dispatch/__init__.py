"""Between a plan's results and the world: the outbox, the guards, and delivery."""

from tidegate.runtime.dispatch.confirming import witnessed_streams
from tidegate.runtime.dispatch.couriers import OutputHealth
from tidegate.runtime.dispatch.dispatch import MAX_WAITING_BYTES, Dispatch
from tidegate.runtime.dispatch.feedback import Feedback
from tidegate.runtime.dispatch.recorder import Recorder

__all__ = [
    "MAX_WAITING_BYTES",
    "Dispatch",
    "Feedback",
    "OutputHealth",
    "Recorder",
    "witnessed_streams",
]
