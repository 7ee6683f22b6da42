"""Rounds as tables: one for each stream, and an index from which the rounds can be rebuilt."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import groupby
from typing import Protocol
from zlib import crc32

import numpy as np
import polars as pl

from tidegate.columnar.arrays import Ints
from tidegate.connectors.decoding import joined
from tidegate.connectors.messages import Messages
from tidegate.frozen import frozen
from tidegate.storage import records
from tidegate.storage.entries import Entry, Mark, Received, Round, Rows
from tidegate.storage.history import columns
from tidegate.storage.history.columns import OWN, POSITION, SKIPPED, stored_name

HEAD = "entry"
_POSITIONS_AT_ONCE = 16_384
NOT_REJECTED = ("filtered", "duplicate", "no program read it", "no rows")
"""Reasons to skip a row. The last is for the one that stands for an empty table."""
FILTERED, _DUPLICATE, _UNREAD, _NO_ROWS = NOT_REJECTED


@frozen
class Decoded:
    rows: pl.DataFrame
    message: Ints
    """The index of each row's message. Every message has a row."""
    skipped: pl.Series
    """Why a row did not enter its stream. Its values are then NULL."""


Decode = Callable[[Messages, Ints], Decoded]
"""Takes messages, and when each arrived."""


class Decoders(Protocol):
    def at(self, position: int, feed: str) -> Decode | None:
        """Return how a feed was read at that point of the journal."""


_Placed = list[tuple[Entry, int]]
"""Entries, each with the position of its round."""


def index_rows(rounds: Sequence[Round], pause: Callable[[], None]) -> pl.DataFrame:
    places, heads = [], []
    for round_ in rounds:
        pause()
        for entry in round_:
            places.append((round_[0].position, entry.arrived))
            heads.append(json.dumps(_head(entry), separators=(",", ":")))
    positions, arrivals = np.array(places).T
    index = pl.DataFrame({POSITION: positions, columns.ARRIVED: arrivals, HEAD: heads})
    return index.cast({columns.ARRIVED: OWN[columns.ARRIVED]})


def checksum(messages: Messages) -> int:
    return crc32(b"".join(messages.payloads))


class Tabulation:
    """Gathers rounds, so that the messages of many are decoded in one call."""

    def __init__(self, decoders: Decoders) -> None:
        self._decoders = decoders
        self._groups: defaultdict[str, defaultdict[object, _Placed]]
        self._groups = defaultdict(lambda: defaultdict(list))

    def add(self, entry: Entry, round_position: int) -> None:
        key: object
        match entry.content:
            case Received(stream, feed, each) if len(each):
                decode = None if _passed_over(each) else self._decoders.at(entry.position, feed)
                alike = (each.partition, each.header, each.routes is None, each.offsets is None)
                key = decode, _passed_over(each), alike
            case Rows(stream, rows):
                key = tuple(rows.columns), tuple(rows.dtypes)
            case _:
                return
        self._groups[stream][key].append((entry, round_position))

    def tables(self) -> Iterator[tuple[str, pl.DataFrame]]:
        """Yield each stream's rows in order: in one table, unless a column changed its type."""
        for stream, groups in self._groups.items():
            frames = [self._frame(part) for placed in groups.values() for part in _parts(placed)]
            for table in _in_order(frames):
                yield stream, table

    def _frame(self, placed: _Placed) -> pl.DataFrame:
        first = placed[0][0]
        if isinstance(content := first.content, Received):
            is_passed_over = _passed_over(content.messages)
            decode = None if is_passed_over else self._decoders.at(first.position, content.feed)
            return _of_messages(placed, decode)
        return _of_rows(placed)


def _passed_over(messages: Messages) -> str | None:
    """Return why their source says that they are not to be decoded."""
    return _DUPLICATE if messages.duplicate else FILTERED if messages.stray else None


