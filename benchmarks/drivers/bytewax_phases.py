"""The parking job in Bytewax, on one worker, with the design's own map and reduce.

It takes each reading once, and does not keep each sensor's latest as the design does.
"""

import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path

import bytewax.operators as op
import orjson
from bytewax.connectors.files import FileSink, FileSource
from bytewax.dataflow import Dataflow
from bytewax.operators.windowing import EventClock, TumblingWindower, collect_window
from bytewax.run import cli_main
from per_record.phases import count_spaces, free_space

EPOCH = datetime.fromtimestamp(0, UTC)
PERIOD = timedelta(minutes=10)


def mapped(lines):
    return [
        (lot, (row["ts"], space))
        for row in map(orjson.loads, lines)
        for lot, space in free_space(row["parkingLot"], row["presence"])
    ]


def reduced(collected):
    lot, (period, spaces) = collected
    count = count_spaces(lot, [space for _, space in spaces])
    row = {"time": EPOCH + (period + 1) * PERIOD, "parkingLot": lot, "count": count}
    return lot, orjson.dumps(row).decode()


source, output = map(Path, sys.argv[1:])
clock = EventClock(
    lambda pair: datetime.fromtimestamp(pair[0] / 1000, UTC),
    wait_for_system_duration=timedelta(seconds=1),
    now_getter=lambda: EPOCH,
    to_system_utc=lambda _: None,
)
flow = Dataflow("phases")
pairs = op.flat_map_batch("map", op.input("lines", flow, FileSource(source, 10_000)), mapped)
periods = collect_window("periods", pairs, clock, TumblingWindower(PERIOD, EPOCH), ordered=False)
op.output("output", op.map("reduce", periods.down, reduced), FileSink(output / "result.jsonl"))
cli_main(flow)
