"""A program's description, read back. No checksum covers its file, so all of it is checked."""

from functools import cache
from typing import Annotated, Any, Literal
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, TypeAdapter
from typing_extensions import TypedDict

from tidegate.diagnostics import ProgramError
from tidegate.plan.polars_types import polars_schema
from tidegate.runtime.history.description import Description, binding_from
from tidegate.runtime.history.plain import constant_from, schema_from
from tidegate.storage import disk
from tidegate.storage.folder import StateFolder
from tidegate.storage.programs import program_path, read_program

_Columns = Annotated[dict[str, Any], AfterValidator(lambda x: polars_schema(schema_from(x)))]


class _Duplicates(TypedDict):
    key: list[str]
    delay: int | None


class _Input(TypedDict):
    kind: Literal["stream", "table"]
    columns: _Columns
    time: str | None
    bound: bool
    schedule: str | None
    members: list[str]
    drop_duplicates: _Duplicates | None


class _Feed(TypedDict):
    stream: str
    columns: _Columns
    time: str | None
    timed_by_arrival: bool
    delay: int | None
    not_null: list[str]
    where: str | None
    settings: dict[str, Any]
    address: dict[str, Any] | None
    of_a_design: bool
    readings: list[str]
    enumerations: dict[str, list[Any]]


class _Rule(TypedDict):
    kind: str
    version: str | None
    text: str
    place: str | None


class _Program(TypedDict):
    zone: Annotated[str, AfterValidator(ZoneInfo)]
    params: dict[str, Annotated[list[Any], AfterValidator(constant_from)]]
    inputs: dict[str, _Input]
    feeds: dict[str, _Feed]
    sql: list[tuple[str, str]]
    design: str
    processed: list[str]
    rules: dict[str, _Rule]


def read_description(folder: StateFolder, start: int) -> Description:
    description: Description = read_program(folder, start)
    try:
        _shape().validate_python(description)
        for facts in description["inputs"].values():
            distinct = facts["drop_duplicates"] or {"key": ()}
            _require_columns(facts, facts["time"], *distinct["key"])
        for feed, facts in description["feeds"].items():
            own = description["inputs"][facts["stream"]]["columns"]
            _require_columns(facts, *own, *binding_from(feed, facts, "UTC").checked_columns)
    except (ArithmeticError, LookupError, OSError, ProgramError, TypeError, ValueError) as error:
        raise disk.damage(program_path(folder, start), "it does not describe a program") from error
    return description


@cache
def _shape() -> TypeAdapter[_Program]:
    return TypeAdapter(_Program)


def _require_columns(facts: Description, *names: str | None) -> None:
    if not facts["columns"].keys() >= set(filter(None, names)):
        raise LookupError(names)
