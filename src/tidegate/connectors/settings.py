"""The settings of a binding, from `tidegate.toml`, `WITH (...)` or the command line."""

from typing import Annotated

from pydantic import AfterValidator, Field

from tidegate.diagnostics import ProgramError
from tidegate.formats.durations import parse_duration
from tidegate.formats.settings import Reading, Writing


def _duration(text: str) -> str:
    try:
        parse_duration(text)
    except ProgramError as error:
        (problem,) = error.diagnostics
        raise ValueError("; ".join(filter(None, [problem.message, problem.hint]))) from None
    return text


Duration = Annotated[str, AfterValidator(_duration)]
Url = Annotated[str, Field(min_length=1)]


class InputSettings(Reading):
    url: Url
    time: str | None = None
    delay: Duration | None = None
    where: str | None = None
    drop_duplicates: bool | list[str] = False


class OutputSettings(Writing):
    url: Url
