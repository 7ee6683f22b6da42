"""The settings of `modbus://HOST:PORT` and `modbus:///SERIAL/PORT`."""

from collections.abc import Collection, Sequence
from functools import cached_property
from typing import Annotated, Literal

from pydantic import Field, ValidationInfo, field_validator, model_validator

from tidegate.catalog.inputs import WITHDRAWN
from tidegate.connectors.address import Address
from tidegate.connectors.field.members import check_members, require_free_names
from tidegate.connectors.modbus.registers import ADDRESSES, Order, Register
from tidegate.connectors.settings import (
    AnyCase,
    Duration,
    InputSettings,
    MessageOutput,
    Url,
    seconds,
)
from tidegate.formats.settings import Settings
from tidegate.plan.types import STRING, TIMESTAMP, Schema

_SERIAL = "modbus:///"
_RTU_UNITS = range(1, 248)
_SHORTEST = 0.01
_TIMEOUT = Field("1 s", description="How long a unit may take to answer.")


class Unit(Settings):
    unit: int = Field(ge=0, le=255, description="Its number.")
    base: int = Field(0, ge=0, lt=ADDRESSES, description="What is added to each address.")

    @model_validator(mode="before")
    @classmethod
    def _from_a_number(cls, values: object) -> object:
        return {"unit": values} if isinstance(values, int) else values


class Modbus(Settings):
    url: Url
    framing: Annotated[Literal["tcp", "rtu"] | None, AnyCase] = Field(
        None, description="`rtu` for a gateway that passes a serial line's bytes on as they are."
    )
    units: dict[str, Unit] = Field(
        default_factory=lambda: {"1": Unit(unit=1, base=0)},
        min_length=1,
        description="A unit's number, a list of them, or a table of them by id. The default is 1.",
    )
    registers: dict[str, Register] = Field(
        default_factory=dict,
        validate_default=True,
        description="The map: for each column, its address and its type.",
    )
    word_order: Order = Field(
        "big", description="`little` if a long value's low register comes first."
    )
    byte_order: Order = Field("big", description="`little` if a register's low byte comes first.")
    baud: int = Field(19200, ge=50, le=4_000_000, description="The serial line's speed.")
    parity: Annotated[Literal["even", "odd", "none"], AnyCase] = Field(
        "even", description="`even`, `odd` or `none`."
    )
    stop_bits: int = Field(1, ge=1, le=2, description="1 or 2.")
    echo: bool = Field(False, description="Whether the adapter hears what it sends itself.")
    timeout: Duration = _TIMEOUT

    @field_validator("url")
    @classmethod
    def _is_a_line(cls, url: str) -> str:
        if _serial_port(url) is None:
            address = Address.parse(url)
            if address.path or address.username:
                raise ValueError("write it as modbus://HOST:PORT, and give the unit in `units`")
        return url

    @field_validator("framing")
    @classmethod
    def _suits_the_line(cls, framing: str | None, info: ValidationInfo) -> str | None:
        if framing == "tcp" and _serial_port(info.data.get("url", "")):
            raise ValueError("a serial line is always `rtu`")
        return framing

    @field_validator("units", mode="before")
    @classmethod
    def _by_id(cls, units: object) -> object:
        units = [units] if isinstance(units, int | str) else units
        if not isinstance(units, list):
            return units
        return {str(each): {"unit": each} for each in units}

    @field_validator("units")
    @classmethod
    def _can_answer(cls, units: dict[str, Unit], info: ValidationInfo) -> dict[str, Unit]:
        require_free_names(units, ())
        is_rtu = info.data.get("framing") == "rtu" or _serial_port(info.data.get("url", ""))
        if is_rtu and any(each.unit not in _RTU_UNITS for each in units.values()):
            raise ValueError("on a serial line a unit is from 1 to 247; 0 would be all of them")
        return units

    @field_validator("registers")
    @classmethod
    def _exist(cls, registers: dict[str, Register], info: ValidationInfo) -> dict[str, Register]:
        if not registers:
            raise ValueError('name each, as in { volts = { address = 0, type = "float32" } }')
        require_free_names(registers, ("ts", "id", WITHDRAWN))
        base = max((each.base for each in info.data.get("units", {}).values()), default=0)
        for name, register in registers.items():
            if base + register.end > ADDRESSES:
                raise ValueError(f"`{name}` goes past the last address, {ADDRESSES - 1}")
        return registers

    @field_validator("timeout", "poll", check_fields=False)
    @classmethod
    def _is_long_enough(cls, duration: str) -> str:
        if seconds(duration) < _SHORTEST:
            raise ValueError("it must be at least 10 ms")
        return duration

    @cached_property
    def serial_port(self) -> str | None:
        return _serial_port(self.url)

    @property
    def place(self) -> str:
        return self.serial_port or Address.parse(self.url).place

    @cached_property
    def map(self) -> dict[str, Register]:
        """The registers, each with its order of words and bytes."""
        return {
            name: register.model_copy(
                update={
                    "word_order": register.word_order or self.word_order,
                    "byte_order": register.byte_order or self.byte_order,
                }
            )
            for name, register in self.registers.items()
        }


class ModbusInput(Modbus, InputSettings):
    poll: Duration = Field("1 s", description="How often to read each unit.")
    max_gap: int = Field(
        0, ge=0, le=123, description="How many unmapped addresses one request may span."
    )
    max_read: int = Field(
        125, ge=1, le=125, description="The most registers in one request; 16 times as many bits."
    )

    @property
    def withdrawable(self) -> Collection[str]:
        return self.registers

    def columns(self) -> Schema:
        own = ((name, register.column_type) for name, register in self.registers.items())
        return Schema.of([("ts", TIMESTAMP), ("id", STRING), *own])


class ModbusOutput(Modbus, MessageOutput):
    timeout: Duration = _TIMEOUT
    write_multiple: bool = Field(
        False, description="Use functions 15 and 16 even for one address, in place of 5 and 6."
    )

    @property
    def writable(self) -> list[str]:
        return [name for name, each in self.registers.items() if each.table in ("holding", "coil")]

    @field_validator("registers")
    @classmethod
    def _can_be_written(cls, registers: dict[str, Register]) -> dict[str, Register]:
        if all(each.table in ("input", "discrete") for each in registers.values()):
            raise ValueError("only the tables `holding` and `coil` can be written")
        return registers

    def check_members(self, names: Sequence[str] | None) -> None:
        check_members(names, self.writable, "registers")


def _serial_port(url: str) -> str | None:
    is_serial = url.lower().startswith(_SERIAL) and len(url) > len(_SERIAL)
    return url[len(_SERIAL) - 1 :] if is_serial else None
