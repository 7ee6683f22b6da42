"""A plan as a picture that needs no other file or program."""

from collections.abc import Iterator
from dataclasses import dataclass
from html import escape

from tidegate.optimizer.explain.layout import MARGIN, ROW_GAP, Box, arrange
from tidegate.optimizer.explain.sql import identifier
from tidegate.optimizer.explain.steps import Step, describe_steps
from tidegate.plan.nodes import Node, Plan

_LETTER_WIDTH = 7.3
_LINE_HEIGHT = 17
_PADDING = 10

_INPUT = 'fill="#e3f0fb" stroke="#3b78b0"'
_STEP = 'fill="#f6f7f9" stroke="#7a8491"'
_UNBOUNDED = 'fill="#fdf1dc" stroke="#c07a12"'
_OUTPUT = 'fill="#e4f5e7" stroke="#3a8a4d"'
_ARROWHEAD = (
    '<defs><marker id="arrow" markerWidth="8" markerHeight="8" refX="7" refY="4" orient="auto">'
    '<path d="M0 1L7 4L0 7z" fill="#59626e"/></marker></defs>'
)


@dataclass(frozen=True)
class _Card:
    lines: list[str]
    colours: str
    box: Box


def explain_svg(plan: Plan) -> str:
    cards: dict[Node, _Card] = {}
    for node, step in describe_steps(plan).items():
        inputs = [cards[source].box for source in node.inputs]
        cards[node] = _card([step.heading, *step.caption], _colours(node, step), inputs)
    outputs = (
        _card([identifier(name)], _OUTPUT, [cards[node].box]) for name, node in plan.outputs.items()
    )
    drawn = [*cards.values(), *outputs]
    boxes = arrange([card.box for card in drawn])
    width = max((box.x + box.width / 2 for box in boxes), default=0) + MARGIN
    height = max((box.y + box.height for box in boxes), default=0) + MARGIN
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{width:.0f}" height="{height:.0f}" '
            f'viewBox="0 0 {width:.0f} {height:.0f}" font-family="monospace" font-size="12">',
            _ARROWHEAD,
            '<rect width="100%" height="100%" fill="white"/>',
            *(edge for box in boxes for edge in _edges_into(box)),
            *(element for card in drawn for element in _drawing(card)),
            "</svg>",
        ]
    )


def _colours(node: Node, step: Step) -> str:
    if step.unbounded_state:
        return _UNBOUNDED
    return _STEP if node.inputs else _INPUT


def _card(lines: list[str], colours: str, inputs: list[Box]) -> _Card:
    width = max(map(len, lines)) * _LETTER_WIDTH + 2 * _PADDING
    return _Card(lines, colours, Box(width, len(lines) * _LINE_HEIGHT + 2 * _PADDING, inputs))


def _edges_into(box: Box) -> Iterator[str]:
    for port, source in enumerate(sorted(box.inputs, key=lambda source: source.x), start=1):
        x = box.x + box.width * (port / (len(box.inputs) + 1) - 0.5)
        bend = box.y - ROW_GAP / 2
        path = f"M{source.x:.0f} {source.y + source.height:.0f}V{box.y - ROW_GAP:.0f}"
        path += f"C{source.x:.0f} {bend:.0f} {x:.0f} {bend - 10:.0f} {x:.0f} {box.y - 8:.0f}"
        path += f"V{box.y if box.width else box.y + box.height:.0f}"
        arrow = ' marker-end="url(#arrow)"' if box.width else ""
        yield f'<path d="{path}" fill="none" stroke="#59626e"{arrow}/>'


def _drawing(card: _Card) -> Iterator[str]:
    box = card.box
    left = box.x - box.width / 2
    size = f'width="{box.width:.0f}" height="{box.height:.0f}"'
    yield f'<rect x="{left:.0f}" y="{box.y:.0f}" {size} rx="6" {card.colours}/>'
    for index, line in enumerate(card.lines):
        baseline = box.y + _PADDING + (index + 0.75) * _LINE_HEIGHT
        look = 'fill="#39424e"' if index else 'font-weight="bold"'
        yield f'<text x="{left + _PADDING:.0f}" y="{baseline:.0f}" {look}>{escape(line)}</text>'
