"""Line charts as SVG, side by side on one scale."""

import math
from collections.abc import Iterator, Mapping, Sequence
from html import escape

Points = Sequence[tuple[float, float]]
Panel = Mapping[str, Points]

COLOURS = ("#0072b2", "#d55e00", "#009e73")
WIDTH, HEIGHT, LEFT, TOP, GAP = 320, 220, 60, 60, 50


def chart(panels: Mapping[str, Panel], x_label: str, y_label: str) -> str:
    points = [point for panel in panels.values() for line in panel.values() for point in line]
    xs, ys = (_ticks(max(values)) for values in zip(*points, strict=True))
    width, height = LEFT + len(panels) * (WIDTH + GAP), TOP + HEIGHT + 50
    names = list(dict.fromkeys(name for panel in panels.values() for name in panel))
    colours = dict(zip(names, COLOURS, strict=False))
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" '
        f'width="{width}" font-family="sans-serif" font-size="12">',
        f'<rect width="{width}" height="{height}" fill="white"/>',
        f'<g transform="translate(16 {TOP + HEIGHT / 2}) rotate(-90)">{_text(0, 0, y_label)}</g>',
    ]
    for place, (name, colour) in enumerate(colours.items()):
        left = LEFT + 170 * place
        parts += [_line([(left, 16), (left + 24, 16)], colour), _text(left + 30, 20, name, "start")]
    for place, (title, panel) in enumerate(panels.items()):
        parts.append(f'<g transform="translate({LEFT + place * (WIDTH + GAP)} {TOP})">')
        parts += [_text(WIDTH / 2, -12, title), _text(WIDTH / 2, HEIGHT + 38, x_label)]
        parts += [*_panel(panel, colours, xs, ys), "</g>"]
    return "\n".join([*parts, "</svg>", ""])


def _panel(
    panel: Panel, colours: Mapping[str, str], xs: Sequence[float], ys: Sequence[float]
) -> Iterator[str]:
    def placed(x: float, y: float) -> tuple[float, float]:
        return round(WIDTH * x / xs[-1], 1), round(HEIGHT * (1 - y / ys[-1]), 1)

    for y in ys:
        yield _line([placed(0, y), placed(xs[-1], y)], "#ddd", 1)
        yield _text(-6, placed(0, y)[1] + 4, f"{y:,g}", "end")
    yield from (_text(placed(x, 0)[0], HEIGHT + 18, f"{x:,.0f}") for x in xs)
    for name, points in panel.items():
        dots = [placed(*point) for point in points]
        yield _line(dots, colours[name])
        yield from (f'<circle cx="{x}" cy="{y}" r="3" fill="{colours[name]}"/>' for x, y in dots)


def _ticks(most: float) -> list[float]:
    """Return round numbers from zero, the last of which is at least `most`."""
    unit = 10.0 ** math.floor(math.log10(most / 5))
    step = next(each * unit for each in (1, 2, 5, 10) if 5 * each * unit >= most)
    return [number * step for number in range(math.ceil(most / step) + 1)]


def _line(points: Points, colour: str, width: int = 2) -> str:
    spelt = " ".join(f"{x},{y}" for x, y in points)
    return f'<polyline points="{spelt}" fill="none" stroke="{colour}" stroke-width="{width}"/>'


def _text(x: float, y: float, words: str, anchor: str = "middle") -> str:
    return f'<text x="{x}" y="{y}" text-anchor="{anchor}">{escape(words)}</text>'
