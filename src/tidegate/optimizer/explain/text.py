"""A plan as a tree of text: each result on top, and its inputs below it."""

from collections.abc import Iterator, Mapping

from tidegate.optimizer.explain.steps import Step, describe_steps
from tidegate.plan.nodes import Node, Plan


def explain_text(plan: Plan) -> str:
    steps = describe_steps(plan)
    shown: set[Node] = set()
    sections = [
        "\n".join([f"{name} ({output.schema})", *_tree(output, steps, shown)])
        for name, output in plan.outputs.items()
    ]
    return "\n\n".join([*sections, _unbounded_state(steps)])


def _tree(root: Node, steps: Mapping[Node, Step], shown: set[Node]) -> Iterator[str]:
    """Indent only where the plan forks, so that a long chain stays at the margin."""
    stack = [(root, "", "")]
    while stack:
        node, branch, margin = stack.pop()
        step = steps[node]
        if node in shown:
            yield f"{branch}○ {step.heading}  (shared, shown above)"
            continue
        shown.add(node)
        notes = f"  ({', '.join(step.notes)})" if step.notes else ""
        yield f"{branch}● {step.heading}{notes}"
        for line in step.lines:
            yield f"{margin}{'│' if node.inputs else ' '}    {line}"
        if len(node.inputs) == 1:
            stack.append((node.inputs[0], margin, margin))
        elif node.inputs:
            last, *earlier = reversed(node.inputs)
            stack.append((last, margin + "└─ ", margin + "   "))
            stack += [(source, margin + "├─ ", margin + "│  ") for source in earlier]


def _unbounded_state(steps: Mapping[Node, Step]) -> str:
    lines = [
        f"  {step.heading}{f' ({step.place})' if step.place else ''}: {step.unbounded_state}"
        for step in steps.values()
        if step.unbounded_state
    ]
    if not lines:
        return "The state of every step is bounded."
    return "\n".join(["Steps with unbounded state:", *lines])
