"""What a generated module and the user's classes import. Importing it does not import Polars."""

from typing_extensions import override

from tidegate.framework.bases import Component, over_columns
from tidegate.framework.proxies import ANY, Proxy, Selection

__all__ = ["ANY", "Component", "Proxy", "Selection", "over_columns", "override"]
