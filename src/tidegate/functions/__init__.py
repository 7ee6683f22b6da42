"""Each function's types, failures, forms for the engines and line of documentation."""

from tidegate.functions.definition import ScalarFunction
from tidegate.functions.registry import FunctionRegistry

__all__ = ["FunctionRegistry", "ScalarFunction"]
