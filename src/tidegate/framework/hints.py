"""Comparing type hints as mypy would, for the kinds that a design gives rise to."""

import inspect
import re
from types import NoneType, UnionType
from typing import Annotated, Any, Union, get_args, get_origin

_INVARIANT = (list, dict, set)


def spelt(hint: Any) -> str:
    """Return a hint as it is written, without the modules of its classes."""
    return (
        "None" if hint is NoneType else re.sub(r"\w+\.(?=\w)", "", inspect.formatannotation(hint))
    )


def accepts(wide: Any, narrow: Any) -> bool:
    """Whether every value of the hint `narrow` is one of the hint `wide`."""
    wide, narrow = _plain(wide), _plain(narrow)
    if wide in (Any, object, narrow) or narrow is Any:
        return True
    if len(choices := _choices(narrow)) > 1:
        return all(accepts(wide, each) for each in choices)
    if len(choices := _choices(wide)) > 1:
        return any(accepts(each, narrow) for each in choices)
    outer, inner = get_origin(wide) or wide, get_origin(narrow) or narrow
    if not (isinstance(outer, type) and isinstance(inner, type)):
        return True  # Only mypy can tell.
    if not _is_subclass(inner, outer):
        return False
    wanted, found = get_args(wide), get_args(narrow)
    if inner is tuple and found:
        if Ellipsis in found or outer is not tuple:
            return all(accepts(w, f) for w in wanted[:1] for f in found if f is not Ellipsis)
        if wanted and len(wanted) != len(found):
            return False
    pairs = zip(wanted, found, strict=False)
    return all(accepts(w, f) and (outer not in _INVARIANT or accepts(f, w)) for w, f in pairs)


def _is_subclass(inner: type, outer: type) -> bool:
    try:
        return issubclass(inner, (float, int) if outer is float else outer)
    except TypeError:  # A protocol, or a TypedDict.
        return True


def _plain(hint: Any) -> Any:
    return (
        NoneType if hint is None else get_args(hint)[0] if get_origin(hint) is Annotated else hint
    )


def _choices(hint: Any) -> tuple[Any, ...]:
    return get_args(hint) if get_origin(hint) in (Union, UnionType) else (hint,)
