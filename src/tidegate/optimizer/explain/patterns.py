"""What a pattern's step does, in words."""

from tidegate.optimizer.explain.sql import identifier, identifiers, interval, ordering, sql
from tidegate.plan.expressions import Expression
from tidegate.plan.nodes.patterns import Match
from tidegate.plan.patterns.forms import spelt
from tidegate.plan.patterns.references import MATCH_NUMBER, MATCH_ROWTIME


def describe_match(node: Match) -> list[str]:
    names = [identifier(name) for name in node.variables]

    def written(term: Expression) -> str:
        """References are named by their own text, which needs no quotes."""
        text = sql(term)
        for name in (*node.references_in([term]), MATCH_NUMBER.name, MATCH_ROWTIME.name):
            text = text.replace(identifier(name), name)
        return text

    absent = "".join(f" NOT {names[label]}" for label in node.absent)
    within = "" if node.within is None else f" WITHIN {interval(node.within)}"
    rows = node.rows if node.rows in ("one row", "all rows") else f"all rows, {node.rows},"
    return [
        "Match",
        f"PATTERN ({spelt(node.pattern, names)}{absent}){within}",
        f"partition by {identifiers(node.keys)}" if node.keys else "",
        f"order by {ordering(node.order)}" if node.order else "",
        *(f"{names[label]} AS {written(condition)}" for label, condition in node.conditions),
        f"{rows} for a match, then {node.skip}",
        *(f"{identifier(name)} = {written(value)}" for name, value in node.measures),
    ]
