"""The settings that an action's binding has, whatever carries its commands."""

import re
from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import AfterValidator, Field

from tidegate.connectors.programs import Arguments
from tidegate.connectors.registry import scheme_of
from tidegate.connectors.settings import Duration
from tidegate.diagnostics import ProgramError
from tidegate.formats.durations import parse_duration
from tidegate.formats.settings import Settings
from tidegate.project.actions.binding import Rate

NEVER = "never"
MEANS = ("url", "python", "program")
"""A binding has one of these."""

_RATE = re.compile(r"\s*(\d{1,6})\s*(?:/|per\s)\s*(\S.*)", re.IGNORECASE)


def rate_of(text: str) -> Rate:
    found = _RATE.fullmatch(text)
    if found and int(found[1]):
        length = found[2] if found[2][0].isdigit() else f"1 {found[2]}"
        if period := _length(length):
            return Rate(int(found[1]), period, text)
    raise ValueError('write it like "10 per min", or "1 per 30 s"')


def _length(text: str) -> int | None:
    try:
        return parse_duration(text)
    except ProgramError:
        return None


def _rate(text: str) -> str:
    return rate_of(text).text


def _positive(text: str) -> str:
    if not _length(text):
        raise ValueError("it must be longer than 0 s")
    return text


def _expiry(text: str) -> str:
    if text.lower() != NEVER and not _length(text):
        raise ValueError(f'write a length of time, such as "2 min", or "{NEVER}"')
    return text.lower()


Length = Annotated[Duration, AfterValidator(_positive)]


class ConfirmSettings(Settings):
    stream: str | None = Field(
        default=None, alias="from", description="The stream of reports. By default, the device."
    )
    when: str = Field(
        default="TRUE",
        description="A SQL condition on a report. `{level}` or `args.level` is the command's "
        "own value.",
    )
    within: Length = Field(default="10 s", description="How long to wait after sending.")
    retries: Annotated[int, Field(ge=0, le=100)] = Field(
        default=0, description="How many more times to send it, under the same id."
    )


class ActionSettings(Settings):
    url: str | None = Field(
        default=None,
        description="A file, `sim://`, or any connector's URL, whose own settings go beside it.",
    )
    python: Any = Field(
        default=None,
        description='`"module:function"`, from the project\'s folder or an installed package.',
    )
    program: Arguments | None = Field(
        default=None, description="A program and its arguments, as a list. No shell reads it."
    )
    timeout: Length = Field(
        default="30 s",
        description="How long a program or a function may take before the action is `failed`.",
    )
    payload: Any = Field(
        default=None,
        description="A template for the message. Without one it is the arguments, as JSON.",
    )
    expires: Annotated[str, AfterValidator(_expiry)] | None = Field(
        default=None,
        description="How long after its message arrived, or its scheduled time, a command may "
        'still be sent, or `"never"`. By default 5 min, and never for a '
        "notification.",
    )
    confirm: ConfirmSettings | None = None
    rate: Annotated[str, AfterValidator(_rate)] | None = Field(
        default=None, description='The most commands to one target, such as `"1 per 30 s"`.'
    )


def means_of(values: Mapping[str, object]) -> str | None:
    """Return `python`, `program` or a URL's scheme."""
    key = next((key for key in MEANS if key in values), None)
    return scheme_of(str(values[key])) if key == "url" else key
