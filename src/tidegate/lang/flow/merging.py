"""Merges two edits of a flow by node, where git's merge by line cannot: two new neighbours."""

from difflib import SequenceMatcher
from typing import Any

from tidegate.lang.flow.document import Document
from tidegate.lang.flow.writing import write_flow

_ABSENT = object()
_DEPTH_OF_A_SETTING = 4


def merge_flows(base: Document, ours: Document, theirs: Document) -> tuple[str, bool]:
    """Return the merged text, and whether it is free of conflict markers.

    Only two different changes to one setting conflict, or a change to a node that was removed.
    """
    for_us, for_them = (_merged(base, ours, theirs, side, ()) for side in (0, 1))
    first, second = write_flow(for_us), write_flow(for_them | {"positions": for_us["positions"]})
    return (first, True) if first == second else (_marked(first, second), False)


def _merged(base: Any, ours: Any, theirs: Any, winner: int, path: tuple[str, ...]) -> Any:
    if ours == theirs or theirs == base:
        return ours
    if ours == base:
        return theirs
    if len(path) == _DEPTH_OF_A_SETTING and path[2] == "inputs":
        return _wires(*([] if each is _ABSENT else each for each in (base, ours, theirs)))
    if len(path) == _DEPTH_OF_A_SETTING or not _are_objects(base, ours, theirs):
        return (ours, theirs)[winner]
    members = {}
    for key in ours | theirs:
        old, mine, other = (side.get(key, _ABSENT) for side in (base, ours, theirs))
        members[key] = _merged(old, mine, other, winner, (*path, key))
    return {key: value for key, value in members.items() if value is not _ABSENT}


def _are_objects(*values: Any) -> bool:
    return all(isinstance(each, dict) for each in values)


def _wires(base: list[str], ours: list[str], theirs: list[str]) -> list[str]:
    removed = {wire for wire in base if wire not in ours or wire not in theirs}
    return [wire for wire in dict.fromkeys(ours + theirs) if wire not in removed]


def _marked(first: str, second: str) -> str:
    ours, theirs, lines = first.split("\n"), second.split("\n"), []
    for change, a, b, c, d in SequenceMatcher(None, ours, theirs, autojunk=False).get_opcodes():
        conflict = ["<<<<<<< ours", *ours[a:b], "=======", *theirs[c:d], ">>>>>>> theirs"]
        lines += ours[a:b] if change == "equal" else conflict
    return "\n".join(lines)
