"""A program's named parts, and which reads which."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from typing_extensions import TypedDict

from tidegate.catalog.built_in import BUILT_IN_STREAMS
from tidegate.diagnostics import Span
from tidegate.optimizer.explain import design_cards
from tidegate.plan.nodes import Node, Scan
from tidegate.project.program import Program
from tidegate.project.project import Project

_COLUMNS_SHOWN = 6


class Part(TypedDict):
    id: str
    title: str
    kind: str
    lines: list[str]
    file: str | None
    line: int | None


class Link(TypedDict):
    source: str
    target: str
    label: str | None


class Graph(TypedDict):
    nodes: list[Part]
    edges: list[Link]


def graph_of(project: Project, program: Program, root: Path, file: str | None) -> Graph:
    """With a `file`, give only its own parts and their neighbours."""
    spans: dict[str, Span] = {
        word.key: word.span
        for each in project.statements
        if hasattr(word := getattr(each, "name", None), "key") and word
    }
    parts: dict[str, Part] = {}
    links: list[Link] = []

    def add(key: str, title: str, kind: str, lines: list[str]) -> None:
        span = spans.get(title.casefold())
        place = span.source.name.removeprefix(f"{root}/") if span else None
        line = span.line if span else None
        parts[key] = Part(id=key, title=title, kind=kind, lines=lines, file=place, line=line)

    catalog = program.catalog
    cards = design_cards(catalog) if catalog.design or catalog.rules else []
    keys = {card.key: card.lines[0] + "!" * (card.layer == "Act") for card in cards}
    for card in cards:
        add(keys[card.key], card.lines[0], card.look, list(card.lines[1:]))
        for edge in card.edges:
            label = ", ".join(edge.label) or None
            links.append(Link(source=keys[edge.source], target=keys[card.key], label=label))
    names = {
        node: name for name, node in reversed([*BUILT_IN_STREAMS.items(), *catalog.streams.items()])
    }
    for name, node in () if cards else catalog.streams.items():
        add(name, name, "input" if name in catalog.inputs else "step", _columns(node))
        links += (Link(source=each, target=name, label=None) for each in _read(node, names, name))
    for output in program.destinations:
        if output.span or not (output.printed and output.name in BUILT_IN_STREAMS):
            add(key := f"{output.name}>", output.name, "output", _columns(output.node))
            links += (
                Link(source=each, target=key, label=None) for each in _read(output.node, names, key)
            )
    for name in (link["source"] for link in links if link["source"] not in parts):
        add(name, name, "input", [])
    if file:
        own = {key for key, part in parts.items() if part["file"] == file}
        links = [each for each in links if each["source"] in own or each["target"] in own]
        own.update(end for each in links for end in (each["source"], each["target"]))
        parts = {key: part for key, part in parts.items() if key in own}
    return {"nodes": list(parts.values()), "edges": links}


def _read(top: Node, names: Mapping[Node, str], reader: str) -> Iterator[str]:
    """Yield the nearest named streams behind a node."""
    waiting, seen = [top], {top}
    for node in waiting:
        name = names.get(node) or (node.name if isinstance(node, Scan) else None)
        if name and name != reader:
            yield name
        else:
            waiting += (fresh := [each for each in dict.fromkeys(node.inputs) if each not in seen])
            seen.update(fresh)


def _columns(node: Node) -> list[str]:
    names = node.schema.names
    return [", ".join(names[:_COLUMNS_SHOWN]) + (", …" if len(names) > _COLUMNS_SHOWN else "")]
