"""Cards as a picture that needs no other file or program."""

from collections.abc import Iterator, Mapping, Sequence
from html import escape
from itertools import groupby

from tidegate.optimizer.explain.cards import COLOURS, Card
from tidegate.optimizer.explain.layout import MARGIN, ROW_GAP, Box, arrange

_LETTER_WIDTH = 7.3
_LINE_HEIGHT = 17
_PADDING = 10
_LABEL_PADDING = 2
_LAYER_NAME_WIDTH = 30
_INK = "#59626e"
_ARROWHEAD = (
    '<defs><marker id="arrow" markerWidth="8" markerHeight="8" refX="7" refY="4" orient="auto">'
    f'<path d="M0 1L7 4L0 7z" fill="{_INK}"/></marker></defs>'
)


def draw_svg(cards: Sequence[Card]) -> str:
    frames, labels = _boxes(cards)
    layered = any(card.layer for card in cards)
    in_order = sorted([*frames.values(), *labels], key=lambda box: box.row)
    boxes = arrange(in_order, MARGIN + layered * _LAYER_NAME_WIDTH)
    width = max((box.x + box.width / 2 for box in boxes), default=0) + MARGIN
    height = max((box.y + box.height for box in boxes), default=0) + MARGIN
    framed = set(frames.values())
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{width:.0f}" height="{height:.0f}" '
            f'viewBox="0 0 {width:.0f} {height:.0f}" font-family="monospace" font-size="12">',
            _ARROWHEAD,
            '<rect width="100%" height="100%" fill="white"/>',
            *(_layer_names(cards, frames) if layered else ()),
            *(edge for box in boxes for edge in _edges_into(box, arrives=box in framed)),
            *(element for box, lines in labels.items() for element in _label(box, lines)),
            *(element for card in cards for element in _drawing(card, frames[card.key])),
            "</svg>",
        ]
    )


def _boxes(cards: Sequence[Card]) -> tuple[dict[str, Box], dict[Box, Sequence[str]]]:
    """Return the box of each card, and one for each label, in a row between the two ends."""
    frames: dict[str, Box] = {}
    labels: dict[Box, Sequence[str]] = {}
    apart = 2 if any(edge.label for card in cards for edge in card.edges) else 1
    for _, layer in groupby(cards, lambda card: card.layer):
        first_row = max((box.row + apart for box in frames.values()), default=0)
        for card in layer:
            row = max([first_row, *(frames[edge.source].row + apart for edge in card.edges)])
            frames[card.key] = frame = _box(card.lines, _PADDING, row)
            for edge in card.edges:
                source = frames[edge.source]
                if edge.label:
                    label = _box(edge.label, _LABEL_PADDING, row - 1)
                    label.inputs, label.dashed = [source], edge.pulled
                    labels[source := label] = edge.label
                frame.inputs.append(source)
    return frames, labels


def _box(lines: Sequence[str], padding: int, row: int) -> Box:
    width = max(map(len, lines)) * _LETTER_WIDTH + 2 * padding
    return Box(width, len(lines) * _LINE_HEIGHT + 2 * padding, row)


def _layer_names(cards: Sequence[Card], frames: Mapping[str, Box]) -> Iterator[str]:
    for name, layer in groupby(cards, lambda card: card.layer):
        boxes = [frames[card.key] for card in layer]
        top = min(box.y for box in boxes) - _PADDING
        bottom = max(box.y + box.height for box in boxes) + _PADDING
        yield f'<rect y="{top:.0f}" width="100%" height="{bottom - top:.0f}" fill="#f9fafb"/>'
        yield (
            f'<text transform="translate({MARGIN} {(top + bottom) / 2:.0f}) rotate(-90)" '
            f'text-anchor="middle" font-weight="bold" fill="{_INK}">{name}</text>'
        )


def _edges_into(box: Box, *, arrives: bool) -> Iterator[str]:
    for port, source in enumerate(sorted(box.inputs, key=lambda source: source.x), start=1):
        x = box.x + box.width * (port / (len(box.inputs) + 1) - 0.5)
        bend = box.y - ROW_GAP / 2
        path = f"M{source.x:.0f} {source.y + source.height:.0f}V{box.y - ROW_GAP:.0f}"
        path += f"C{source.x:.0f} {bend:.0f} {x:.0f} {bend - 10:.0f} {x:.0f} {box.y - 8:.0f}"
        path += f"V{box.y if box.width else box.y + box.height:.0f}"
        look = ' marker-end="url(#arrow)"' * arrives
        look += ' stroke-dasharray="5 4"' * (source.dashed or box.dashed)
        yield f'<path d="{path}" fill="none" stroke="{_INK}"{look}/>'


def _label(box: Box, lines: Sequence[str]) -> Iterator[str]:
    for index, line in enumerate(lines):
        place = f'x="{box.x:.0f}" y="{box.y + _LABEL_PADDING + (index + 0.75) * _LINE_HEIGHT:.0f}"'
        yield f'<text {place} text-anchor="middle" fill="{_INK}">{escape(line)}</text>'


def _drawing(card: Card, box: Box) -> Iterator[str]:
    left, (fill, border) = box.x - box.width / 2, COLOURS[card.look]
    size = f'width="{box.width:.0f}" height="{box.height:.0f}"'
    yield f'<rect x="{left:.0f}" y="{box.y:.0f}" {size} rx="6" fill="{fill}" stroke="{border}"/>'
    for index, line in enumerate(card.lines):
        baseline = box.y + _PADDING + (index + 0.75) * _LINE_HEIGHT
        look = 'fill="#39424e"' if index else 'font-weight="bold"'
        yield f'<text x="{left + _PADDING:.0f}" y="{baseline:.0f}" {look}>{escape(line)}</text>'
