"""Which of the bindings in the settings and the flags a program uses."""

import os
from collections.abc import Callable, Collection, Iterator, Sequence

from tidegate.diagnostics import Diagnostic, did_you_mean, mistake
from tidegate.plan.names import spelling
from tidegate.plan.nodes import Plan, Scan
from tidegate.project.inputs.memory import InMemory
from tidegate.project.options import Options
from tidegate.project.program import STANDARD_STREAM, Binding, Program
from tidegate.project.settings.file import Section
from tidegate.project.settings.layers import Layer, Table


def input_tables(
    sections: Sequence[Section],
    options: Options,
    mentions: Callable[[str], bool],
    *,
    whole_project: bool,
    from_files: bool,
) -> tuple[list[Table], Table]:
    """Return the levels of input bindings, and those that should be in use but are not.

    A lone file or query leaves alone the inputs of the rest of its project.
    """
    flagged = _flagged(options.inputs)
    written = [name or "" for name, _ in options.outputs]
    written += (name for section in sections for name in section.outputs)

    def is_used(name: str) -> bool:
        return mentions(name.partition(".")[0]) or spelling(name, written) is not None

    tables: list[Table] = []
    strays: Table = {}
    for table in (*(section.inputs for section in sections), flagged):
        used = {name: layers for name, layers in table.items() if is_used(name)}
        if table is flagged and not from_files:
            used = table
        if table is flagged or whole_project:
            strays |= {name: table[name] for name in table if name not in used}
        tables.append(used)
    return tables, strays


def stray_input(name: str, layers: Sequence[Layer], known: Collection[str]) -> Diagnostic:
    span = layers[0].place(()) if layers else None
    device, _, part = name.partition(".")
    if part == "instances":
        hint = did_you_mean(device, known) or "declare it in a .tide file, or remove this"
        return Diagnostic("unknown-device", f"the program has no device `{device}`", span, hint)
    hint = did_you_mean(name, known) or f"its inputs are {', '.join(known) or 'none'}"
    return Diagnostic("unknown-stream", f"the program has no input `{name}`", span, hint)


def _flagged(inputs: Sequence[tuple[str, object]]) -> Table:
    table: Table = {}
    for name, given in inputs:
        url = os.fspath(given) if isinstance(given, str | os.PathLike) else InMemory(given)
        layer = given if isinstance(given, Layer) else Layer({"url": url})
        table.setdefault(spelling(name, table) or name, []).append(layer)
    return table


def require_one_reader_of_stdin(bindings: Sequence[Binding]) -> None:
    readers = [each.stream for each in bindings if each.source.settings.url == STANDARD_STREAM]
    if len(readers) > 1:
        raise mistake(
            "bad-setting",
            f"`{readers[0]}` and `{readers[1]}` both read standard input",
            hint="give one of them a file",
        )


def unread_inputs(program: Program) -> Iterator[Diagnostic]:
    """Beside a design, a binding that nothing declares or reads has the wrong name."""
    catalog = program.catalog
    undeclared = [name for name, each in catalog.inputs.items() if not each.declaration.span]
    if not (catalog.design and undeclared):
        return
    results = [
        *program.derived_streams.values(),
        *(each.node for each in catalog.sinks),
        *(each.node for each in program.destinations),
        *catalog.queries,
    ]
    steps = Plan({node.id: node for node in results}).nodes
    contracts = (c for each in catalog.design.components.values() for c in each.contracts)
    read = {
        *(step.name for step in steps if isinstance(step, Scan)),
        *(name for rule in catalog.rules.values() for name in rule.streams),
        *(contract.origin.name for contract in contracts if contract.origin),
    }
    declared = [name for name in catalog.inputs if name not in undeclared]
    yield from (stray_input(name, (), declared) for name in undeclared if name not in read)
