"""The core is a function of its entries, however they are cut into rounds."""

import json
import random
from collections import Counter

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from tests.live.virtual import READINGS, compiled, row
from tidegate.connectors.messages import Messages
from tidegate.plan.windows import SECOND
from tidegate.runtime.live import marks
from tidegate.runtime.live.core import Core
from tidegate.runtime.live.virtual import START
from tidegate.storage.entries import Entry, Received

PROGRAM = (
    READINGS
    + """
    CREATE STREAM tumbled AS SELECT window_start, COUNT(*) AS n
      FROM TUMBLE(r, ts, INTERVAL '10' SECOND) GROUP BY window_start, window_end;
    CREATE STREAM sessions AS SELECT k, window_start, COUNT(*) AS n
      FROM TABLE(SESSION(TABLE r PARTITION BY k, DESCRIPTOR(ts), INTERVAL '4' SECOND))
      GROUP BY k, window_start, window_end;
    CREATE STREAM running AS SELECT ts, k,
      SUM(v) OVER (PARTITION BY k ORDER BY ts ROWS 2 PRECEDING) AS s FROM r;"""
)


def journal(seed, partitions):
    """Rows, silences, outages and garbage, a second or so apart."""
    chance, now = random.Random(seed), 0
    contents = [(0, marks.connected("r", partitions))]
    for _ in range(80):
        now += (passed := chance.choice([0, 1, 1, 3, 12]))
        contents.append((now, marks.tick(passed * SECOND)))
        rows = [
            row(now + chance.choice([0, 0, -2, -20, 9]), chance.choice("ab"), chance.randrange(9))
            for _ in range(chance.randrange(1, 4))
        ]
        payloads = [json.dumps(each).encode() if chance.random() > 0.1 else b"{" for each in rows]
        messages = Messages(payloads, partition=chance.choice(partitions))
        changes = [marks.disconnected("r"), marks.connected("r", partitions)]
        contents.append((now, chance.choice([Received("r", "r", messages)] * 8 + changes)))
    entries, position = [], 0
    for second, content in contents:
        entries.append(Entry(position, START + second * SECOND, content))
        position = entries[-1].end
    return entries


def results(program, entries, size, *, restoring=False):
    core, released = Core(program, program.derived_streams), []
    for first in range(0, len(entries), size):
        released.append(core.step(entries[first : first + size]).outputs)
        if restoring:
            saved, core = core.snapshot(), Core(program, program.derived_streams)
            core.restore(saved)
    names = program.derived_streams
    return {
        n: pl.concat(each[n] for each in released if n in each) for n in names
    }, core.report.inputs


@pytest.mark.parametrize("seed", range(3))
def test_rounds_can_be_merged_and_restored(seed):
    program, entries = compiled(PROGRAM), journal(seed, ["0", "1", "2"])
    expected, counts = results(program, entries, 1)
    assert counts["r"].late > 0 < counts["r"].rejected
    for size, restoring in (7, False), (1000, False), (5, True):
        found, found_counts = results(program, entries, size, restoring=restoring)
        assert found_counts == counts
        for name, rows in expected.items():
            assert_frame_equal(found[name], rows)


@pytest.mark.parametrize("seed", range(10))
def test_windows_agree_with_a_plain_loop(seed):
    entries = journal(seed, [""])
    watermark, connected, spoke, counts = None, False, 0, Counter()
    for entry in entries:
        now, content = (entry.arrived - START) // SECOND, entry.content
        if isinstance(content, Received):
            for payload in (each for each in content.messages.payloads if each != b"{"):
                time = json.loads(payload)["ts"] // 1000 - START // SECOND
                if watermark is None or time // 10 * 10 + 10 > watermark:
                    counts[time // 10 * 10] += 1
                reach, spoke = min(time, now) - 5, now
                watermark = reach if watermark is None else max(watermark, reach)
        elif content.kind != "tick":
            connected = content.kind == "connected"
        elif connected and watermark is not None:
            passed = min(content.details["silence"] // SECOND, now - spoke)
            watermark = max(watermark, min(watermark + passed, now - 5))
    closed = [(start, n) for start, n in sorted(counts.items()) if start + 10 <= watermark]
    found = results(compiled(PROGRAM), entries, 7)[0]["tumbled"]
    starts = (found["window_start"].to_physical() - START) // SECOND
    assert list(zip(starts, found["n"], strict=True)) == closed
