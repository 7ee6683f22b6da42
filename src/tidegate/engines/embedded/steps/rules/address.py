"""Finds the instances that each request is for, among those known when it was made."""

from collections.abc import Iterator, Mapping

import numpy as np
import polars as pl

from tidegate.columnar.arrays import Mask, integers
from tidegate.columnar.frames import end_to_end, filtered, stacked, taken, with_arrays
from tidegate.engines.embedded.batch import EVENT, HIDDEN, Batch, in_order_of
from tidegate.engines.embedded.expressions.stages import Stages
from tidegate.engines.embedded.progress import END_OF_TIME
from tidegate.engines.embedded.steps.base import Context, Step, emit
from tidegate.engines.embedded.steps.rules.roster import ID, Roster
from tidegate.functions.spelling import as_json
from tidegate.plan.nodes import Node
from tidegate.plan.nodes.rules import Address, Directory
from tidegate.plan.polars_types import polars_schema

_PLACE, _FROM, _UNTIL, _OWN = (HIDDEN + name for name in ("place", "from", "until", "own"))
_FOUND = [_PLACE, "instance", "attributes", "unmatched"]
_STRING = r'"(?:[^"\\]|\\.)*"'
_FIRST_ID = rf'^\{{"id":\s*(?:null|{_STRING}),?\s*'
_SELECTOR = pl.col("selector")
_HAS_NULL = _SELECTOR.str.contains(f'^(?:[^"]|{_STRING})*null')
_IN_FORCE = (pl.col(_FROM) <= pl.col(EVENT)) & (pl.col(EVENT) < pl.col(_UNTIL))
_NOTHING = pl.lit(None, pl.String)
_MATCHED = pl.Series("unmatched", [None], pl.String)


class AddressStep(Step):
    def __init__(self, node: Address, context: Context) -> None:
        super().__init__(node, context)
        self._node = node
        self._devices = {each.device: _Instances(each, self) for each in node.directories}
        self._selectors = Stages("selector")
        parts = _SELECTOR.str.json_path_match("$.id"), _SELECTOR.str.replace(_FIRST_ID, "{")
        self._parts = [self._selectors.column(part).meta.output_name() for part in parts]

    def replace_table(self, source: Node) -> bool:
        own = [each for each in self._devices.values() if each.directory.declared == source]
        for each in own:
            each.roster.forget_declared()
        return bool(own)

    def process(self, *batches: Batch) -> Batch:
        given = dict(zip(self.sources, batches, strict=True))
        requests, progress = batches[0].rows, batches[0].progress
        if requests is None:
            for instances in self._devices.values():
                instances.learn(given)
            return Batch(None, progress)
        parts = self._selectors.run(requests["selector"].to_frame())
        ids, attributes = (parts.get_column(name) for name in self._parts)
        unmatched = _MATCHED.new_from_index(0, requests.height)
        plain = requests.hstack([ids.alias("instance"), attributes.alias("attributes"), unmatched])
        found, sought = [], np.zeros(requests.height, bool)
        for name, instances in self._devices.items():
            own = (requests["device"] == name).to_numpy()
            if instances.can_tell(plain["instance"], own):
                numbered = with_arrays(plain, {_PLACE: np.arange(plain.height)})
                found += instances.address(filtered(numbered, own), given)
                sought |= own
            else:
                instances.learn(given)
        if not found:
            return emit(self._node, plain, progress)
        if not sought.all():
            found.append(filtered(numbered, ~sought)[_FOUND])
        rows = in_order_of(end_to_end(found), _PLACE)
        return emit(self._node, taken(requests, integers(rows[_PLACE])).hstack(rows), progress)


class _Instances:
    """A version is an instance as it stood from one event until another."""

    def __init__(self, directory: Directory, step: Step) -> None:
        self.directory = directory
        _, *attributes = polars_schema(directory.heard.schema).items()
        self._attributes = dict(attributes)
        self.roster = step.keeps(directory.device, Roster(self._attributes))
        zone, whole = step.context.zone, pl.Struct(self._attributes)
        described = (
            as_json(pl.struct(*self._attributes), whole, zone) if attributes else pl.lit("{}")
        )
        self._as_versions = [
            pl.col(ID).alias("instance"),
            described.alias(_OWN),
            pl.col(EVENT).alias(_FROM),
            pl.col(EVENT).shift(-1, fill_value=END_OF_TIME).over(ID).alias(_UNTIL),
        ]

    def learn(self, given: Mapping[Node, Batch]) -> pl.DataFrame | None:
        directory = self.directory
        declared = given[directory.declared].rows if directory.declared else None
        listed = self.roster.learn(declared, declared=True)
        return stacked([listed, self.roster.learn(given[directory.heard].rows)])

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
            left[integers(requests[_PLACE]).searchsorted(integers(matches[_PLACE]))] = False
        found = [] if matches is None else [matches]
        if left.any():
            others = filtered(requests, left)
            found.append(others.with_columns(unmatched=self._why_not(first_known))[_FOUND])
        return found

    def _why_not(self, first_known: int) -> pl.Expr:
        """A request needs no match if it names its instance, or if none is known."""
        device = self.directory.device
        return (
            pl.when(pl.col("instance").is_not_null() | (pl.col(EVENT) < first_known))
            .then(_NOTHING)
            .when(_HAS_NULL)
            .then(pl.lit(f"it does not say which instance of {device} it is for"))
            .otherwise(f"no known instance of {device} matches " + _SELECTOR)
        )

    def _matches(self, requests: pl.DataFrame, versions: pl.LazyFrame) -> Iterator[pl.LazyFrame]:
        """Join the requests that select by the same attributes, together."""
        ids = requests["instance"]
        if ids.count():
            yield _found(requests[[_PLACE, EVENT, "instance"]].lazy().join(versions, on="instance"))
        if not ids.has_nulls():
            return
        broad = requests.filter(pl.col("instance").is_null() & ~_HAS_NULL)
        broad = broad.select(_PLACE, EVENT, *(self._member(_SELECTOR, n) for n in self._attributes))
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
    found = joined.filter(_IN_FORCE).sort(_PLACE, "instance")
    return found.select(_PLACE, "instance", attributes=pl.col(_OWN), unmatched=_NOTHING)
