"""Gives each attempt that joined another what was found on their common path from then on."""

import numpy as np

from tidegate.columnar.arrays import Ints, search
from tidegate.engines.embedded.progress import END_OF_TIME
from tidegate.engines.embedded.steps.patterns.attempts import DECIDED, NONE, OPEN, Attempts
from tidegate.engines.embedded.steps.patterns.stretch import Stretch

_ROW_BITS = 32


def share_fates(attempts: Attempts, finds: Ints, stretch: Stretch, deadline: int | None) -> None:
    """Each column of `finds` is an attempt, the row that it had come to, an end and a resume.

    Each find leads to the next on its path. An attempt takes the last that is within its time.
    """
    if not len(joined := np.flatnonzero(attempts.fates >= 0)):
        return
    finders, places, ends, resumes = finds[:, np.argsort(finds[0], kind="stable")]
    nothing = len(ends)
    finders, ends = np.append(finders, NONE), np.append(ends, END_OF_TIME)
    roots, firsts = _paths(attempts, joined, finders, places)
    onward = np.append(
        np.where(finders[1:] == finders[:-1], np.arange(1, nothing + 1), firsts[finders[:-1]]),
        nothing,
    )
    limits, deadlines = stretch.stops[joined], np.full(len(joined), END_OF_TIME)
    if deadline is not None:
        deadlines = stretch.due[joined] + deadline
        limits = search(stretch.due, joined, limits, deadlines, past=True)
    found = ends[firsts[joined]] <= limits
    sharers, first = joined[found], firsts[joined[found]]
    last = _last_within(onward, ends, first, limits[found])
    attempts.accept(sharers, ends[first], resumes[first])
    attempts.accept(sharers, ends[last], resumes[last])

    roots = roots[joined]
    is_open = attempts.fates[roots] == OPEN
    moments = np.minimum(np.where(is_open, END_OF_TIME, attempts.moments[roots]), deadlines)
    attempts.moments[joined] = moments
    attempts.fates[joined] = np.where(is_open & (moments > stretch.watermark), roots, DECIDED)
    attempts.joins[joined] = stretch.stops[joined]


def _paths(attempts: Attempts, joined: Ints, finders: Ints, places: Ints) -> tuple[Ints, Ints]:
    """Return, by attempt, the one that still goes its way, and the first find after it joined."""
    nothing, leaders = len(places), attempts.fates[joined]
    sought = leaders << _ROW_BITS | attempts.joins[joined]
    after = (finders[:-1] << _ROW_BITS | places).searchsorted(sought, "right")
    roots, firsts = np.arange(len(attempts.fates)), np.full(len(attempts.fates), nothing)
    roots[joined], firsts[joined] = leaders, np.where(finders[after] == leaders, after, nothing)
    while len(joined := joined[attempts.fates[roots[joined]] >= 0]):
        leaders = roots[joined]
        firsts[joined] = np.where(firsts[joined] == nothing, firsts[leaders], firsts[joined])
        roots[joined] = roots[leaders]
    return roots, firsts


def _last_within(onward: Ints, ends: Ints, finds: Ints, limits: Ints) -> Ints:
    leaps = [onward]
    while (ends[leaps[-1][finds]] <= limits).any():
        leaps.append(leaps[-1][leaps[-1]])
    for leap in reversed(leaps):
        finds = np.where(ends[leap[finds]] <= limits, leap[finds], finds)
    return finds
