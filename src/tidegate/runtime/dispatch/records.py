"""Requests as commands with ids, and commands as rows of the stream `actions`."""

import json

import polars as pl

from tidegate.catalog.built_in import ACTIONS_SCHEMA
from tidegate.columnar.digests import digests
from tidegate.plan.polars_types import INSTANT

PENDING, SENT, CONFIRMED, FAILED = "pending", "sent", "confirmed", "failed"
EXPIRED, SUPPRESSED, DRY_RUN = "expired", "suppressed", "dry-run"

_KEPT = ("time", "rule", "action", "args", "kind", "key", "version", "evidence", "device")


def commands_of(requests: pl.DataFrame) -> pl.DataFrame:
    """Give each request its `id`, its `target`, and the `reason` why it is not to be sent."""
    targets = _targets(requests)
    # Only the last two hold text from messages, and the length tells where one of them ends.
    parts = [requests["rule"], requests["action"], targets.str.len_bytes(), targets]
    joined = pl.concat_str([*map(pl.lit, parts), pl.lit(requests["cause"])], separator="\x1f")
    return pl.DataFrame(
        [
            *(requests[name] for name in (*_KEPT, "instance", "attributes")),
            digests(pl.select(joined).to_series()).alias("id"),
            targets.alias("target"),
            either(requests["suppressed"], requests["unmatched"]).alias("reason"),
        ]
    )


def recorded(requests: pl.DataFrame) -> pl.DataFrame:
    """Return the `actions` rows of requests that are not to be delivered."""
    return first_rows(commands_of(requests), DRY_RUN)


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
        "time": pl.Series([now]).cast(INSTANT).new_from_index(0, height),
        "status": repeated(status, height),
        "reason": repeated(reason, height),
    }
    return _rows(commands, changed)


def repeated(text: str | pl.Series | None, height: int) -> pl.Series:
    if isinstance(text, pl.Series):
        return text
    return pl.Series([text], dtype=pl.String).new_from_index(0, height)


def either(first: pl.Series, second: pl.Series | None) -> pl.Series:
    """Fill the NULLs of one column from another."""
    if second is None or not second.count():
        return first
    return first.zip_with(first.is_not_null(), second)


def _rows(commands: pl.DataFrame, changed: dict[str, pl.Series]) -> pl.DataFrame:
    return pl.DataFrame(
        [changed[n].alias(n) if n in changed else commands[n] for n in ACTIONS_SCHEMA.names]
    )


def _targets(requests: pl.DataFrame) -> pl.Series:
    endings = "/" + requests["instance"]
    if endings.has_nulls():
        selectors = requests["attributes"].filter(endings.is_null()).unique().drop_nulls()
        spelt = pl.Series([_spelt(selector) for selector in selectors], dtype=pl.String)
        chosen = requests["attributes"].replace_strict(selectors, spelt, default="")
        endings = either(endings, chosen)
    return requests["device"] + endings


def _spelt(selector: str) -> str:
    pairs = [
        f"{name}={value if isinstance(value, str) else json.dumps(value)}"
        for name, value in json.loads(selector).items()
    ]
    return f"/{','.join(pairs)}" if pairs else ""
