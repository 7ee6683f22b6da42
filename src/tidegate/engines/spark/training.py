"""Training where Spark holds the rows. Only sums, centres and a small sample reach the driver.

Exported applications carry a copy of this.
"""

from collections.abc import Sequence
from functools import reduce
from operator import add, and_
from typing import Any

import numpy as np
from pyspark.ml.feature import VectorAssembler
from pyspark.ml.regression import LinearRegression
from pyspark.mllib.clustering import KMeans, KMeansModel
from pyspark.sql import DataFrame
from pyspark.sql import functions as fn

from tidegate.engines.training.fitting import MOST_ITERATIONS, Numbers, fit


def trained(frame: DataFrame, schema: str, columns: Sequence[str], **recipe: Any) -> DataFrame:
    """Return the one row of a model, whose columns are `schema`."""
    names = [f"x{place}" for place in range(len(columns))]
    quoted = ("`" + name.replace("`", "``") + "`" for name in columns)
    values = frame.select(*(fn.col(name) + 0.0 for name in quoted)).toDF(*names).persist()
    try:
        model = fit(SparkRows(values), columns=columns, **recipe)
    finally:
        values.unpersist()
    return frame.sparkSession.createDataFrame([model], schema)


class SparkRows:
    def __init__(self, values: DataFrame) -> None:
        self.names = values.columns
        is_finite = reduce(and_, (fn.abs(name) < float("inf") for name in self.names))
        self.points = values.where(is_finite)
        ((total, self.count),) = values.agg(fn.count("*"), fn.count_if(is_finite)).collect()
        self.skipped = total - self.count

    def summary(self) -> Numbers:
        measures = (fn.avg, fn.stddev_pop, fn.min, fn.max)
        rows = self.points.agg(*(of(name) for of in measures for name in self.names)).collect()
        return np.array(rows, float).reshape(len(measures), -1)

    def sample(self, size: int) -> tuple[Numbers, Numbers]:
        counted = self.points.groupBy(*self.names).count()
        least = np.array(counted.orderBy(fn.xxhash64(*self.names)).limit(size).collect(), float)
        return least[:, :-1], least[:, -1]

    def settle(self, offsets: Numbers, scales: Numbers, start: Numbers) -> Numbers:
        """Of Spark's two k-means, only this one can be told where to start."""
        means = KMeans.train(
            self.scaled(offsets, scales).rdd.map(tuple),
            len(start),
            MOST_ITERATIONS,
            epsilon=1e-12 * float(np.abs(start).max()),
            initialModel=KMeansModel(list(start)),
        )
        return np.array(means.clusterCenters)

    def assign(self, offsets: Numbers, scales: Numbers, centres: Numbers) -> tuple[Numbers, float]:
        def distance(centre: list[float]) -> Any:
            return reduce(
                add, ((fn.col(x) - c) ** 2 for x, c in zip(self.names, centre, strict=True))
            )

        distances = fn.array(*map(distance, centres.tolist())).alias("all")
        nearest = fn.array_min("all")
        found = self.scaled(offsets, scales).select(distances)
        counted = found.groupBy(fn.array_position("all", nearest)).agg(
            fn.count("*"), fn.sum(nearest)
        )
        places, sizes, squares = np.array(counted.collect(), float).T
        return np.bincount(places.astype(int) - 1, sizes, len(centres)).astype(float), float(
            squares.sum()
        )

    def regress(self, offsets: Numbers, scales: Numbers, used: list[int]) -> tuple[Numbers, float]:
        assembler = VectorAssembler(inputCols=[self.names[x] for x in used], outputCol="features")
        regression = LinearRegression(labelCol=self.names[-1], solver="normal", tol=1e-12)
        line = regression.fit(assembler.transform(self.scaled(offsets, scales)))
        return line.coefficients.toArray(), line.summary.rootMeanSquaredError

    def scaled(self, offsets: Numbers, scales: Numbers) -> DataFrame:
        parts = zip(self.names, offsets.tolist(), scales.tolist(), strict=True)
        return self.points.select(*(((fn.col(x) - by) / to).alias(x) for x, by, to in parts))
