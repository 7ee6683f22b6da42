"""What functions share to write themselves in Spark's SQL and in Flink's."""
