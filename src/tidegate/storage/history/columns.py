"""The columns that history keeps beside a stream's own."""

import re

import polars as pl

from tidegate.plan.polars_types import INSTANT

POSITION = "_position"
ROUND = "_round"
ARRIVED = "_arrived"
PARTITION = "_partition"
ROUTE = "_route"
OFFSET = "_offset"
RAW = "_raw"
"""The message's bytes, on the first of its rows."""
SKIPPED = "_skipped"
"""Why a row did not enter the stream. Its own columns are then NULL."""

OWN = pl.Schema(
    {
        POSITION: pl.Int64(),
        ROUND: pl.Int64(),
        ARRIVED: INSTANT,
        PARTITION: pl.String(),
        ROUTE: pl.String(),
        OFFSET: pl.Int64(),
        RAW: pl.Binary(),
        SKIPPED: pl.String(),
    }
)

_LIKE_OWN = re.compile(f"_*({'|'.join(OWN)})", re.IGNORECASE)


def stored_name(column: str) -> str:
    """Give a stream's column one more `_` where it could be taken for one of these."""
    return f"_{column}" if _LIKE_OWN.fullmatch(column) else column


def agree(first: pl.Schema, second: pl.Schema) -> bool:
    """Whether one file can hold rows of both."""
    known = {name.casefold(): (name, type_) for name, type_ in first.items()}
    return all(known.get(column[0].casefold(), column) == column for column in second.items())


def combined(frames: list[pl.DataFrame]) -> pl.DataFrame:
    rows = pl.concat(frames, how="diagonal")
    return rows.select(*(name for name in rows.columns if name not in OWN), *OWN)
