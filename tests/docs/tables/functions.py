from tests.docs.tables.markdown import listed, table
from tidegate.functions.aggregates import BUILT_IN
from tidegate.functions.scalars import sections


def functions():
    by_heading = sections() | {
        "Aggregates": [each for each in BUILT_IN if not each.needs_over],
        "Functions that need OVER": [each for each in BUILT_IN if each.needs_over],
    }
    return "\n".join(
        f"## {title}\n\n"
        + table(
            ["function", "result", "also called"],
            ([f"`{each.signature}`", each.summary, listed(each.aliases)] for each in members),
        )
        for title, members in by_heading.items()
    )
