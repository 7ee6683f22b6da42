"""Which binding serves a reference. References come from data, so they only ever choose."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from dataclasses import field, replace
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from tidegate.connectors.settings import seconds
from tidegate.frozen import frozen

if TYPE_CHECKING:
    from tidegate.connectors.live import Site
    from tidegate.connectors.services.calls import Caller, ServiceSettings

LIMITS = ("timeout", "retries", "concurrency")
ORIGIN = r"(?i)([a-z][a-z0-9+.-]*)://([a-z0-9*._-]+)(:(?:\d+|\*))?"
_PLAIN_URL = r"(?i)([a-z][a-z0-9+.-]*://[a-z0-9._-]+(?::\d+)?)(?:/[\w./~%=?&:+-]*)?"


@frozen
class ServiceBinding:
    """One table of `[services]`. With no `open`, it only sets limits or allows URLs."""

    name: str
    settings: ServiceSettings
    open: Callable[[ServiceSettings, Site], Caller] | None = None
    base: Path = Path()
    allowed: Mapping[str, ServiceBinding] = field(default_factory=dict)
    """By origin, what calls the references that are URLs there."""

    @cached_property
    def timeout(self) -> float:
        return seconds(self.settings.timeout)

    def for_url(self, reference: str) -> ServiceBinding | None:
        if url := re.fullmatch(_PLAIN_URL, reference):
            for origin, binding in self.allowed.items():
                if _pattern(origin).fullmatch(url[1]):
                    settings = binding.settings.model_copy(update={"url": reference})
                    return replace(binding, name=reference, settings=settings)
        return None


@frozen
class ServiceDirectory:
    tables: Mapping[str, ServiceBinding] = field(default_factory=dict)
    """By the name of a service, a pattern of names or an interface, in lower case."""
    implied: Mapping[tuple[str, str], ServiceBinding] = field(default_factory=dict)
    """By relation and interface, for the services that the relation's input discovers."""

    def find(self, service: str, interface: str, relation: str) -> ServiceBinding | None:
        """The nearest table says how it is called, and the nearest that sets a limit sets it."""
        name, general = service.casefold(), self.tables.get(interface.casefold())
        patterns = sorted((key for key in self.tables if "*" in key), key=len, reverse=True)
        found = [
            self.tables.get(name),
            general and general.for_url(service),
            *(self.tables[key] for key in patterns if fnmatchcase(name, key)),
            general,
            self.implied.get((relation, interface)),
        ]
        chain = list(filter(None, found))
        if (binding := next((each for each in chain if each.open), None)) is None:
            return None
        limits = {
            limit: getattr(each.settings, limit)
            for each in reversed(chain)
            for limit in each.settings.model_fields_set.intersection(LIMITS)
        }
        return replace(binding, settings=binding.settings.model_copy(update=limits))


def _pattern(origin: str) -> re.Pattern[str]:
    """A `*` never spans a dot, and in an address or a port it stands only for digits."""
    scheme, _, place = origin.partition("://")
    host, colon, port = place.partition(":")
    label = r"\d+" if re.fullmatch(r"[\d.*]+", host) else "[a-z0-9_-]*"
    parts = re.escape(f"{scheme}://{host}").replace(r"\*", label), port.replace("*", r"\d+")
    return re.compile(colon.join(parts), re.IGNORECASE)
