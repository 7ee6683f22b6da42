"""Fitting a model to all the rows of its input."""

from __future__ import annotations

from typing import Any, Literal

from tidegate.frozen import cached_property, frozen
from tidegate.plan.nodes.base import OwnTime
from tidegate.plan.types import BIGINT, DOUBLE, STRING, ArrayType, DataType, Schema

Method = Literal["kmeans", "linear_regression"]
Scale = Literal["standard", "minmax", "none"]

MAX_FEATURES = 50
MAX_CLUSTERS = 100

_NUMBERS = ArrayType(DOUBLE)
_OF_ALL: dict[str, DataType] = {"format": BIGINT, "type": STRING, "features": ArrayType(STRING)}
_OWN: dict[str, dict[str, DataType]] = {
    "kmeans": {
        "offsets": _NUMBERS,
        "scales": _NUMBERS,
        "centres": ArrayType(_NUMBERS),
        "sizes": ArrayType(BIGINT),
    },
    "linear_regression": {"target": STRING, "weights": _NUMBERS, "intercept": DOUBLE},
}
_OF_THE_FIT = {"rms": DOUBLE, "rows": BIGINT, "skipped": BIGINT}


@frozen(eq=False)
class Train(OwnTime):
    """Its input is all DOUBLE: the features, and then any target. Its one row is the model."""

    method: Method
    clusters: int = 0
    scale: Scale = "standard"

    @cached_property
    def schema(self) -> Schema:
        return Schema.of({**_OF_ALL, **_OWN[self.method], **_OF_THE_FIT}.items())

    @property
    def needs_all_input(self) -> bool:
        return True

    @property
    def recipe(self) -> dict[str, Any]:
        """What an engine's `fit` is told."""
        own = {"clusters": self.clusters, "scale": self.scale} if self.method == "kmeans" else {}
        return {"method": self.method, "columns": list(self.input.schema.names), **own}
