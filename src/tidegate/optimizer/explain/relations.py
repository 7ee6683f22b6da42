"""The steps at which changing relations begin and end, in words."""

from tidegate.optimizer.explain.sql import identifier, identifiers, interval, ordering
from tidegate.plan.brackets import NOW, Extent, OnField, Period, Tuples
from tidegate.plan.nodes.relations import Edits, Origin, Slide, Streamed

_STREAMS = {
    "insertion": "Stream insertions",
    "deletion": "Stream deletions",
    "every": "Stream all rows at each evaluation",
    "change": "Stream changes",
}


def describe_relation(node: Origin | Streamed) -> list[str]:
    match node:
        case Streamed():
            order = f"order by {ordering(node.order)}" if node.order else ""
            return [_STREAMS[node.mode], f"time column {identifier(node.instant)}", order]
        case Slide():
            return [
                "Bracket window",
                f"range {_spelt(node.extent)}",
                f"partition by {identifiers(node.keys)}" if node.keys else "",
                f"sync {_spelt(node.sync)}" if node.sync else "",
                f"evaluate {_spelt(node.evaluate)}" if node.evaluate else "",
            ]
        case Edits():
            how = "one row for each" if node.replaces else "a deletion matches"
            return ["Insert and delete", f"{how} {identifiers(node.key)}"]
    return ["All rows so far" if node.time_column else "Table as a relation"]


def _spelt(policy: Extent) -> str:
    match policy:
        case Tuples(count=count, where=where):
            condition = f" when {identifier(where)}" if where else ""
            return f"{count} tuple{'s' * (count != 1)}{condition}"
        case Period():
            return "now" if policy == NOW else interval(policy.length)
        case OnField():
            return f"{policy.length} on {identifier(policy.column)}"
    return "unbounded"
