"""The parking job in Spark Structured Streaming."""

import os
import sys
from pathlib import Path

from pyspark.sql import SparkSession, functions

source, output = map(Path, sys.argv[1:])
cores = len(os.sched_getaffinity(0))
spark = (
    SparkSession.builder.master(f"local[{cores}]")
    .config("spark.driver.host", "127.0.0.1")
    .config("spark.driver.bindAddress", "127.0.0.1")
    .config("spark.driver.memory", "4g")
    .config("spark.ui.enabled", "false")
    .config("spark.sql.session.timeZone", "UTC")
    .config("spark.sql.shuffle.partitions", cores)
    .config("spark.sql.streaming.noDataMicroBatches.enabled", "false")
    .getOrCreate()
)
free = (
    spark.readStream.schema("ts LONG, lot STRING, presence BOOLEAN")
    .option("pathGlobFilter", source.name)
    .json(str(source.parent))
    .withColumn("ts", functions.timestamp_millis("ts"))
    .withWatermark("ts", "1 second")
    .where("NOT presence")
    .groupBy("lot", functions.window("ts", "10 minutes"))
    .count()
    .selectExpr("lot", "window.start AS window_start", "count AS spaces")
)
# Append mode would never emit the last window. One file is one batch, so each row comes once.
(
    free.writeStream.outputMode("update")
    .foreachBatch(lambda batch, _: batch.write.mode("append").json(str(output)))
    .option("checkpointLocation", str(output.with_name("checkpoint")))
    .trigger(availableNow=True)
    .start()
    .awaitTermination()
)
