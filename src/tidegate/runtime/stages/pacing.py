"""How a live stream that has nothing to say keeps up with those that it would hold back."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from itertools import permutations

from tidegate.engines.embedded.live.lineage import Lineage, waits_for_time
from tidegate.engines.embedded.progress import NO_WATERMARK
from tidegate.plan.nodes import Plan
from tidegate.plan.nodes.contexts import Activate
from tidegate.plan.windows import SECOND
from tidegate.runtime.stages.parcels import Marker, Pace

LEAST_IDLE = SECOND

Followers = Mapping[str, Mapping[str, Pace]]
"""For a live stream, the others whose time its rows move while they are silent."""


def followers_in(plan: Plan, live: Collection[str]) -> Followers:
    lineage, found = Lineage(plan, (), live), defaultdict[str, dict[str, Pace]](dict)
    for node in plan.nodes:
        waits = any(waits_for_time(node, source) for source in node.inputs)
        if waits or node.retracts or isinstance(node, Activate):
            for leader, stream in permutations(sorted(lineage.inputs[node].intersection(live)), 2):
                found[leader][stream] = Pace.STEADY
    for stream, leaders in lineage.leaders.items():
        for leader in leaders:
            found[leader][stream] = Pace.AT_ONCE if stream in lineage.versioned else Pace.MERGED
    return dict(found)


def kept_up(own: int, since: int, leaders: Collection[Marker]) -> int:
    """Return the watermark of a stream that reached `own`, and has been silent `since`."""
    silence = max(each.arrived for each in leaders) - since
    if silence < max(LEAST_IDLE, *(each.delay for each in leaders)):
        return NO_WATERMARK
    lead, paces = min(each.watermark for each in leaders), {each.pace for each in leaders}
    if Pace.AT_ONCE in paces:
        return lead
    if own == NO_WATERMARK:
        return lead if Pace.MERGED in paces else own
    return min(lead, own + silence)
