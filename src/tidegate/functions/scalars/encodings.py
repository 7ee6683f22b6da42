"""Hexadecimal, base64 and hashes. Text is taken as its UTF-8 bytes."""

from __future__ import annotations

import hashlib
import zlib
from collections.abc import Callable
from dataclasses import replace

from tidegate.diagnostics import mistake
from tidegate.functions.casts import cast
from tidegate.functions.definition import ScalarFunction, define
from tidegate.functions.forms import Constant, Failure, Form, Rewrite, Site, constant
from tidegate.functions.lazy import pl
from tidegate.functions.sql.templates import Sql
from tidegate.plan.expressions import Expression
from tidegate.plan.types import BIGINT, BLOB, STRING, DataType

_BYTE_ON_SPARK = (
    "CASE WHEN {1} >= 0 AND {1} < length({0}) "
    "THEN CAST(conv(hex(substring({0}, TRY_CAST({1} AS INT) + 1, 1)), 16, 10) AS BIGINT) END"
)
_NOT_HEXADECIMAL = Failure("the text is not hexadecimal")


def _of_bytes(result: DataType, polars: Callable[[Site, pl.Expr], pl.Expr], sql: Sql) -> list[Form]:
    """Flink's functions take only text."""
    of_blob = replace(sql, both=None, spark=sql.on("spark"))
    return [
        Form(
            [type_],
            result,
            lambda site, x: polars(site, x.cast(pl.Binary)),
            sql=sql if type_ == STRING else of_blob,
        )
        for type_ in (STRING, BLOB)
    ]


def _hash(
    name: str,
    summary: str,
    result: DataType,
    digest: Callable[[bytes], object],
    sql: Sql,
    also: str = "",
) -> ScalarFunction:
    def polars(site: Site, data: pl.Expr) -> pl.Expr:
        # Polars has none of these hashes, so each distinct value is hashed in Python.
        def digests(values: pl.Series) -> pl.Series:
            distinct = values.drop_nulls().unique()
            hashed = pl.Series(map(digest, distinct.to_list()), dtype=site.dtype)
            return values.replace_strict(distinct, hashed, default=None, return_dtype=site.dtype)

        return data.map_batches(digests, site.dtype)

    return define(f"{name}(x)", summary, *_of_bytes(result, polars, sql), also=also)


def _hexadecimal_hash(name: str, also: str = "") -> ScalarFunction:
    def digest(data: bytes) -> str:
        return hashlib.new(name, data, usedforsecurity=False).hexdigest()

    on_spark = f"{name}({{0}})" if name in ("md5", "sha1") else f"sha2({{0}}, {name[3:]})"
    sql = Sql(f"{name.upper()}({{0}})", spark=on_spark)
    return _hash(name, f"The {name.upper()} digest, in hexadecimal.", STRING, digest, sql, also)


def _digits(x: pl.Expr, bits: int) -> pl.Expr:
    """Spell an integer's 64 bits with one digit for every so many, without leading zeros."""
    unsigned = x.reinterpret(signed=False)
    digits = [
        pl.lit("0123456789ABCDEF").str.slice(unsigned // pl.lit(2**shift, pl.UInt64) % 2**bits, 1)
        for shift in reversed(range(0, 64, bits))
    ]
    return pl.concat_str(digits).str.strip_chars_start("0").str.pad_start(1, "0")


def _from_base64(site: Site, text: pl.Expr) -> pl.Expr:
    bare = site.share(text.str.replace_many(["-", "_", "\n", "\r"], ["+", "/", "", ""]))
    padded = bare.str.pad_end((bare.str.len_bytes() + 3) // 4 * 4, "=")
    return padded.str.decode("base64", strict=False)


def _sha2(data: Expression, bits: Expression) -> Expression:
    if (function := _SHA2.get(constant(bits))) is None:
        message = f"there is no SHA-2 digest of {constant(bits)} bits"
        raise mistake("wrong-arguments", message, bits.span, "use 224, 256, 384 or 512")
    return function.call([data])


_SHA2 = {bits: _hexadecimal_hash(f"sha{bits}") for bits in (224, 256, 384, 512)}

FUNCTIONS = (
    define(
        "hex(x)",
        "An integer, a text or a BLOB in hexadecimal capitals.",
        Form([BIGINT], STRING, lambda _, x: _digits(x, 4), sql=Sql("HEX({0})")),
        *_of_bytes(
            STRING, lambda _, data: data.bin.encode("hex").str.to_uppercase(), Sql("HEX({0})")
        ),
        also="to_hex",
    ),
    define(
        "bin(x)",
        "An integer in binary.",
        Form([BIGINT], STRING, lambda _, x: _digits(x, 1), sql=Sql("BIN({0})")),
    ),
    define(
        "unhex(s)",
        "The BLOB that pairs of hexadecimal digits spell.",
        Form(
            [STRING],
            BLOB,
            lambda _, s: s.str.decode("hex", strict=False),
            [_NOT_HEXADECIMAL],
            sql=Sql(spark="try_to_binary(CASE WHEN length({0}) % 2 = 0 THEN {0} END, 'hex')"),
        ),
        also="from_hex",
    ),
    define(
        "hex_to_int(s)",
        "The integer that hexadecimal digits spell, with or without `0x`.",
        Form(
            [STRING],
            BIGINT,
            lambda _, s: s.str.replace("^0[xX]", "").str.to_integer(base=16, strict=False),
            [Failure("the text is not a hexadecimal BIGINT")],
        ),
    ),
    define(
        "get_byte(blob, n)",
        "Byte `n`, from 0, as 0 to 255.",
        Form(
            [BLOB, BIGINT],
            BIGINT,
            lambda _, blob, n: (
                pl.when(n >= 0)
                .then(blob.bin.get(n.clip(0, 2**31), null_on_oob=True))
                .cast(pl.Int64)
            ),
            [Failure("there is no such byte")],
            sql=Sql(spark=_BYTE_ON_SPARK),
        ),
    ),
    define(
        "to_base64(x)",
        "A text or a BLOB in base64.",
        *_of_bytes(
            STRING,
            lambda _, data: data.bin.encode("base64"),
            Sql("TO_BASE64({0})", spark=r"replace(base64({0}), '\r\n', '')"),
        ),
        also="base64",
    ),
    define(
        "from_base64(s)",
        "The BLOB that base64 spells. `decode` makes it a text.",
        Form([STRING], BLOB, _from_base64, [Failure("the text is not base64")]),
        also="unbase64",
    ),
    define("encode(s)", "The UTF-8 bytes of a text.", Rewrite([STRING], lambda s: cast(s, BLOB))),
    define("decode(blob)", "The text of UTF-8 bytes.", Rewrite([BLOB], lambda b: cast(b, STRING))),
    _hash(
        "crc32", "The CRC-32 checksum, as an integer.", BIGINT, zlib.crc32, Sql(spark="crc32({0})")
    ),
    _hexadecimal_hash("md5"),
    _hexadecimal_hash("sha1", also="sha"),
    *_SHA2.values(),
    define(
        "sha2(x, bits)",
        "One of the four above.",
        *(Rewrite([type_, Constant(BIGINT)], _sha2) for type_ in (STRING, BLOB)),
    ),
)
