"""Each plan node as Spark SQL over views, wherever Spark means the same. It imports no PySpark."""

from tidegate.dialects.spark.steps import query, refusal
from tidegate.dialects.spark.ties import keeps_exact_order
from tidegate.dialects.spark.views import FAILED, HIDDEN, POSITION, Manner, Query, View

__all__ = [
    "FAILED",
    "HIDDEN",
    "POSITION",
    "Manner",
    "Query",
    "View",
    "keeps_exact_order",
    "query",
    "refusal",
]
