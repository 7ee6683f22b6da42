"""Training in this process, with scikit-learn."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tidegate.connectors.live import extra
from tidegate.engines.training.fitting import MOST_ITERATIONS, Numbers

with extra("models", "training"):
    from sklearn.cluster import KMeans  # type: ignore[import-untyped]
    from sklearn.linear_model import LinearRegression  # type: ignore[import-untyped]
    from sklearn.metrics import pairwise_distances_argmin  # type: ignore[import-untyped]

_Bits = NDArray[np.uint64]
_PRIMES = np.array(
    [
        0x9E3779B185EBCA87,
        0xC2B2AE3D27D4EB4F,
        0x165667B19E3779F9,
        0x85EBCA77C2B2AE63,
        0x27D4EB2F165667C5,
    ],
    np.uint64,
)
_SPARKS_SEED = 42


class ScikitRows:
    def __init__(self, values: Numbers) -> None:
        self._points = values[np.isfinite(values).all(axis=1)] + 0.0
        self.count = len(self._points)
        self.skipped = len(values) - self.count

    def summary(self) -> Numbers:
        columns = np.asfortranarray(self._points)  # NumPy adds pairwise only along memory.
        with np.errstate(over="ignore", invalid="ignore"):
            return np.array([of(columns, axis=0) for of in (np.mean, np.std, np.min, np.max)])

    def sample(self, size: int) -> tuple[Numbers, Numbers]:
        hashes = pl.DataFrame({"hash": _hashes(self._points)}).with_row_index()
        least = hashes.group_by("hash").agg(pl.first("index"), pl.len()).sort("hash").head(size)
        return self._points[least["index"].to_numpy()], least["len"].to_numpy().astype(float)

    def settle(self, offsets: Numbers, scales: Numbers, start: Numbers) -> Numbers:
        means = KMeans(len(start), init=start, n_init=1, max_iter=MOST_ITERATIONS, tol=0)
        centres: Numbers = means.fit((self._points - offsets) / scales).cluster_centers_
        return centres

    def assign(self, offsets: Numbers, scales: Numbers, centres: Numbers) -> tuple[Numbers, float]:
        middle = centres.mean(axis=0)
        points, centres = (self._points - offsets) / scales - middle, centres - middle
        labels = pairwise_distances_argmin(points, centres)
        sizes = np.bincount(labels, minlength=len(centres)).astype(float)
        return sizes, float(np.square(points - centres[labels]).sum())

    def regress(self, offsets: Numbers, scales: Numbers, used: list[int]) -> tuple[Numbers, float]:
        scaled = (self._points - offsets) / scales
        features, target = scaled[:, used], scaled[:, -1]
        line = LinearRegression().fit(features, target)
        return line.coef_, float(np.sqrt(np.square(target - line.predict(features)).mean()))


def _hashes(points: Numbers) -> NDArray[np.int64]:
    """Return what Spark's `xxhash64` gives for each row, so that both engines take one sample."""
    first, second, third, fourth, fifth = _PRIMES
    state = np.full(len(points), _SPARKS_SEED, np.uint64)
    for bits in points.T.view(np.uint64):
        state = (state + fifth + 8) ^ (_turned(bits * second, 31) * first)
        state = _turned(state, 27) * first + fourth
        state = (state ^ (state >> 33)) * second
        state = (state ^ (state >> 29)) * third
        state ^= state >> 32
    return state.view(np.int64)


def _turned(bits: _Bits, places: int) -> _Bits:
    return (bits << np.uint64(places)) | (bits >> np.uint64(64 - places))
