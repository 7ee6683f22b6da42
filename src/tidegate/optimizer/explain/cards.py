"""What a picture shows, whichever way it is drawn."""

from collections.abc import Sequence
from typing import Literal

from tidegate.frozen import frozen
from tidegate.optimizer.explain.sql import identifier
from tidegate.optimizer.explain.steps import describe_steps
from tidegate.plan.nodes import Plan

Look = Literal["input", "step", "unbounded", "control", "output"]
COLOURS: dict[Look, tuple[str, str]] = {
    "input": ("#e3f0fb", "#3b78b0"),
    "step": ("#f6f7f9", "#7a8491"),
    "unbounded": ("#fdf1dc", "#c07a12"),
    "control": ("#f1e9fb", "#7a52b3"),
    "output": ("#e4f5e7", "#3a8a4d"),
}
"""The fill and the border of each."""


@frozen
class Edge:
    """Comes from the card with the key `source`. A `pulled` one is dashed."""

    source: str
    label: Sequence[str] = ()
    pulled: bool = False


@frozen
class Card:
    """A box, whose first line is its title. A picture lists each after those that it reads."""

    key: str
    lines: Sequence[str]
    look: Look
    edges: Sequence[Edge] = ()
    layer: str = ""


def plan_cards(plan: Plan) -> list[Card]:
    steps = describe_steps(plan)
    keys = {node: f"step{step.number}" for node, step in steps.items()}
    cards = [
        Card(
            keys[node],
            [step.heading, *step.caption],
            "unbounded" if step.unbounded_state else "step" if node.inputs else "input",
            [Edge(keys[source]) for source in node.inputs],
        )
        for node, step in steps.items()
    ]
    for index, (name, node) in enumerate(plan.outputs.items()):
        cards.append(Card(f"output{index}", [identifier(name)], "output", [Edge(keys[node])]))
    return cards
