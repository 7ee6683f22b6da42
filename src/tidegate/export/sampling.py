"""Reads the start of each file, as a run would, to settle what an export has to fix."""

from collections.abc import Collection, Iterator
from contextlib import closing

import polars as pl

from tidegate.columnar.arrays import integers
from tidegate.connectors import Chunk, Reader
from tidegate.engines.embedded.feeds import FeedClock
from tidegate.formats.chunks import SchemaWidened
from tidegate.plan.types import Schema
from tidegate.plan.windows import MILLISECOND
from tidegate.project.program import Binding, Program
from tidegate.project.project import Project

SETTLING_BYTES = 256 << 20
SAMPLED_RECORDS = 100_000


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
