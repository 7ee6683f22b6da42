"""The parking job as one would write it by hand in PySpark, for a file."""

import os
import sys

from pyspark.sql import SparkSession, functions

source, output = sys.argv[1:]
cores = len(os.sched_getaffinity(0))
spark = (
    SparkSession.builder.master(f"local[{cores}]")
    .config("spark.driver.host", "127.0.0.1")
    .config("spark.driver.memory", "2g")
    .config("spark.ui.enabled", "false")
    .config("spark.ui.showConsoleProgress", "false")
    .config("spark.sql.session.timeZone", "UTC")
    .config("spark.sql.shuffle.partitions", cores)
    .getOrCreate()
)
(
    spark.read.schema("ts LONG, lot STRING, presence BOOLEAN")
    .json(source)
    .where("NOT presence")
    .groupBy("lot", functions.window(functions.timestamp_millis("ts"), "10 minutes"))
    .count()
    .selectExpr("lot", "window.start AS window_start", "count AS spaces")
    .write.mode("append")
    .json(output)
)
spark.stop()
