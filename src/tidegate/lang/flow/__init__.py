"""Flows: programs that are drawn. Each node is spelt as SQL or as a rule, and bound as such."""

from tidegate.lang.flow.document import FLOW_SUFFIX, read_flow, upstream_of
from tidegate.lang.flow.writing import write_flow

__all__ = ["FLOW_SUFFIX", "read_flow", "upstream_of", "write_flow"]
