"""Runs on Spark. Only this package and `engines.spark` import PySpark."""
