"""A plan as source text for Graphviz and for Mermaid."""

import re
from collections.abc import Iterator, Mapping

from tidegate.optimizer.explain.sql import identifier
from tidegate.optimizer.explain.steps import Step, describe_steps
from tidegate.plan.nodes import Node, Plan


def explain_dot(plan: Plan) -> str:
    def label(lines: list[str]) -> str:
        return "".join(re.sub(r'["\\]', r"\\\g<0>", line) + r"\l" for line in lines)

    steps = describe_steps(plan)
    statements = [
        'node [shape=box, fontname="monospace", fontsize=10]',
        *(f'step{s.number} [label="{label([s.heading, *s.caption])}"]' for s in steps.values()),
        *(f'{key} [label="{label([name])}", style=rounded]' for key, name in _outputs(plan)),
        *(f"{source} -> {target}" for source, target in _edges(plan, steps)),
    ]
    return "digraph plan {\n" + "".join(f"  {statement};\n" for statement in statements) + "}"


def explain_mermaid(plan: Plan) -> str:
    def label(lines: list[str]) -> str:
        return "<br/>".join(re.sub(r'["#&<>`]', lambda m: f"#{ord(m[0])};", line) for line in lines)

    steps = describe_steps(plan)
    statements = [
        *(f'step{s.number}["{label([s.heading, *s.caption])}"]' for s in steps.values()),
        *(f'{key}(["{label([name])}"])' for key, name in _outputs(plan)),
        *(f"{source} --> {target}" for source, target in _edges(plan, steps)),
    ]
    return "\n  ".join(["flowchart TD", *statements])


def _outputs(plan: Plan) -> Iterator[tuple[str, str]]:
    return ((f"output{index}", identifier(name)) for index, name in enumerate(plan.outputs))


def _edges(plan: Plan, steps: Mapping[Node, Step]) -> Iterator[tuple[str, str]]:
    for node, step in steps.items():
        for source in node.inputs:
            yield f"step{steps[source].number}", f"step{step.number}"
    for (key, _), node in zip(_outputs(plan), plan.outputs.values(), strict=True):
        yield f"step{steps[node].number}", key
