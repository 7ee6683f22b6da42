"""Matches requests to the instances of one device, as they stood when each was made."""

from collections.abc import Iterator, Mapping

import numpy as np
import polars as pl

from tidegate.catalog.devices import ID
from tidegate.columnar.arrays import Mask, integers
from tidegate.columnar.frames import end_to_end, filtered, stacked, with_arrays
from tidegate.engines.embedded.batch import EVENT, HIDDEN, Batch
from tidegate.engines.embedded.progress import END_OF_TIME
from tidegate.engines.embedded.state.roster import Roster
from tidegate.engines.embedded.steps.base import Step
from tidegate.functions.json_paths import JSON_STRING
from tidegate.functions.spelling import as_json
from tidegate.plan.nodes import Node
from tidegate.plan.nodes.rules import Directory

PLACE, _FROM, _UNTIL, _OWN = (HIDDEN + name for name in ("place", "from", "until", "own"))
FOUND = [PLACE, "instance", "attributes", "unmatched"]
SELECTOR = pl.col("selector")
_HAS_NULL = SELECTOR.str.contains(f'^(?:[^"]|{JSON_STRING})*null')
_IN_FORCE = (pl.col(_FROM) <= pl.col(EVENT)) & (pl.col(EVENT) < pl.col(_UNTIL))
_NOTHING = pl.lit(None, pl.String)


class Addresser:
    """A version is an instance as it stood from one event until another."""

    def __init__(self, directory: Directory, step: Step) -> None:
        self.directory = directory
        self.changes = 0
        self.roster = step.keeps(directory.device, Roster(directory.heard.schema))
        self._attributes = attributes = self.roster.attributes
        zone, whole = step.context.zone, pl.Struct(attributes)
        described = as_json(pl.struct(*attributes), whole, zone) if attributes else pl.lit("{}")
        self._as_versions = [
            pl.col(ID).alias("instance"),
            described.alias(_OWN),
            pl.col(EVENT).alias(_FROM),
            pl.col(EVENT).shift(-1, fill_value=END_OF_TIME).over(ID).alias(_UNTIL),
        ]

    def is_settled(self, given: Mapping[Node, Batch]) -> bool:
        """Whether it is plain that this round changes no instance."""
        declared, heard = self._news(given)
        return declared is None and self.roster.knows(heard)

    def learn(self, given: Mapping[Node, Batch]) -> pl.DataFrame | None:
        declared, heard = self._news(given)
        changes = stacked([self.roster.learn(declared, declared=True), self.roster.learn(heard)])
        self.changes += changes is not None
        return changes

    def _news(self, given: Mapping[Node, Batch]) -> tuple[pl.DataFrame | None, pl.DataFrame | None]:
        declared = self.directory.declared
        return given[declared].rows if declared else None, given[self.directory.heard].rows

    def can_tell(self, ids: pl.Series, own: Mask) -> bool:
        """Whether what is known of instances adds anything to these requests."""
        if not own.any():
            return False
        return bool(self._attributes) or (ids.has_nulls() and ids.filter(own).has_nulls())

    def address(self, requests: pl.DataFrame, given: Mapping[Node, Batch]) -> list[pl.DataFrame]:
        ids = requests["instance"]
        first_known = 0 if len(self.roster) else END_OF_TIME
        known = self.roster.known(None if ids.has_nulls() else ids)
        known = with_arrays(known, {EVENT: np.zeros(known.height, np.int64)})
        if (changes := self.learn(given)) is not None:
            first_known = min(first_known, changes[EVENT][0])
            known = end_to_end([known, changes])
        versions = known.lazy().select_seq(self._as_versions)
        matches = stacked(
            each.collect(engine="in-memory") for each in self._matches(requests, versions)
        )
        left = np.ones(requests.height, bool)
        if matches is not None:
            left[integers(requests[PLACE]).searchsorted(integers(matches[PLACE]))] = False
        found = [] if matches is None else [matches]
        if left.any():
            others = filtered(requests, left)
            found.append(others.with_columns(unmatched=self._why_not(first_known))[FOUND])
        return found

    def _why_not(self, first_known: int) -> pl.Expr:
        """A request needs no match if it names its instance, or if none is known."""
        device = self.directory.device
        return (
            pl.when(pl.col("instance").is_not_null() | (pl.col(EVENT) < first_known))
            .then(_NOTHING)
            .when(_HAS_NULL)
            .then(pl.lit(f"it does not say which instance of {device} it is for"))
            .otherwise(f"no known instance of {device} matches " + SELECTOR)
        )

    def _matches(self, requests: pl.DataFrame, versions: pl.LazyFrame) -> Iterator[pl.LazyFrame]:
        """Join the requests that select by the same attributes, together."""
        ids = requests["instance"]
        if ids.count():
            yield _found(requests[[PLACE, EVENT, "instance"]].lazy().join(versions, on="instance"))
        if not ids.has_nulls():
            return
        broad = requests.filter(pl.col("instance").is_null() & ~_HAS_NULL)
        broad = broad.select(PLACE, EVENT, *(self._member(SELECTOR, n) for n in self._attributes))
        form = [pl.col(HIDDEN + name).is_null().alias(name) for name in self._attributes]
        for _, alike in broad.group_by(form) if form else [((), broad)]:
            names = [name for name in self._attributes if not alike[HIDDEN + name].has_nulls()]
            sides = versions.with_columns(self._member(pl.col(_OWN), name) for name in names)
            keys = [HIDDEN + name for name in names]
            rows = alike.lazy()
            yield _found(rows.join(sides, on=keys) if keys else rows.join(sides, how="cross"))

    def _member(self, text: pl.Expr, name: str) -> pl.Expr:
        """An attribute is compared as it reads in JSON, since that is how selectors come."""
        value = text.str.json_path_match(f"$['{name}']")
        is_float = self._attributes[name].is_float()
        return (value.cast(pl.Float64, strict=False) if is_float else value).alias(HIDDEN + name)


def _found(joined: pl.LazyFrame) -> pl.LazyFrame:
    found = joined.filter(_IN_FORCE).sort(PLACE, "instance")
    return found.select(PLACE, "instance", attributes=pl.col(_OWN), unmatched=_NOTHING)
