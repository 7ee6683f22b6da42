"""What is left of a binding when a flag or a profile gives it another URL."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

from tidegate.connectors.registry import scheme_of
from tidegate.formats.settings import format_named_by
from tidegate.project.settings.layers import Stack, deciding

DATABASE_SERVERS = ("postgresql", "postgres")
_DATABASES = (*DATABASE_SERVERS, "sqlite")


def without_overridden(stack: Stack, known: Collection[str]) -> Stack:
    """Drop the settings that belonged to a URL that another has replaced.

    Those are a broker's own, such as its password, and a format that the new name contradicts.
    """
    top = deciding(stack, "url")
    if top is None:
        return stack
    at = stack.index(top)
    had_url = any("url" in layer.values for layer in stack[:at])
    was_live = had_url and any(_has_a_connector(layer.values) for layer in stack[:at])
    names_format = had_url and format_named_by(str(top.values["url"])) is not None

    def stays(key: str) -> bool:
        return not names_format if key == "format" else key in known or not was_live

    below = (
        replace(layer, values={key: value for key, value in layer.values.items() if stays(key)})
        for layer in stack[:at]
    )
    return (*below, *stack[at:])


def is_endless(values: Mapping[str, Any]) -> bool:
    is_database = scheme_of(str(values.get("url"))) in _DATABASES
    return bool(values.get("rising")) or (_has_a_connector(values) and not is_database)


def _has_a_connector(values: Mapping[str, Any]) -> bool:
    url = values.get("url")
    return bool(values.get("follow")) or (isinstance(url, str) and scheme_of(url) != "file")
