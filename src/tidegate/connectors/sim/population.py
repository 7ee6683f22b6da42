"""Who the simulated devices are."""

from collections.abc import Mapping
from math import isqrt

import numpy as np
import polars as pl

from tidegate.catalog.design_types import DesignType, Enumeration
from tidegate.connectors.sim.blueprint import Blueprint
from tidegate.connectors.sim.settings import SimInput
from tidegate.connectors.sim.typical import words_of
from tidegate.diagnostics import mistake
from tidegate.plan import types

_USUAL_INSTANCES = 10
_COMPONENT = "component"

Pools = dict[str, pl.Series]
"""The values of each attribute, by its name in lower case. All devices draw on them."""


def stated_pools(settings: SimInput, declared: pl.DataFrame | None) -> Pools:
    listed = {} if declared is None else declared.to_dict()
    return {
        name.casefold(): values.unique(maintain_order=True) for name, values in listed.items()
    } | {
        name.casefold(): pl.Series(values, strict=False)
        for name, values in settings.attributes.items()
        if isinstance(values, list)
    }


def population(
    blueprint: Blueprint, settings: SimInput, declared: pl.DataFrame | None, shared: Pools
) -> pl.DataFrame:
    """Return the labels of each instance. `shared` gains the values that had to be made up."""
    if declared is not None and declared.height and not settings.instances:
        return declared
    counts = {name.casefold(): n for name, n in settings.attributes.items() if isinstance(n, int)}
    own, identity = stated_pools(settings, declared), blueprint.identity
    named = own.get(identity.casefold()) if identity else None
    size = settings.instances or (_USUAL_INSTANCES if named is None else len(named))
    columns = {}
    for name, type_ in blueprint.labels.items():
        key = name.casefold()
        if name == identity:
            stem = "-".join(words_of(blueprint.stream)) if key == "id" else name
            pool = _made_up(stem, type_, size)
            if named is not None:
                pool = pl.concat([_like(pool, named, name, type_), pool[len(named) :]])
        elif key == _COMPONENT and blueprint.component:
            pool = pl.Series([blueprint.component])
        else:
            pool = _pool(name, type_, size, counts.get(key), own if key in own else shared)
            shared.setdefault(key, pool)
        columns[name] = pool.gather(np.arange(size) % len(pool))
    return pl.DataFrame(columns or None, height=size)


def _like(pool: pl.Series, named: pl.Series, name: str, type_: DesignType) -> pl.Series:
    try:
        return named.cast(pool.dtype)
    except pl.exceptions.PolarsError:
        message = f"the values listed for `{name}` do not fit its type, {type_}"
        raise mistake("bad-setting", message, hint="list others, or set only `instances`") from None


def _pool(
    name: str, type_: DesignType, size: int, count: int | None, known: Mapping[str, pl.Series]
) -> pl.Series:
    if count is None and name.casefold() in known:
        return known[name.casefold()]
    if isinstance(type_, Enumeration):
        return pl.Series(type_.values[:count])
    return _made_up(name, type_, count or max(isqrt(size), 1))


def _made_up(stem: str, type_: DesignType, count: int) -> pl.Series:
    numbers = pl.int_range(1, count + 1, eager=True)
    if type_ == types.BOOLEAN:
        return numbers % 2 == 0
    if isinstance(type_, types.Primitive | types.DecimalType) and types.is_numeric(type_):
        return numbers
    return f"{stem}-" + numbers.cast(pl.String) if type_ == types.STRING else pl.Series([None])
