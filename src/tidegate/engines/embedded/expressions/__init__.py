"""Expressions, compiled to Polars."""

from tidegate.engines.embedded.expressions.evaluator import Evaluator

__all__ = ["Evaluator"]
