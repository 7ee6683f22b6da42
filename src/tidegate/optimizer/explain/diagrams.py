"""Cards as source text for Graphviz and for Mermaid."""

import re
from collections.abc import Sequence
from itertools import groupby

from tidegate.optimizer.explain.cards import COLOURS, Card


def draw_dot(cards: Sequence[Card]) -> str:
    def label(lines: Sequence[str]) -> str:
        return "".join(re.sub(r'["\\]', r"\\\g<0>", line) + r"\l" for line in lines)

    statements = [
        'node [shape=box, style="filled,rounded", fontname="monospace", fontsize=10]',
        'edge [fontname="monospace", fontsize=9]',
    ]
    for layer, members in groupby(cards, lambda card: card.layer):
        boxes = [
            '{} [label="{}", fillcolor="{}", color="{}"]'.format(
                card.key, label(card.lines), *COLOURS[card.look]
            )
            for card in members
        ]
        cluster = [f'subgraph cluster_{layer} {{ label="{layer}"; color="#d5d9df"']
        statements += [";\n    ".join(cluster + boxes) + " }"] if layer else boxes
    for card in cards:
        for edge in card.edges:
            style = "dashed" if edge.pulled else "solid"
            look = f' [label="{label(edge.label)}", style={style}]' if edge.label else ""
            statements.append(f"{edge.source} -> {card.key}{look}")
    return "digraph {\n" + "".join(f"  {statement};\n" for statement in statements) + "}"


def draw_mermaid(cards: Sequence[Card]) -> str:
    def label(lines: Sequence[str]) -> str:
        return "<br/>".join(re.sub(r'["#&<>`]', lambda m: f"#{ord(m[0])};", line) for line in lines)

    statements = []
    for layer, members in groupby(cards, lambda card: card.layer):
        boxes = [f'{card.key}["{label(card.lines)}"]:::{card.look}' for card in members]
        statements += [f"subgraph {layer}", *(f"  {b}" for b in boxes), "end"] if layer else boxes
    for card in cards:
        for edge in card.edges:
            text = f'|"{label(edge.label)}"|' if edge.label else ""
            statements.append(f"{edge.source} {'-.->' if edge.pulled else '-->'}{text} {card.key}")
    for look, (fill, border) in COLOURS.items():
        statements.append(f"classDef {look} fill:{fill},stroke:{border},color:#000")
    return "\n  ".join(["flowchart TD", *statements])
