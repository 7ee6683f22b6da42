"""A project as a PySpark application."""

from tidegate.export.spark.application import spark_files

__all__ = ["spark_files"]
