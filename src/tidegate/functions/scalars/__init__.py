"""The built-in scalar functions and operators, by the heading under which they are documented."""

from tidegate.functions.scalars import arithmetic, comparisons, conditional

SECTIONS = {
    "Arithmetic": arithmetic.FUNCTIONS,
    "Comparisons": comparisons.FUNCTIONS,
    "Conditions": conditional.FUNCTIONS,
}

BY_NAME = {
    name: function
    for section in SECTIONS.values()
    for function in section
    for name in (function.name, *function.aliases)
}
