"""For the field protocols: a map names the columns of a row, and the members of a payload."""

import json
from collections.abc import Collection, Sequence

from tidegate.diagnostics import Mistakes, did_you_mean, mistake
from tidegate.plan.names import spelling


class UnfitError(Exception):
    """Why a row can never be written."""


def require_free_names(names: Collection[str], taken: Collection[str]) -> None:
    """For a validator of settings, so it raises ValueError."""
    seen: set[str] = set()
    for name in names:
        if spelling(name, taken):
            raise ValueError(f"every row has a column `{name}` already; choose another name")
        if name.casefold() in seen:
            raise ValueError(f"`{name}` is there twice, since names match in any letter case")
        seen.add(name.casefold())


def check_members(names: Sequence[str] | None, known: Collection[str], setting: str) -> None:
    if not names:
        example = f"payload = {{ {next(iter(known))} = 1 }}"
        message = f"the payload must name what to write, among `{setting}`"
        raise mistake("bad-template", message, hint=f"write it as in {example}")
    mistakes = Mistakes()
    for name in names:
        with mistakes.gathered():
            if spelling(name, known) is None:
                hint = did_you_mean(name, known) or f"set `payload`, to name {', '.join(known)}"
                raise mistake("unknown-column", f"`{setting}` has no `{name}` to write", hint=hint)
    mistakes.raise_any()


def parsed(payload: bytes) -> object:
    try:
        return json.loads(payload)
    except ValueError:
        raise UnfitError("the payload is not JSON") from None


def values_to_write(payload: bytes, known: Collection[str], setting: str) -> dict[str, object]:
    """A stream's row may have other columns too. An action's are checked before it runs."""
    members = parsed(payload)
    if not isinstance(members, dict):
        raise UnfitError("the payload is not a JSON object")
    values = {own: value for name, value in members.items() if (own := spelling(name, known))}
    if not values:
        raise UnfitError(f"the payload has nothing that `{setting}` names ({', '.join(known)})")
    if missing := [name for name, value in values.items() if value is None]:
        raise UnfitError(f"`{missing[0]}` is NULL")
    return values


def whole_number(value: object, least: int, most: int) -> int:
    if not isinstance(value, int | float) or value != value or not least <= value <= most:
        raise UnfitError(f"{json.dumps(value)} is not a number from {least} to {most}")
    if value != int(value):
        raise UnfitError(f"{value} is not a whole number")
    return int(value)


def truth(value: object) -> bool:
    if value not in (0, 1):
        raise UnfitError(f"{json.dumps(value)} is not true or false")
    return bool(value)
