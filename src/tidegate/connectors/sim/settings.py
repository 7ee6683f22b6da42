"""What can be said of simulated devices. All of it is optional."""

from datetime import datetime, time
from typing import Annotated, Any, Literal
from urllib.parse import parse_qsl, urlsplit

from pydantic import AfterValidator, Field, JsonValue, model_validator

from tidegate.connectors.settings import Duration, InputSettings, OutputSettings, seconds
from tidegate.formats.settings import Reading, Settings

MAX_INSTANCES = 1_000_000
_ABOUT_REAL_MESSAGES = (*Reading.model_fields, "where")


def _not_zero(duration: str) -> str:
    if seconds(duration) < 0.001:
        raise ValueError("it must be at least 1 ms")
    return duration


def _plausible(start: datetime) -> datetime:
    if not 1980 <= start.year < 3000:
        raise ValueError("it must be between the years 1980 and 2999")
    return start


def _of_one_kind(values: list[JsonValue]) -> list[JsonValue]:
    if len({(isinstance(each, list), isinstance(each, dict)) for each in values}) > 1:
        raise ValueError("they must be all single values, all lists or all tables")
    return values


Length = Annotated[Duration, AfterValidator(_not_zero)]
Share = Annotated[float, Field(ge=0, le=1)]
Finite = Annotated[float, Field(allow_inf_nan=False)]
Choices = Annotated[list[JsonValue], Field(min_length=1), AfterValidator(_of_one_kind)]


class Signal(Settings):
    """How one value moves. For a Boolean, `low` and `high` are the chance that it is true."""

    low: Finite | None = Field(default=None, description="The bottom of the daily curve.")
    high: Finite | None = Field(default=None, description="Its top.")
    peak: time | None = Field(default=None, description="The time of day of that top.")
    noise: Annotated[Finite, Field(ge=0)] | None = Field(
        default=None, description="The most that one reading strays."
    )
    hold: Length | None = Field(
        default=None,
        description="How long a Boolean or a choice lasts, and how slowly a number drifts.",
    )
    chance: Share = Field(
        default=1, description="The share of reports that have this value at all."
    )
    values: Choices | None = Field(default=None, description="Choose among these.")
    ahead: Duration | None = Field(
        default=None, description="A time up to this far ahead, also as text."
    )
    counter: bool | None = Field(
        default=None, description="The number only rises, by between `low` and `high` an hour."
    )


class Faults(Settings):
    silence: Share = Field(
        default=0,
        description="The share of devices that drop out after a while, for `outage`, and again "
        "after twice that.",
    )
    late: Share = Field(
        default=0,
        description="The share of messages that arrive between a minute and ten reports late.",
    )
    garbage: Share = Field(
        default=0,
        description="The share of messages that are cut off, are not text, or are of another kind.",
    )
    clock: Share = Field(
        default=0,
        description="The share of devices with a wrong clock: in turn 30 s fast, 10 min slow, 2 "
        "hr fast and a year slow.",
    )
    outage: Length | None = Field(
        default=None, description="How long a silence lasts. By default, 60 reports."
    )


class SimInput(InputSettings):
    instances: Annotated[int, Field(ge=1, le=MAX_INSTANCES)] | None = Field(
        None, description="How many devices there are. The default is those declared, or 10."
    )
    every: Length | None = Field(
        None,
        description="How often each one reports. By default half the shortest period that "
        "samples it, or 10 s.",
    )
    attributes: dict[str, Choices | Annotated[int, Field(ge=1, le=MAX_INSTANCES)]] = Field(
        default_factory=dict,
        description="For `id` or an attribute, its values or how many it has. By default an "
        "enumeration's values, or made-up ones.",
    )
    signals: dict[str, Signal] = Field(
        default_factory=dict, description="For a source or a field, how its value moves."
    )
    faults: Faults = Field(default_factory=Faults, description="What goes wrong, and how often.")
    seed: Annotated[int, Field(ge=0, lt=2**63)] | None = Field(
        None, description="Equal seeds give equal readings. The default is 0."
    )
    speed: Annotated[Finite, Field(gt=0)] | Literal["max"] | None = Field(
        None, description='How many times faster than real time, or `"max"`. The default is 1.'
    )
    start: Annotated[datetime, AfterValidator(_plausible)] | None = Field(
        None, description="When it starts. By default now at speed 1, and else 2024-01-01."
    )
    duration: Length | None = Field(
        None, description="How long it lasts, on its own clock. By default, for ever."
    )

    @model_validator(mode="before")
    @classmethod
    def _with_query(cls, values: dict[str, Any]) -> dict[str, Any]:
        """It may stand in for a real input, whose settings describe other messages."""
        values = {key: value for key, value in values.items() if key not in _ABOUT_REAL_MESSAGES}
        for key, value in parse_qsl(urlsplit(str(values.get("url"))).query):
            if key in Faults.model_fields and isinstance(faults := values.get("faults", {}), dict):
                values["faults"] = faults | {key: value}
            else:
                values[key] = value
        return values


class SimOutput(OutputSettings):
    effects: dict[str, dict[str, JsonValue]] = Field(
        default_factory=dict, description="For each method, what it does to which readings."
    )
    payload: JsonValue = Field(None, description="Ignored, so that it can stand in for any output.")
