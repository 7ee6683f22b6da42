"""A plan or a design as text or as a picture, for people."""

from tidegate.optimizer.explain.cards import plan_cards
from tidegate.optimizer.explain.design import design_cards, design_text
from tidegate.optimizer.explain.diagrams import draw_dot, draw_mermaid
from tidegate.optimizer.explain.svg import draw_svg
from tidegate.optimizer.explain.text import explain_text

__all__ = [
    "design_cards",
    "design_text",
    "draw_dot",
    "draw_mermaid",
    "draw_svg",
    "explain_text",
    "plan_cards",
]
