"""Follows decisions that each depend on the one before, without a loop over them."""

import numpy as np

from tidegate.columnar.arrays import Ints


def followed(successors: Ints, starts: Ints) -> Ints:
    """Return all that can be reached from `starts`, in no order. `len(successors)` ends a chain.

    Each pass doubles the length of a jump, so a chain of a million takes twenty.
    """
    end = len(successors)
    jumps = np.append(successors, end)
    visited: Ints = starts[starts != end]
    while True:
        further = jumps[visited]
        further = further[further != end]
        if not len(further):
            return visited
        visited, jumps = np.concatenate([visited, further]), jumps[jumps]
