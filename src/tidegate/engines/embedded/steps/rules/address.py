"""Finds the instances that each request is for, among those known when it was made."""

from collections.abc import Iterator

import polars as pl

from tidegate.columnar.frames import blanks, stacked
from tidegate.engines.embedded.batch import EVENT, HIDDEN, Batch, in_order_of
from tidegate.engines.embedded.progress import END_OF_TIME
from tidegate.engines.embedded.steps.base import Context, Step, emit
from tidegate.engines.embedded.steps.rules.roster import ID, Roster
from tidegate.functions.spelling import as_json, rows_as_json
from tidegate.plan.nodes import Node
from tidegate.plan.nodes.rules import Address, Directory
from tidegate.plan.polars_types import polars_schema
from tidegate.plan.types import DOUBLE

_PLACE, _FROM, _UNTIL, _OWN, _FORM = (
    HIDDEN + name for name in ("place", "from", "until", "own", "form")
)
_FOUND = (_PLACE, "instance", "attributes", "unmatched")
_HAS_NULL = r'^(?:[^"]|"(?:[^"\\]|\\.)*")*null'
_IN_FORCE = (pl.col(_FROM) <= pl.col(EVENT)) & (pl.col(EVENT) < pl.col(_UNTIL))
_NOTHING = pl.lit(None, pl.String)


class AddressStep(Step):
    def __init__(self, node: Address, context: Context) -> None:
        super().__init__(node, context)
        self._node = node
        self._devices = {each.device: _Instances(each, self) for each in node.directories}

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
        selectors = requests["selector"]
        ids = selectors.str.json_path_match("$.id").alias("instance")
        unmatched = blanks({"unmatched": pl.String()}, requests.height).to_series()
        plain = requests.hstack([ids, _without_id(selectors).alias("attributes"), unmatched])
        if not self._devices:
            return emit(self._node, plain, progress)
        plain = plain.with_row_index(_PLACE)
        names = plain["device"]
        found = [plain.filter(~names.is_in(list(self._devices)))[list(_FOUND)]]
        for name, instances in self._devices.items():
            found += instances.address(plain.filter(names == name), given)
        rows = stacked(found)
        assert rows is not None
        rows = in_order_of(rows.with_columns(pl.col(_PLACE).cast(pl.Int64)), _PLACE)
        return emit(self._node, requests[rows[_PLACE]].hstack(rows), progress)


class _Instances:
    def __init__(self, directory: Directory, step: Step) -> None:
        self.directory = directory
        _, *attributes = polars_schema(directory.heard.schema).items()
        self._attributes = dict(attributes)
        self._zone = step.context.zone
        self.roster = step.keeps(directory.device, Roster(self._attributes))

    def learn(self, given: dict[Node, Batch]) -> pl.DataFrame | None:
        directory = self.directory
        declared = given[directory.declared].rows if directory.declared else None
        listed = self.roster.learn(declared, declared=True)
        return stacked([listed, self.roster.learn(given[directory.heard].rows)])

    def address(self, requests: pl.DataFrame, given: dict[Node, Batch]) -> list[pl.DataFrame]:
        if not requests.height:
            self.learn(given)
            return []
        ids = requests["instance"]
        first_known = 0 if len(self.roster) else END_OF_TIME
        before = self.roster.known(None if ids.has_nulls() else ids)
        versions = before.with_columns(pl.lit(0, pl.Int64).alias(EVENT))
        if (changes := self.learn(given)) is not None:
            first_known = min(first_known, changes[EVENT][0])
            versions = pl.concat([versions, changes])
        versions = versions.select(
            *(self._comparable(name) for name in self._attributes),
            pl.col(ID).alias("instance"),
            pl.col(EVENT).alias(_FROM),
            pl.col(EVENT).shift(-1, fill_value=END_OF_TIME).over(ID).alias(_UNTIL),
            rows_as_json(versions.select(pl.exclude(ID, EVENT)), self._zone).alias(_OWN)
            if self._attributes
            else pl.lit("{}").alias(_OWN),
        )
        requests = requests[[*_FOUND, "selector", EVENT]]
        matches = stacked(self._matches(requests, versions))
        if matches is not None:
            requests = requests.filter(~pl.col(_PLACE).is_in(matches[_PLACE].implode()))
        device = self.directory.device
        reason = (
            pl.when(pl.col("instance").is_not_null() | (pl.col(EVENT) < first_known))
            .then(_NOTHING)
            .when(pl.col("selector").str.contains(_HAS_NULL))
            .then(pl.lit(f"it does not say which instance of {device} it is for"))
            .otherwise(f"no known instance of {device} matches " + pl.col("selector"))
        )
        others = requests.with_columns(unmatched=reason)[list(_FOUND)]
        return [others] if matches is None else [matches, others]

    def _matches(self, requests: pl.DataFrame, versions: pl.DataFrame) -> Iterator[pl.DataFrame]:
        """Join the requests that select by the same attributes, together."""
        by_id = requests["instance"].is_not_null()
        if by_id.any():
            yield _found(requests.filter(by_id).join(versions, on="instance"))
        broad = requests.filter(~by_id & ~pl.col("selector").str.contains(_HAS_NULL))
        if not broad.height:
            return
        names = [HIDDEN + name for name in self._attributes]
        broad = broad.drop("instance").with_columns(map(self._sought, self._attributes))
        form = pl.concat_list(pl.lit(True), *(pl.col(name).is_not_null() for name in names))
        for (_,), alike in broad.with_columns(form.alias(_FORM)).group_by(_FORM):
            keys = [name for name in names if not alike[name].has_nulls()]
            yield _found(
                alike.join(versions, on=keys) if keys else alike.join(versions, how="cross")
            )

    def _sought(self, name: str) -> pl.Expr:
        return self._member(pl.col("selector"), name, f"$['{name}']")

    def _comparable(self, name: str) -> pl.Expr:
        """An attribute is compared as it reads in JSON, since that is how selectors come."""
        return self._member(as_json(pl.col(name), self._attributes[name], self._zone), name, "$")

    def _member(self, text: pl.Expr, name: str, path: str) -> pl.Expr:
        value = text.str.json_path_match(path)
        is_number = self.directory.heard.schema.types[name] == DOUBLE
        return (value.cast(pl.Float64, strict=False) if is_number else value).alias(HIDDEN + name)


def _found(joined: pl.DataFrame) -> pl.DataFrame:
    found = joined.filter(_IN_FORCE).sort(_PLACE, "instance")
    return found.select(_PLACE, "instance", attributes=pl.col(_OWN), unmatched=_NOTHING)


def _without_id(selectors: pl.Series) -> pl.Series:
    """A selector's `id` is its first member."""
    return selectors.str.replace(r'^\{"id":\s*(?:null|"(?:[^"\\]|\\.)*"),?\s*', "{")
