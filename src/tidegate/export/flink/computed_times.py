"""Moves a WATERMARK on a computed column into its input, which is where Flink has them."""

from dataclasses import replace

from tidegate.frozen import frozen
from tidegate.plan.expressions import Expression
from tidegate.plan.names import unused
from tidegate.plan.nodes import Node, Plan, Project, Retime, Scan
from tidegate.plan.types import TIMESTAMP, Schema


@frozen
class ComputedTime:
    column: str
    value: Expression
    delay: int


def with_times_in_inputs(plan: Plan) -> tuple[Plan, dict[str, ComputedTime]]:
    """Return the plan, and by input the time column that its scans now ask for."""
    copies: dict[Node, Node] = {}
    times: dict[str, ComputedTime] = {}
    for node in plan.nodes:
        copies[node] = node.with_inputs([copies[each] for each in node.inputs])
        match node:
            case Retime(Project(Scan(time_column=None) as scan, columns) as step, time, int(delay)):
                computed = ComputedTime(unused(time, scan.schema.names), dict(columns)[time], delay)
                if times.setdefault(scan.name, computed) == computed:
                    schema = scan.schema + Schema.of([(computed.column, TIMESTAMP)])
                    scan = replace(scan, schema=schema, time_column=computed.column)
                    kept = dict(columns) | {time: scan.column(computed.column)}
                    copies[node] = replace(step, input=scan, columns=tuple(kept.items()))
    outputs = {name: copies[node] for name, node in plan.outputs.items()}
    return replace(plan, outputs=outputs), times
