"""From rows to a model's parameters, whichever engine holds the rows.

Exported applications carry a copy of this, so it imports nothing of Tidegate.
"""

from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

Numbers = NDArray[np.float64]

MODEL_FORMAT = 1
MOST_ITERATIONS = 100
SAMPLE_POINTS = 4096
STARTS_TRIED = 10
DIGITS_KEPT = 12
"""Engines add in different orders, which shows only in the digits after these."""


class UntrainableError(Exception):
    """The rows do not allow the model that is asked for."""


class TrainingRows(Protocol):
    """The rows whose values are all finite. A point is scaled as `(point - offsets) / scales`."""

    count: int
    skipped: int

    def summary(self) -> Numbers:
        """Return four rows: each column's mean, standard deviation, least and greatest."""

    def sample(self, size: int) -> tuple[Numbers, Numbers]:
        """Return the distinct points of least XXH64 hash, in that order, and how often each is."""

    def settle(self, offsets: Numbers, scales: Numbers, start: Numbers) -> Numbers:
        """Return the scaled centres at which Lloyd's iterations from `start` end."""

    def assign(self, offsets: Numbers, scales: Numbers, centres: Numbers) -> tuple[Numbers, float]:
        """Return the size of each cluster, and the sum of the squared distances."""

    def regress(self, offsets: Numbers, scales: Numbers, used: list[int]) -> tuple[Numbers, float]:
        """Fit the last scaled column to those `used`. Return the weights and the error's RMS."""


def fit(
    rows: TrainingRows,
    method: str,
    columns: Sequence[str],
    clusters: int = 0,
    scale: str = "standard",
) -> dict[str, Any]:
    if not rows.count:
        lacking = f": each of the {rows.skipped:,} lacks a value" if rows.skipped else ""
        raise UntrainableError(f"there is no row to train on{lacking}")
    summary = rows.summary()
    if not np.isfinite(summary).all():
        raise UntrainableError("a feature's values are too large to be squared")
    offsets, scales = scaling(summary, scale)
    own = (
        fit_clusters(rows, columns, offsets, scales, clusters)
        if method == "kmeans"
        else fit_line(rows, columns, offsets, scales, varies=summary[2] < summary[3])
    )
    counts = {"rows": rows.count, "skipped": rows.skipped}
    return {"format": MODEL_FORMAT, "type": method, **own, **counts}


def scaling(summary: Numbers, scale: str) -> tuple[Numbers, Numbers]:
    """A feature that never varies is left as wide as it is."""
    mean, deviation, least, greatest = summary
    if scale == "none":
        return np.zeros_like(mean), np.ones_like(mean)
    offsets, scales = (least, greatest - least) if scale == "minmax" else (mean, deviation)
    varies = (least < greatest) & (scales > 0)
    return rounded(offsets), rounded(np.where(varies, scales, 1.0))


def fit_clusters(
    rows: TrainingRows, columns: Sequence[str], offsets: Numbers, scales: Numbers, clusters: int
) -> dict[str, Any]:
    """Clusters are numbered in the order of their centres, so that no chance shows in a label."""
    points, weights = rows.sample(SAMPLE_POINTS)
    scaled = (points - offsets) / scales
    if (distinct := len(np.unique(scaled, axis=0))) < clusters:
        raise UntrainableError(f"{clusters} clusters need as many different rows, not {distinct}")
    settled = rows.settle(offsets, scales, best_start(scaled, weights, clusters))
    centres = rounded(settled * scales + offsets)
    # Centres that are level but for noise must go by their next feature on every engine.
    level = np.round((settled - settled.min(axis=0)) / (np.ptp(settled, axis=0) + 1e-6), 6)
    centres = centres[np.lexsort(level.T[::-1])]
    sizes, squares = rows.assign(offsets, scales, (centres - offsets) / scales)
    return {
        "features": list(columns),
        "offsets": offsets.tolist(),
        "scales": scales.tolist(),
        "centres": centres.tolist(),
        "sizes": [int(size) for size in sizes],
        "rms": float(f"{np.sqrt(squares / rows.count):.6g}"),
    }


def fit_line(
    rows: TrainingRows, columns: Sequence[str], offsets: Numbers, scales: Numbers, varies: Any
) -> dict[str, Any]:
    """A feature that never varies weighs nothing, and would only leave the equations singular."""
    scaled, error = np.zeros(len(columns) - 1), float(varies[-1])
    if varies[-1] and (used := np.flatnonzero(varies[:-1]).tolist()):
        scaled[used], error = rows.regress(offsets, scales, used)
    weights = scaled * scales[-1] / scales[:-1]
    return {
        "features": list(columns[:-1]),
        "target": columns[-1],
        "weights": rounded(weights).tolist(),
        "intercept": float(rounded(offsets[-1] - weights @ offsets[:-1])),
        "rms": float(f"{error * scales[-1]:.6g}"),
    }


def best_start(points: Numbers, weights: Numbers, clusters: int) -> Numbers:
    """Cluster a sample several times, from seeded k-means++ starts, and keep the tightest."""
    chance, middle = np.random.RandomState(0), points.mean(axis=0)
    points = points - middle
    starts = (spread_out(points, weights, clusters, chance) for _ in range(STARTS_TRIED))
    tried = [tightened(points, weights, start) for start in starts]
    best: Numbers = min(tried, key=lambda each: float(f"{each[0]:.9g}"))[1] + middle
    return best


def spread_out(
    points: Numbers, weights: Numbers, clusters: int, chance: np.random.RandomState
) -> Numbers:
    chosen = [chance.choice(len(points), p=weights / weights.sum())]
    nearest = squared_distances(points, points[chosen])[:, 0]
    for _ in range(1, clusters):
        odds = weights * nearest + np.finfo(float).tiny
        candidates = chance.choice(len(points), 2 + int(np.log(clusters)), p=odds / odds.sum())
        after = np.minimum(nearest[:, None], squared_distances(points, points[candidates]))
        best = (weights @ after).argmin()
        chosen.append(candidates[best])
        nearest = after[:, best]
    return points[chosen]


def tightened(points: Numbers, weights: Numbers, centres: Numbers) -> tuple[float, Numbers]:
    for _ in range(MOST_ITERATIONS):
        distances = squared_distances(points, centres)
        labels, before = distances.argmin(axis=1), centres
        masses = np.bincount(labels, weights, len(centres))[:, None]
        sums = np.stack([np.bincount(labels, weights * x, len(centres)) for x in points.T], axis=1)
        centres = np.where(masses > 0, sums / np.maximum(masses, 1), centres)
        if np.array_equal(centres, before):
            break
    return float(weights @ distances.min(axis=1)), centres


def squared_distances(points: Numbers, centres: Numbers) -> Numbers:
    lengths = np.square(points).sum(axis=1)[:, None] + np.square(centres).sum(axis=1)
    distances: Numbers = np.maximum(lengths - 2 * points @ centres.T, 0)
    return distances


def rounded(values: Numbers) -> Numbers:
    digits = [float(f"{value:.{DIGITS_KEPT}g}") + 0.0 for value in np.ravel(values)]
    return np.array(digits, np.float64).reshape(np.shape(values))
