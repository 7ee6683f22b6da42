"""Misspelt names of `[services]` tables. Any name may be a service's, which only data shows."""

import re
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher

from tidegate.catalog import Catalog
from tidegate.diagnostics import Diagnostic, did_you_mean
from tidegate.project.settings.layers import Table

_NEARLY_THE_SAME = 0.8


def misspelt_services(
    tables: Sequence[Table], catalog: Catalog, *, whole_project: bool
) -> Iterator[Diagnostic]:
    devices = [each.name for each in catalog.design.devices.values()]
    known = [*(name for each in catalog.interfaces.values() for name in each), *devices]
    written = {name.casefold() for table in tables for name in table}
    makes_calls = catalog.interfaces or written.intersection(map(str.casefold, devices))
    for name, (layer, *_) in (each for table in tables for each in table.items()):
        if name.casefold() in map(str.casefold, known):
            continue
        if whole_project and not makes_calls:
            hint = did_you_mean(name, known) or "nothing calls a service, so remove the table"
        elif meant := next((each for each in known if _is_a_slip(name, each)), None):
            hint = f'did you mean `{meant}`? For a service of this name, write "{name}*"'
        else:
            continue
        message = f"there is no interface or device `{name}`"
        yield Diagnostic("unknown-name", message, layer.place(()), hint)


def _is_a_slip(name: str, known: str) -> bool:
    """Services are often named after their kind, as `fan2`, `fan-a`, or `meter` of `iMeter`."""
    name, known = name.casefold(), known.casefold()
    if name[:1] != known[:1] or re.sub("[a-z]", "", name) != re.sub("[a-z]", "", known):
        return False
    is_near = SequenceMatcher(None, name, known).ratio() >= _NEARLY_THE_SAME
    return is_near or sorted(name) == sorted(known)
