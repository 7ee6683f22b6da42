"""A TOML text as values, or the mistake in it at its place."""

import re
import tomllib
from typing import Any

from tidegate.diagnostics import ProgramError, Source, Span, mistake
from tidegate.project.files import offset_of
from tidegate.project.settings.toml_places import KEY

MAX_NESTING = 32

_DEEP_KEY = re.compile(rf"(?:^|[\[{{,])[ \t]*(?:(?>{KEY})[ \t]*\.[ \t]*){{{MAX_NESTING}}}", re.M)
"""The parser's time and memory follow the square of a key's parts."""


def parse_toml(source: Source) -> dict[str, Any]:
    if key := _DEEP_KEY.search(source.text):
        raise _too_deep(Span(source, *key.span()))
    start = Span(source, 0, 1)
    try:
        document = tomllib.loads(source.text)
    except tomllib.TOMLDecodeError as error:
        raise _syntax_mistake(source, error) from None
    except RecursionError:
        raise _too_deep(start) from None
    except ValueError:
        raise mistake("toml-syntax", "a number in this file has too many digits", start) from None
    values: list[Any] = [document]
    for _ in range(MAX_NESTING + 1):
        holders = (each.values() if isinstance(each, dict) else each for each in values)
        values = [x for holder in holders for x in holder if isinstance(x, dict | list)]
    if values:
        raise _too_deep(start)
    return document


def _too_deep(span: Span) -> ProgramError:
    message = f"this TOML is nested too deeply; the limit is {MAX_NESTING} levels"
    return mistake("limit", message, span, "use fewer tables and arrays inside each other")


def _syntax_mistake(source: Source, error: tomllib.TOMLDecodeError) -> ProgramError:
    message, _, where = str(error).rpartition(" (at ")
    start = len(source.text.rstrip())
    if numbers := re.findall(r"\d+", where):
        start = offset_of(source, *map(int, numbers))
    return mistake(
        "toml-syntax",
        f"this is not valid TOML: {message[0].lower()}{message[1:]}",
        Span(source, start, start + 1),
        'a setting is written as in url = "readings.csv", with text in quotes',
    )
