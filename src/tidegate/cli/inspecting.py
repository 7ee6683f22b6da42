"""`check` and `explain`, which read no data where the columns are declared."""

import sys
from collections.abc import Iterator
from contextlib import closing

from tidegate.catalog.built_in import ACTIONS, ALARMS
from tidegate.cli.flags import Picture
from tidegate.cli.measures import measures_in
from tidegate.cli.terminal import counted, printable, say, styled
from tidegate.plan.nodes import Node, Plan, Scan
from tidegate.plan.nodes.services import Invoke
from tidegate.project.options import Options
from tidegate.project.program import Program
from tidegate.project.project import Project
from tidegate.runtime.services import MEASURES_FILE
from tidegate.storage.folder import StateFolder, is_state


def check_project(project: Project) -> None:
    project.secrets.needed = False
    with closing(project), project.discreet():
        folder = _state_of(project.options)
        program, lines = _with_edit(project, folder) if folder else (project.compile(), [])
    print(f"{styled('OK', 'green', sys.stdout)}: {', '.join(_counts(program))}")
    if folder and lines:
        print(f"If it is deployed on {folder.path}:")
        print("\n".join(f"  {printable(project.secrets.hidden(line))}" for line in lines))
    if unset := sorted(project.secrets.unset):
        say(f"Not set here, and needed by a run: {', '.join(unset)}.")
    if program.untrained:
        say(
            f"Not trained yet, so their answers are NULL: {', '.join(program.untrained)}. "
            "Once a run has kept some history, use `tidegate train`."
        )
    if missing := program.catalog.unimplemented:
        say(
            f"Not implemented yet: {', '.join(missing)}. Run `tidegate generate` and subclass "
            "what it writes, or give a context a SQL stream of the same name."
        )


def _state_of(options: Options) -> StateFolder | None:
    path = options.state
    return StateFolder.visit(path) if path and (options.state_chosen or is_state(path)) else None


def _with_edit(project: Project, folder: StateFolder) -> tuple[Program, list[str]]:
    from tidegate.runtime.deploy.preview import preview

    return preview(project, folder)


def _counts(program: Program) -> Iterator[str]:
    catalog, design = program.catalog, program.catalog.design
    if not (design or catalog.rules):
        yield counted(len(catalog.inputs), "input")
        yield counted(len(program.derived_streams), "derived stream")
        yield counted(len(program.destinations), "output")
        return
    contexts = sum(each.type is not None for each in design.components.values())
    alarms = sum(rule.kind == "alarm" for rule in catalog.rules.values())
    streams = set(catalog.streams) - {*design.devices, *design.components, ALARMS}
    outlets = len(design.devices.keys() & catalog.decisions.keys())
    counts = {
        "device": len(design.devices) - outlets,
        "stream": len(streams),
        "context": contexts,
        "controller": len(design.components) - contexts,
        "policy": len(catalog.rules) - alarms,
        "alarm": alarms,
        "output": outlets and outlets + len(catalog.sinks),
    }
    parts = [counted(count, noun).replace("ys", "ies") for noun, count in counts.items() if count]
    yield from parts or [counted(len(design.types), "type")]


def explain_project(project: Project, picture: Picture, *, only_plan: bool = False) -> None:
    from tidegate.optimizer import explain, optimize

    project.secrets.needed = False
    if folder := _state_of(project.options):
        from tidegate.runtime.deploy.preview import use_learnt_columns

        use_learnt_columns(project, folder)
    with closing(project), project.discreet():
        program = project.compile()
    catalog = program.catalog
    has_design = bool(catalog.design or catalog.rules) and not only_plan
    design = explain.design_cards(catalog) if has_design else []
    plan = optimize(Plan(_results(program, named=bool(project.options.outputs)), program.zone))
    if picture == "text":
        texts = [explain.design_text(design), explain.explain_text(plan)]
        if project.options.state and any(isinstance(node, Invoke) for node in plan.nodes):
            texts.append(measures_in(project.options.state / MEASURES_FILE))
        print("\n\n".join(filter(None, texts)))
        return
    draw = {"svg": explain.draw_svg, "dot": explain.draw_dot, "mermaid": explain.draw_mermaid}
    print(draw[picture](design or explain.plan_cards(plan)))


def _results(program: Program, *, named: bool) -> dict[str, Node]:
    """Return the outputs that are `named` by flags, or else all that a run would compute."""
    catalog = program.catalog
    results = program.results
    if not named and (catalog.design or not results):
        results = {**(program.derived_streams or catalog.streams), **results}
    if catalog.requests and (not named or ACTIONS in results):
        results = {name: node for name, node in results.items() if not isinstance(node, Scan)}
        results["commands"] = catalog.requests
    return results
