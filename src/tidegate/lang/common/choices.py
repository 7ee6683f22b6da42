"""The hint for a name that is not known."""

from collections.abc import Collection

from tidegate.diagnostics import did_you_mean

_NAMES_IN_A_HINT = 12


def choices(name: str, known: Collection[str], heading: str, otherwise: str) -> str:
    """Return the hint for a name that is not `known`: the nearest, or all, or what to do."""
    names = list(dict.fromkeys(known))
    shown = ", ".join(names[:_NAMES_IN_A_HINT]) + (", ..." if names[_NAMES_IN_A_HINT:] else "")
    return did_you_mean(name, names) or (f"{heading} {shown}" if names else otherwise)
