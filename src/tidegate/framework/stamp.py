"""The first lines of a generated module, by which it is known."""

MODULE = "generated"
HEADING = "# Written by `tidegate generate`. Edit the design, and not this file."
GENERATE_AGAIN = "run `tidegate generate` on the project"


def stamp(digest: str) -> str:
    return f"{HEADING}\n# Design: {digest}\n"


def is_generated(text: str) -> bool:
    return text.startswith(HEADING)
