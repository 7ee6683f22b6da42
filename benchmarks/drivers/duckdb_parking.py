"""The parking job as one batch query: no watermark, no state, no account of bad rows."""

import os
import sys

import duckdb

source, output = sys.argv[1:]
duckdb.execute(f"SET threads = {len(os.sched_getaffinity(0))}")
duckdb.execute(f"""
    COPY (
        SELECT lot, epoch_ms(ts // 600000 * 600000) AS window_start, count(*) AS spaces
        FROM read_ndjson('{source}', columns = {{ts: BIGINT, lot: VARCHAR, presence: BOOLEAN}})
        WHERE NOT presence
        GROUP BY lot, ts // 600000
    ) TO '{output}/result.jsonl' (FORMAT json)
""")
