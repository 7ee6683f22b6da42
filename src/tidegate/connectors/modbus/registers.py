"""One entry of a register map."""

import struct
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from tidegate.connectors.settings import AnyCase
from tidegate.formats.settings import Settings
from tidegate.plan.types import BIGINT, BOOLEAN, DOUBLE, STRING, DataType

ADDRESSES = 65_536
BIT_TABLES = ("coil", "discrete")
_CODES = {
    "int16": "h",
    "uint16": "H",
    "int32": "i",
    "uint32": "I",
    "int64": "q",
    "uint64": "Q",
    "float32": "f",
    "float64": "d",
    "bool": "H",
}

Order = Annotated[Literal["big", "little"], AnyCase]
Table = Annotated[Literal["holding", "input", "coil", "discrete"], AnyCase]
Type = Annotated[
    Literal[
        "int16", "uint16", "int32", "uint32", "int64", "uint64",
        "float32", "float64", "bool", "string",
    ],
    AnyCase,
]  # fmt: skip


class Register(Settings):
    address: int = Field(
        ge=0, lt=ADDRESSES, description="As it is sent, from 0. A manual's 40001 is 0."
    )
    table: Table = Field("holding", description="`holding`, `input`, `coil` or `discrete`.")
    type: Type | None = Field(
        None, description="How it is read. The default is `uint16`, or `bool` for a bit."
    )
    length: int | None = Field(
        None, ge=1, le=123, description="For a string, its registers, of two characters each."
    )
    bit: int | None = Field(None, ge=0, le=15, description="One bit of it. The lowest is 0.")
    scale: float = Field(1, allow_inf_nan=False, description="What the number is multiplied by.")
    offset: float = Field(0, allow_inf_nan=False, description="What is added after that.")
    missing: int | float | None = Field(
        None, description="The number, before scaling, by which the device says that it has none."
    )
    word_order: Order | None = Field(None, description="In place of the binding's.")
    byte_order: Order | None = Field(None, description="In place of the binding's.")

    @model_validator(mode="before")
    @classmethod
    def _from_an_address(cls, values: object) -> object:
        return {"address": values} if isinstance(values, int) else values

    @model_validator(mode="after")
    def _is_coherent(self) -> Self:
        if self.table in BIT_TABLES and (self.kind != "bool" or self.bit is not None):
            raise ValueError(f"a `{self.table}` is one bit, so it takes no `type` or `bit`")
        if self.bit is not None and self.kind != "bool":
            raise ValueError("`bit` makes it a `bool`, so leave `type` out")
        if (self.kind == "string") != (self.length is not None):
            raise ValueError('`type = "string"` and `length` go together')
        if self.kind in ("bool", "string") and (self.is_scaled or self.missing is not None):
            raise ValueError("only a number takes `scale`, `offset` and `missing`")
        if not self.scale:
            raise ValueError("`scale` cannot be 0")
        if self.missing is not None:
            try:
                struct.pack(f">{self.code}", self.missing)
            except (struct.error, OverflowError):
                raise ValueError(f"a {self.kind} is never {self.missing}") from None
        return self

    @property
    def kind(self) -> str:
        is_bit = self.table in BIT_TABLES or self.bit is not None
        return self.type or ("bool" if is_bit else "uint16")

    @property
    def code(self) -> str:
        """Its format for `struct`."""
        return f"{2 * self.length}s" if self.length else _CODES[self.kind]

    @property
    def size(self) -> int:
        return struct.calcsize(f">{self.code}") // 2

    @property
    def end(self) -> int:
        return self.address + self.size

    @property
    def is_scaled(self) -> bool:
        return (self.scale, self.offset) != (1, 0)

    @property
    def column_type(self) -> DataType:
        if self.kind in ("bool", "string"):
            return BOOLEAN if self.kind == "bool" else STRING
        is_whole = "int" in self.kind and self.scale % 1 == self.offset % 1 == 0
        return BIGINT if is_whole else DOUBLE

    @property
    def byte_places(self) -> list[int]:
        """Where on the wire each of its bytes is, from the most significant."""
        is_reversed = self.word_order == "little" and self.kind != "string"
        halves = (1, 0) if self.byte_order == "little" else (0, 1)
        words = range(self.size)[:: -1 if is_reversed else 1]
        return [2 * word + half for word in words for half in halves]
