"""`check` and `explain`, which read no data where the columns are declared."""

import sys
from contextlib import closing

from tidegate.cli.flags import Picture
from tidegate.cli.terminal import counted, say, styled
from tidegate.connectors.registry import is_supported, scheme_of
from tidegate.project.project import Project


def check_project(project: Project) -> None:
    with closing(project), project.discreet():
        program = project.compile()
    parts = (
        counted(len(program.catalog.inputs), "input"),
        counted(len(program.derived_streams), "derived stream"),
        counted(len(program.destinations), "output"),
    )
    print(f"{styled('OK', 'green', sys.stdout)}: {', '.join(parts)}")
    urls = [(each.stream, each.source.settings.url) for each in program.bindings]
    urls += [(each.name, each.settings.url) for each in program.destinations if each.settings]
    for name, url in urls:
        if not is_supported(url):
            say(f"To run it, give `{name}` a file: this version has no `{scheme_of(url)}://`.")


def explain_project(project: Project, picture: Picture) -> None:
    from tidegate.optimizer import explain, optimize
    from tidegate.plan.nodes import Plan

    with closing(project), project.discreet():
        program = project.compile()
    outputs = {each.name: each.node for each in program.destinations}
    plan = Plan(outputs or program.derived_streams or program.catalog.streams, program.zone)
    draw = {
        "text": explain.explain_text,
        "svg": explain.explain_svg,
        "dot": explain.explain_dot,
        "mermaid": explain.explain_mermaid,
    }[picture]
    print(draw(optimize(plan)).rstrip("\n"))
