"""Places in the journal at which a rebuild can begin, because the inputs' time there is known."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from tidegate.plan.windows import MINUTE

_LEAST_SPACING = 10 * MINUTE


class Landmark(NamedTuple):
    position: int
    arrived: int
    timelines: Mapping[str, str]
    """As each was saved, by the name of its input's state."""


def with_landmark(known: Sequence[Landmark], new: Landmark) -> list[Landmark]:
    """Older ones lie further apart, so a rebuild reads at most half as much again as it needs."""
    if known and new.arrived - known[-1].arrived < _LEAST_SPACING:
        return list(known)
    kept = list(known[:1])
    for each, following in zip(known[1:], [*known[2:], new], strict=False):
        if following.arrived - kept[-1].arrived > (new.arrived - following.arrived) / 2:
            kept.append(each)
    return [*kept, new]
