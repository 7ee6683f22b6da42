"""A plan as text or as a picture, for people."""

from tidegate.optimizer.explain.diagrams import explain_dot, explain_mermaid
from tidegate.optimizer.explain.svg import explain_svg
from tidegate.optimizer.explain.text import explain_text

__all__ = ["explain_dot", "explain_mermaid", "explain_svg", "explain_text"]
