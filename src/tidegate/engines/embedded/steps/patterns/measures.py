"""MEASURES, for all matches at once."""

from __future__ import annotations

import numpy as np
import polars as pl

from tidegate.columnar.arrays import Ints, Mask, offsets, owners, places_in_runs, ranges
from tidegate.columnar.frames import NO_ROW, first_cause
from tidegate.engines.embedded.expressions import Evaluator
from tidegate.engines.embedded.steps.patterns.aggregates import Labelling, RowsAggregate
from tidegate.engines.embedded.steps.patterns.stretch import Stretch
from tidegate.frozen import cached_property, frozen
from tidegate.plan.nodes.patterns import Match
from tidegate.plan.patterns.references import CLASSIFIER, MATCH_NUMBER, MATCH_ROWTIME, Pick, Total
from tidegate.plan.polars_types import INSTANT


@frozen
class Matches:
    """Their rows lie end to end, each with a place, and `labels` and `excluded` go by place."""

    starts: Ints
    lengths: Ints
    numbers: Ints
    labels: Ints
    excluded: Mask

    @cached_property
    def firsts(self) -> Ints:
        return offsets(self.lengths)

    @cached_property
    def rows(self) -> Ints:
        return ranges(self.starts, self.lengths)


@frozen
class Results:
    """The match of each row of output, the row that it stands for, and the places that it sees."""

    matches: Ints
    rows: Ints
    lower: Ints
    running: Ints
    final: Ints


class Measures:
    def __init__(self, node: Match, labelling: Labelling, zone: str) -> None:
        self._node = node
        self._labelling = labelling
        self._evaluator = Evaluator(node.measures, zone)
        read = node.references_in(value for _, value in node.measures)
        self._picks = {name: pick for name, pick in read.items() if isinstance(pick, Pick)}
        self._totals = [
            (total, RowsAggregate(name, total, labelling, zone))
            for name, total in read.items()
            if isinstance(total, Total)
        ]
        self.need_labels = node.rows != "one row" or any(
            len(each.labels) < labelling.watched or CLASSIFIER.name in each.columns
            for each in read.values()
        )

    def results(self, matches: Matches) -> Results:
        lengths, kind = matches.lengths, self._node.rows
        counts = np.ones_like(lengths) if kind == "one row" else lengths
        if kind in ("all rows", "with unmatched rows"):
            counts = np.maximum(lengths, 1)
        owner, steps = owners(counts), places_in_runs(counts)
        if kind != "one row" and matches.excluded.any():
            hidden = matches.excluded.take(matches.firsts[owner] + steps, mode="clip")
            shown = ~hidden | (lengths[owner] == 0)
            owner, steps = owner[shown], steps[shown]
        lower, final = matches.firsts[owner], (matches.firsts + lengths)[owner]
        running = final if kind == "one row" else np.minimum(lower + steps + 1, final)
        return Results(owner, matches.starts[owner] + steps, lower, running, final)

    def computed(
        self, stretch: Stretch, matches: Matches, results: Results
    ) -> tuple[pl.DataFrame, pl.Series | None]:
        members: dict[tuple[int, ...], tuple[Ints, Ints]] = {}

        def among(reference: Pick | Total) -> tuple[Ints, Ints, Ints]:
            """Return the places with its labels, and the range of them that each result sees."""
            if reference.labels not in members:
                is_member = self._labelling.among(reference.labels)[matches.labels]
                members[reference.labels] = is_member.nonzero()[0], np.append(0, is_member.cumsum())
            places, before = members[reference.labels]
            upper = results.final if reference.final else results.running
            return places, before[results.lower], before[upper]

        columns = [
            pl.Series(MATCH_NUMBER.name, matches.numbers[results.matches]),
            pl.Series(MATCH_ROWTIME.name, self._times(stretch, matches)[results.matches], INSTANT),
        ]
        for name, pick in self._picks.items():
            found = _place(pick, *among(pick))
            columns.append(self._picked(pick, found, stretch, matches, results).alias(name))
        all_causes = []
        for total, aggregate in self._totals:
            places, lower, upper = among(total)
            numbers = np.repeat(matches.numbers, matches.lengths)[places]
            values, causes = aggregate.of_ranges(
                stretch, matches.rows[places], matches.labels[places], numbers, (lower, upper)
            )
            columns.append(values)
            all_causes.append(causes)
        measures, causes = self._evaluator(pl.DataFrame(columns))
        return measures, first_cause([*all_causes, causes])

    def _times(self, stretch: Stretch, matches: Matches) -> Ints:
        if self._node.absent:
            return stretch.due[matches.starts] - 1 + (self._node.within or 0)
        return stretch.due[matches.starts + np.maximum(matches.lengths - 1, 0)] - 1

    def _picked(
        self, pick: Pick, places: Ints, stretch: Stretch, matches: Matches, results: Results
    ) -> pl.Series:
        if pick.column != CLASSIFIER:
            rows = np.append(matches.rows, NO_ROW)[places]
            return stretch.column(pick.column.name, stretch.shifted(rows, pick.shift))
        moved = places + pick.shift
        inside = (places != NO_ROW) & (moved >= results.lower) & (moved < results.final)
        labels = np.append(matches.labels, NO_ROW)
        return self._labelling.names(labels[np.where(inside, moved, NO_ROW)])


def _place(pick: Pick, places: Ints, lower: Ints, upper: Ints) -> Ints:
    chosen = upper - 1 - pick.offset if pick.last else lower + pick.offset
    return np.append(places, NO_ROW)[np.where((chosen >= lower) & (chosen < upper), chosen, NO_ROW)]
