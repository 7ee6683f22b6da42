"""The parking job in Bytewax, on one worker."""

import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path

import bytewax.operators as op
import orjson
from bytewax.connectors.files import FileSink, FileSource
from bytewax.dataflow import Dataflow
from bytewax.operators.windowing import EventClock, TumblingWindower, count_window
from bytewax.run import cli_main

EPOCH = datetime.fromtimestamp(0, UTC)
WINDOW = timedelta(minutes=10)


def free_spaces(lines):
    return [row for row in map(orjson.loads, lines) if not row["presence"]]


def as_line(counted):
    lot, (window, free) = counted
    row = {"lot": lot, "window_start": EPOCH + window * WINDOW, "spaces": free}
    return lot, orjson.dumps(row).decode()


source, output = map(Path, sys.argv[1:])
# With the system clock held still, only the rows move the watermark, and none is dropped.
clock = EventClock(
    lambda row: datetime.fromtimestamp(row["ts"] / 1000, UTC),
    wait_for_system_duration=timedelta(seconds=1),
    now_getter=lambda: EPOCH,
    to_system_utc=lambda _: None,
)
flow = Dataflow("parking")
lines = op.input("lines", flow, FileSource(source, batch_size=10_000))
free = op.flat_map_batch("free", lines, free_spaces)
counts = count_window("count", free, clock, TumblingWindower(WINDOW, EPOCH), lambda row: row["lot"])
op.output("output", op.map("format", counts.down, as_line), FileSink(output / "result.jsonl"))
cli_main(flow)
