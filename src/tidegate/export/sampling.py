"""Reads the start of each file, as a run would, to settle what an export has to fix."""

from collections.abc import Collection, Iterator
from contextlib import closing
from itertools import islice

import polars as pl

from tidegate.columnar.arrays import integers
from tidegate.connectors import Chunk, Reader
from tidegate.connectors.files.input import FileReader
from tidegate.dialects.dialect import Dialect
from tidegate.engines.embedded.feeds import FeedClock
from tidegate.formats.chunks import SchemaWidened
from tidegate.formats.records import Batch
from tidegate.plan.types import Schema
from tidegate.plan.windows import MILLISECOND
from tidegate.project.program import Binding, Program
from tidegate.project.project import Project

SETTLING_BYTES = 256 << 20
SAMPLED_RECORDS = 100_000
SAMPLED_FILES = 8


def settled(project: Project) -> Program:
    """Compile with inferred types that are wide enough for the start of each file."""
    while True:
        program = project.compile()
        for binding in program.bindings:
            try:
                for _ in start_of(binding) if is_file(binding) and not binding.declared else ():
                    pass
            except SchemaWidened as widened:
                project.widen(binding, widened.schema)
                break
        else:
            return program


def is_file(binding: Binding) -> bool:
    source = binding.source
    return source.bound and not source.live and bool(source.reader.paths)


def start_of(binding: Binding, also: Collection[str] = ()) -> Iterator[Chunk]:
    reader, time = binding.source.reader, binding.time_column
    chunks = reader.chunks(
        binding.schema, {*binding.checked_columns, *also}, time, declared=binding.declared
    )
    with closing(chunks):
        for chunk in chunks:
            yield chunk
            if chunk.bytes_read > SETTLING_BYTES:
                return


def has_rows_behind(binding: Binding) -> bool:
    """Whether some row at the start of its files could be late."""
    if binding.delay is None or (time := binding.time_column) is None:
        return False
    clock = FeedClock(binding.delay, time)
    for rows in (chunk.rows.drop_nulls(time) for chunk in start_of(binding)):
        watermarks = clock.watermarks(rows)
        clock.watermark.value = int(watermarks[-1])
        if (integers(rows[time]) - MILLISECOND <= watermarks[:-1]).any():
            return True
    return False


def sample(reader: Reader, schema: Schema) -> pl.DataFrame:
    """Return the first records, good or bad."""
    frames = []
    with closing(reader.chunks(schema, schema.names, None, declared=True)) as chunks:
        for chunk in chunks:
            frames.append(chunk.rows)
            if sum(map(len, frames)) >= SAMPLED_RECORDS:
                break
    return pl.concat(frames).head(SAMPLED_RECORDS) if frames else pl.DataFrame()


def first_batches(reader: FileReader, schema: Schema, engine: Dialect) -> list[Batch]:
    """Return one of each of the first files, unless its name would mislead the engine."""
    batches: list[Batch] = []
    for name, path in islice(reader.files.items(), SAMPLED_FILES):
        with closing(reader.file_batches(name, 0, schema.names)) as own:
            batches += islice(own, 1)
        with path.open("rb") as file:
            is_gzip = file.read(2) == b"\x1f\x8b"
        if is_gzip != name.endswith(".gz") or path.name.startswith(("_", ".")):
            hint = "it skips a name that starts with `_` or `.`, and knows gzip only by `.gz`"
            raise engine.refusal(f"reading a file named {path.name}", hint=hint)
    return batches
