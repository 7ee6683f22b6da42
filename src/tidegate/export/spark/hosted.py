"""What a running application calls for its steps that have no native form."""

from collections.abc import Mapping, MutableMapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

from pyspark.sql import DataFrame, SparkSession

from tidegate.catalog.built_in import SET_ASIDE_SCHEMA, SET_ASIDE_STREAMS
from tidegate.diagnostics import TidegateError, mistake
from tidegate.dialects.spark import POSITION, View
from tidegate.dialects.spark.text import aliased, name, over, rising, select
from tidegate.export.sampling import settled
from tidegate.plan.names import spelling
from tidegate.plan.nodes import Node, Plan
from tidegate.project.options import Options
from tidegate.project.project import Project
from tidegate.runtime.outputs import output_to, plan_for, scanned
from tidegate.runtime.spark.frames import frames


def hosted_views(
    spark: SparkSession,
    paths: Sequence[str],
    steps: Mapping[str, str],
    inputs: MutableMapping[str, str],
    options: Mapping[str, Any],
) -> dict[str, DataFrame]:
    """Return the rows of each step, and those set aside. Remove the `inputs` that they read."""
    try:
        project = Project.load([Path(path) for path in paths], Options(**options))
        project = project.with_inputs([(n.partition("#")[0], url) for n, url in inputs.items()])
        with closing(project), project.discreet():
            program = settled(project)
            plan = plan_for(program, [output_to(d, program.zone) for d in program.destinations])
            nodes = {view: _step(plan, view, id_) for view, id_ in steps.items()}
            views = frames(spark, project, program, nodes)
    except TidegateError as error:
        raise SystemExit(str(error)) from None
    for read in [n for n in inputs if spelling(n.partition("#")[0], scanned(Plan(nodes)))]:
        del inputs[read]
    found = {view: spark.sql(_with_position(node, views[view])) for view, node in nodes.items()}
    columns = SET_ASIDE_SCHEMA.names
    return found | {s: spark.table(views[s].name).select(*columns) for s in SET_ASIDE_STREAMS}


def _step(plan: Plan, view: str, id_: str) -> Node:
    if found := next((node for node in plan.nodes if node.id == id_), None):
        return found
    raise mistake(
        "stale-export",
        f"the step `{view}` is not what it was when the application was exported",
        hint="Tidegate, the project or the columns of an input have changed; export it again",
    )


def _with_position(node: Node, view: View) -> str:
    position = rising(view.order, [POSITION]) or f"row_number() {over((), view.order)}"
    return select([*map(name, node.schema.names), aliased(position, POSITION)], view.name)
