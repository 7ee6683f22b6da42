"""The named things of a program: its inputs, streams, sinks and functions."""

from tidegate.catalog.catalog import Catalog, Sink
from tidegate.catalog.inputs import Environment, Input, InputDeclaration, InputShape

__all__ = ["Catalog", "Environment", "Input", "InputDeclaration", "InputShape", "Sink"]
