"""Requests as commands with ids, and commands as rows of the stream `actions`."""

import json
from functools import lru_cache

import numpy as np
import polars as pl

from tidegate.catalog.built_in import ACTIONS_SCHEMA
from tidegate.columnar.digests import digests
from tidegate.columnar.frames import as_column, framed
from tidegate.plan.polars_types import INSTANT

PENDING, SENT, CONFIRMED, FAILED = "pending", "sent", "confirmed", "failed"
EXPIRED, SUPPRESSED, DRY_RUN = "expired", "suppressed", "dry-run"

_FEW = 256
_KEPT = ("time", "rule", "action", "args", "kind", "key", "version", "evidence", "device")
_TEXTS = (*_KEPT[1:], "instance", "attributes", "id", "target", "reason")
QUEUED = pl.Schema(
    [
        ("time", INSTANT),
        *((name, pl.String()) for name in _TEXTS),
        ("expires", pl.Int64()),
        ("again", pl.Boolean()),
    ]
)
"""The columns of a command that waits. With `again`, what becomes of it is not recorded."""
_SPACE, _SLASH = pl.Series([" "]), pl.Series(["/"])
"""To add a Series takes a few microseconds, and to put a `str` in front a few hundred."""


def commands_of(requests: pl.DataFrame) -> pl.DataFrame:
    """Give each request its `id`, its `target`, and the `reason` why it is not to be sent."""
    targets = _targets(requests)
    command = requests["rule"] + _SPACE + requests["action"] + _SPACE + targets
    return framed(
        [
            *map(requests.get_column, (*_KEPT, "instance", "attributes")),
            digests(command, requests["cause"]).alias("id"),
            targets.alias("target"),
            either(requests["suppressed"], requests["unmatched"]).alias("reason"),
        ]
    )


def first_rows(commands: pl.DataFrame, status: str | pl.Series) -> pl.DataFrame:
    """Return the row with which each command enters `actions`. A `reason` suppresses it."""
    statuses, reasons = repeated(status, commands.height), commands["reason"]
    if reasons.count():
        statuses = statuses.zip_with(reasons.is_null(), repeated(SUPPRESSED, commands.height))
    return _rows(commands, {"status": statuses})


def later_rows(
    commands: pl.DataFrame, now: int, status: str | pl.Series, reason: str | pl.Series | None = None
) -> pl.DataFrame:
    height = commands.height
    changed = {
        "time": as_column(np.full(height, now, np.int64)).cast(INSTANT),
        "status": repeated(status, height),
        "reason": repeated(reason, height),
    }
    return _rows(commands, changed)


def repeated(text: str | pl.Series | None, height: int) -> pl.Series:
    if isinstance(text, pl.Series):
        return text
    return _single(text).new_from_index(0, height)


def distinct(texts: pl.Series) -> list[str]:
    """Return them in order of first appearance. Most batches have just one."""
    if len(texts) <= _FEW:
        return list(dict.fromkeys(texts.to_list()))
    if (texts == texts.slice(0, 1)).all():
        return texts.slice(0, 1).to_list()
    return texts.unique(maintain_order=True).to_list()


def either(first: pl.Series, second: pl.Series | None) -> pl.Series:
    """Fill the NULLs of one column from another."""
    if second is None or not (second.count() and first.has_nulls()):
        return first
    return first.zip_with(first == first, second)


@lru_cache(64)
def _single(text: str | None) -> pl.Series:
    return pl.Series([text], dtype=pl.String)


def _rows(commands: pl.DataFrame, changed: dict[str, pl.Series]) -> pl.DataFrame:
    return framed(
        [
            changed[name].alias(name) if name in changed else commands.get_column(name)
            for name in ACTIONS_SCHEMA.names
        ]
    )


def _targets(requests: pl.DataFrame) -> pl.Series:
    endings, attributes = _SLASH + requests["instance"], requests["attributes"]
    if endings.has_nulls():
        selectors = distinct(
            attributes.filter(endings.is_null()) if endings.count() else attributes
        )
        if len(selectors) == 1:
            chosen = repeated(_spelt(selectors[0]), requests.height)
        else:
            spelt = pl.Series([_spelt(selector) for selector in selectors], dtype=pl.String)
            chosen = attributes.replace_strict(selectors, spelt, default="")
        endings = either(endings, chosen) if endings.count() else chosen
    return requests["device"] + endings


@lru_cache(256)
def _spelt(selector: str) -> str:
    pairs = [
        f"{name}={value if isinstance(value, str) else json.dumps(value)}"
        for name, value in json.loads(selector).items()
    ]
    return f"/{','.join(pairs)}" if pairs else ""
