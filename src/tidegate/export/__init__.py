"""Programs printed for others: a design's framework, a Spark application, a Flink script."""