def _parts(placed: _Placed) -> Iterator[_Placed]:
    """Decoding takes several times the memory of what it decodes."""
    for _, part in groupby(placed, lambda each: each[0].position // _POSITIONS_AT_ONCE):
        yield list(part)


def _head(entry: Entry) -> records.Head:
    match content := entry.content:
        case Received(messages=messages):
            routes = {} if messages.routes is None else {"routes": True}
            return records.received_head(content) | routes | {"checksum": checksum(messages)}
        case Rows(stream, rows):
            return {"stream": stream, "rows": rows.height, "columns": rows.columns}
        case Mark(kind, details):
            return {"mark": kind, "details": details}


def _places(placed: _Placed, counts: Sequence[int]) -> tuple[Ints, Ints, Ints]:
    """Return the position, round and arrival of each entry, as often as its count says."""
    facts = np.array([(entry.position, round_, entry.arrived) for entry, round_ in placed])
    positions, rounds, arrivals = (np.repeat(column, counts) for column in facts.T)
    return positions, rounds, arrivals


def _own(values: dict[str, object]) -> pl.DataFrame:
    rows = pl.DataFrame(values)
    return rows.select(
        (pl.col(name) if name in values else pl.lit(None)).cast(type_).alias(name)
        for name, type_ in OWN.items()
    )


def _of_rows(placed: _Placed) -> pl.DataFrame:
    frames = [entry.content.rows for entry, _ in placed if isinstance(entry.content, Rows)]
    heights = np.array([frame.height for frame in frames])
    counts = np.maximum(heights, 1).tolist()
    positions, rounds, arrivals = _places(placed, counts)
    skipped = pl.Series([None, _NO_ROWS]).gather(np.repeat(heights == 0, counts).astype(np.int64))
    own = _own(
        {POSITION: positions, columns.ROUND: rounds, columns.ARRIVED: arrivals, SKIPPED: skipped}
    )
    rows = pl.concat([frame if frame.height else frame.clear(1) for frame in frames], rechunk=True)
    return own.hstack(rows.rename(stored_name).get_columns())


def _of_messages(placed: _Placed, decode: Decode | None) -> pl.DataFrame:
    batches = [e.content.messages for e, _ in placed if isinstance(e.content, Received)]
    messages, counts = joined(batches), list(map(len, batches))
    positions, rounds, arrivals = _places(placed, counts)
    positions += np.arange(len(messages)) - np.repeat(np.cumsum(counts) - counts, counts)
    own = _own(
        {
            POSITION: positions,
            columns.ROUND: rounds,
            columns.ARRIVED: arrivals,
            columns.ROUTE: messages.routes and _texts(messages.routes),
            columns.OFFSET: messages.offsets,
            columns.RAW: pl.Series(messages.payloads, dtype=pl.Binary),
        }
    ).with_columns(pl.lit(_texts([messages.partition]).item()).alias(columns.PARTITION))
    if decode is None:
        return own.with_columns(pl.lit(_passed_over(messages) or _UNREAD).alias(SKIPPED))
    decoded = decode(messages, arrivals)
    if len(decoded.message) > len(messages):
        first = pl.col(POSITION).is_first_distinct()
        own = own[decoded.message].with_columns(pl.when(first).then(pl.col(columns.RAW)))
    rows = decoded.rows.rename(stored_name)
    return own.with_columns(decoded.skipped.alias(SKIPPED)).hstack(rows.get_columns())


def _texts(texts: Sequence[str]) -> pl.Series:
    """A file's name may hold bytes that are not UTF-8, which Parquet's text cannot."""
    try:
        return pl.Series(texts, dtype=pl.String)
    except (UnicodeEncodeError, TypeError):
        return pl.Series([text.encode(errors="backslashreplace").decode() for text in texts])


def _in_order(frames: list[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    kinds: list[tuple[pl.Schema, list[pl.DataFrame]]] = []
    for frame in frames:
        for schema, members in kinds:
            if columns.agree(schema, frame.schema):
                schema.update(frame.schema)
                members.append(frame)
                break
        else:
            kinds.append((frame.schema, [frame]))
    tables = [columns.combined(members) for _, members in kinds]
    tables = [
        t if t[POSITION].is_sorted() else t.sort(POSITION, maintain_order=True) for t in tables
    ]
    if len(tables) == 1:
        yield tables[0]
        return
    owners = np.repeat(np.arange(len(tables)), [table.height for table in tables])
    order = np.concatenate([table[POSITION].to_numpy() for table in tables]).argsort(kind="stable")
    taken = [0] * len(tables)
    for owner, run in groupby(owners[order].tolist()):
        count = len(list(run))
        yield tables[owner].slice(taken[owner], count)
        taken[owner] += count
