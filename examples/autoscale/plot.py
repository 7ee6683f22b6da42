"""Draws the records of the experiments side by side, as SVG."""

from collections.abc import Iterator, Mapping

from city import LOADS, Record

SECTIONS = {
    "requests": "requests a second",
    "responses": "response time, ms",
    "devices": "devices",
    "logs": "logs a second",
    "actions": "actions, devices",
}
WIDTH, HEIGHT, LEFT, TOP, GAP = 440, 90, 55, 55, 32
LINE = 'fill="none" stroke="#1f6fb2" stroke-width="2" stroke-linecap="round"'


def plot(records: Mapping[str, Record]) -> str:
    parts = []
    for column, (title, record) in enumerate(records.items()):
        left = LEFT + column * (WIDTH + LEFT)
        parts.append(f'<text x="{left}" y="22" font-size="14" font-weight="bold">{title}</text>')
        for row, (name, label) in enumerate(SECTIONS.items()):
            values = [
                0,
                1,
                *(value for each in records.values() for _, value in getattr(each, name)),
            ]
            section = "".join(_section(name, label, record, min(values), max(values)))
            parts.append(
                f'<g transform="translate({left} {TOP + row * (HEIGHT + GAP)})">{section}</g>'
            )
    width, height = len(records) * (WIDTH + LEFT) + 25, TOP + len(SECTIONS) * (HEIGHT + GAP)
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" width="{width}" '
        f'font-family="sans-serif" font-size="11"><rect width="100%" height="100%" fill="white"/>\n'
        + "\n".join(parts)
        + "\n</svg>\n"
    )


def _section(name: str, label: str, record: Record, low: float, high: float) -> Iterator[str]:
    def y(value: float) -> int:
        return round(HEIGHT * (high - value) / (high - low))

    yield f'<text y="-6" fill="#444">{label}</text>'
    for value in sorted({low, 0, high}):
        yield f'<path d="M0 {y(value)}H{WIDTH}" stroke="#ccc"/>'
        yield f'<text x="-5" y="{y(value) + 4}" text-anchor="end">{value:,.0f}</text>'
    for step in range(len(LOADS) + 1):
        x = WIDTH * step / len(LOADS)
        yield f'<path d="M{x} 0V{HEIGHT}" stroke="#e4e4e4"/>'
        if name == "actions":
            seconds = step * record.step
            yield f'<text x="{x}" y="{HEIGHT + 16}" text-anchor="middle">{seconds:g} s</text>'
    scale = WIDTH / record.step / len(LOADS)
    points = dict.fromkeys((round(time * scale), y(value)) for time, value in getattr(record, name))
    if name == "actions":
        path = "".join(f"M{x} {y(0)}V{top}" for x, top in points)
    elif name == "responses":
        path = "".join(f"M{x} {top}h0" for x, top in points)
    else:
        path = "M" + "L".join(f"{x} {top}" for x, top in points)
    yield f'<path d="{path}" {LINE}/>'
