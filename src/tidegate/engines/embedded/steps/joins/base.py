"""What all joins share: testing candidate pairs, and rows that have no partner."""

from collections.abc import Callable, Iterator

import numpy as np
import polars as pl

from tidegate.columnar.arrays import Ints, Mask, integers, owners, portions, ranges
from tidegate.columnar.frames import (
    blanks,
    end_to_end,
    filled,
    filtered,
    stacked,
    taken,
    with_arrays,
)
from tidegate.diagnostics import run_error
from tidegate.engines.embedded.batch import HIDDEN
from tidegate.engines.embedded.groups import key_frame
from tidegate.engines.embedded.steps.base import Context, Step
from tidegate.frozen import frozen
from tidegate.plan.nodes import Join, Node
from tidegate.plan.polars_types import polars_schema

MAX_PAIRS = 100_000_000
"""For one round of input, all of whose results are in memory together."""

FATE = HIDDEN + "fate"
UNMATCHED, FAILED, MATCHED = range(3)
"""A row's fate is the greatest over its pairs. One whose condition failed is not padded."""

_HOLDS = HIDDEN + "holds"
_ROW = HIDDEN + "row"
_CANDIDATE_PAIRS = 1_000_000


@frozen
class Candidates:
    """For each probing row, a range of positions from which `read` gives rows of the other side."""

    starts: Ints
    counts: Ints
    read: Callable[[Ints], pl.DataFrame]
    admits: Callable[[Ints, Ints], Mask] | None = None
    """Whether probing rows may pair with the rows at some positions."""
    fates: Ints | None = None
    """Where to note the fate of the other side's rows, by position."""


class JoinStep(Step):
    def __init__(self, node: Join, context: Context) -> None:
        super().__init__(node, context)
        self.node = node
        self._condition = node.condition and self.evaluator([(_HOLDS, node.condition)])
        self.gives_pairs = node.kind not in ("semi", "anti")

    def keys(self, rows: pl.DataFrame, *, left: bool) -> pl.DataFrame:
        return key_frame(rows, [key.left if left else key.right for key in self.node.keys])

    def can_match(self, keys: pl.DataFrame) -> Mask:
        able = np.ones(keys.height, bool)
        for key, column in zip(self.node.keys, keys, strict=False):
            if column.has_nulls() and not key.nulls_match:
                able &= column.is_not_null().to_numpy()
        return able

    def pairs(self, rows: pl.DataFrame, candidates: Candidates) -> tuple[pl.DataFrame | None, Ints]:
        """Return the pairs that match, in order, and the fate of each probing row."""
        fates = np.full(rows.height, UNMATCHED)
        if not (self.gives_pairs or self._condition or candidates.admits):
            return None, MATCHED * (candidates.counts > 0)
        if not (self._condition or candidates.admits):
            self._require_few(int(candidates.counts.sum()))
        numbered = with_arrays(rows, {_ROW: np.arange(rows.height)})
        found: list[pl.DataFrame] = []
        for pairs in self._matches(numbered, candidates, fates):
            found.append(pairs)
            self._require_few(sum(map(len, found)))
        return stacked(found), fates

    def _require_few(self, pairs: int) -> None:
        if pairs > MAX_PAIRS:
            message = f"this join gives more pairs at once than the limit of {MAX_PAIRS:,}"
            hint = "join on a key, or narrow its condition"
            raise run_error("limit", message, self.node.span, hint)

    def joined(self, left: pl.DataFrame, candidates: Candidates) -> pl.DataFrame | None:
        """Give left rows their final answer, in their own order."""
        pairs, fates = self.pairs(left, candidates)
        alone = self.gives_alone(fates, left=True)
        if not alone.any():
            return pairs
        rows = self.padded(filtered(left, alone), self.node.right)
        if pairs is None:
            return rows
        order = np.argsort(np.append(np.flatnonzero(alone), integers(pairs[_ROW])), kind="stable")
        return taken(end_to_end([rows, pairs]), order)

    def gives_alone(self, fates: Ints, *, left: bool) -> Mask:
        """Which rows come out without a partner's columns, once their fate is known."""
        node = self.node
        if left and node.kind == "semi":
            return np.asarray(fates == MATCHED)
        kept = node.keeps_unmatched_left if left else node.keeps_unmatched_right
        return np.asarray((fates == UNMATCHED) & kept)

    def padded(self, rows: pl.DataFrame, other: Node) -> pl.DataFrame:
        return rows.hstack(blanks(polars_schema(other.schema), rows.height).get_columns())

    def _matches(
        self, rows: pl.DataFrame, candidates: Candidates, fates: Ints
    ) -> Iterator[pl.DataFrame]:
        for part in portions(candidates.counts, _CANDIDATE_PAIRS):
            counts = candidates.counts[part]
            own, other = part.start + owners(counts), ranges(candidates.starts[part], counts)
            if candidates.admits is not None:
                admitted = candidates.admits(own, other)
                own, other = own[admitted], other[admitted]
            if not len(own):
                continue
            pairs = taken(rows, own).hstack(candidates.read(other).get_columns())
            verdicts = self._verdicts(pairs)
            np.maximum.at(fates, own, verdicts)
            if candidates.fates is not None:
                np.maximum.at(candidates.fates, other, verdicts)
            if self.gives_pairs:
                yield filtered(pairs, verdicts == MATCHED)

    def _verdicts(self, pairs: pl.DataFrame) -> Ints:
        if not self._condition:
            return np.full(pairs.height, MATCHED)
        holds, causes = self._condition(pairs)
        verdicts = MATCHED * filled(holds.to_series(), False).to_numpy().astype(np.int64)
        if causes is not None:
            self.passing(pairs, causes)
            verdicts[causes.is_not_null().to_numpy()] = FAILED
        return verdicts
