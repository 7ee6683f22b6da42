"""Follows AFTER MATCH SKIP through the attempts of each key, up to the first that is undecided."""

import numpy as np

from tidegate.columnar.arrays import Ints, Mask, followed, runs
from tidegate.engines.embedded.progress import NO_WATERMARK
from tidegate.engines.embedded.steps.patterns.attempts import DECIDED, NONE, PASSED, Attempts
from tidegate.engines.embedded.steps.patterns.stretch import Stretch
from tidegate.frozen import cached_property, frozen
from tidegate.plan.nodes.patterns import Skip


def next_starts(attempts: Attempts, rows: Ints, skip: Skip) -> Ints:
    """Return where the search goes on after these attempts: at least one row further."""
    named = attempts.resumes if skip.labels else attempts.ends
    return rows + 1 if skip.to == "to next row" else np.maximum(named[rows], rows + 1)


def covered(starts: Ints, ends: Ints, count: int) -> Mask:
    edges = np.bincount(starts, minlength=count + 1) - np.bincount(ends, minlength=count + 1)
    return np.cumsum(edges[:count]) > 0


@frozen
class Choice:
    stretch: Stretch
    attempts: Attempts
    matches: Ints
    """The first row of each match."""
    fronts: Ints
    """For each key, the row at which its search now stands."""
    passed: Mask
    """The rows that the search has just gone beyond."""
    tried: Mask
    """Those of them that it did not skip."""

    @cached_property
    def moments(self) -> Ints:
        """For each row that was passed, the watermark at which that became possible."""
        moments = np.where(self.tried, self.attempts.moments, NO_WATERMARK)
        # The gaps are short, so a few doublings take a third of the time of `running_greatest`.
        keys, reach = self.stretch.keys, 1
        while (
            later := (keys[reach:] == keys[:-reach]) & (moments[:-reach] > moments[reach:])
        ).any():
            moments[reach:] = np.where(later, moments[:-reach], moments[reach:])
            reach *= 2
        return moments


def choose(stretch: Stretch, attempts: Attempts, skip: Skip) -> Choice:
    ahead, undecided = attempts.fates != PASSED, attempts.fates != DECIDED
    stops = np.flatnonzero(ahead & (undecided | (attempts.ends != NONE)))
    keys, blocks = stretch.keys[stops], undecided[stops]
    onward = stops.searchsorted(next_starts(attempts, stops, skip))
    onward[blocks | (keys.take(onward, mode="clip") != keys)] = len(stops)
    reached = np.zeros(len(stops), bool)
    reached[followed(onward, runs(keys)[0])] = True
    matches, fronts = stops[reached & ~blocks], stretch.ends.copy()
    fronts[keys[reached & blocks]] = stops[reached & blocks]
    passed = ahead & (np.arange(len(stretch)) < fronts[stretch.keys])
    skipped = covered(matches + 1, next_starts(attempts, matches, skip), len(stretch))
    return Choice(stretch, attempts, matches, fronts, passed, passed & ~skipped)
