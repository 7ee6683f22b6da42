import gc
import os
import tracemalloc

import polars as pl
import pytest

from tests.live.fake import Running

PROGRAM = """
CREATE STREAM r (note STRING) WITH (url = 'fake://r');
CREATE SINK out FROM r WITH (url = 'fake://out');
"""
MESSAGES, SIZE, BURST = 8000, 1000, 500


@pytest.fixture
def held():
    """The bytes of Python's new objects and of Polars' columns. Resident memory is too noisy."""

    def measure():
        gc.collect()
        kinds = pl.DataFrame, pl.Series
        columns = [each for each in gc.get_referrers(*kinds) if type(each) in kinds]
        return tracemalloc.get_traced_memory()[0] + sum(each.estimated_size() for each in columns)

    yield measure
    tracemalloc.stop()


def test_what_waits_behind_a_stalled_output_is_on_the_disk_and_not_in_memory(
    tmp_path, topics, held
):
    (tmp_path / "a.sql").write_text(PROGRAM)
    source, sink = topics["r"], topics["out"]
    notes = [os.urandom(SIZE // 2).hex() for _ in range(MESSAGES)]
    payloads = [b'{"note":"%b"}' % note.encode() for note in notes]

    def send(first, end):
        for start in range(first, end, BURST):
            source.publish(*payloads[start : start + BURST])
            running.until(lambda: source.acknowledged == len(source.payloads))

    sink.is_down = True
    with Running(tmp_path).until_listening() as running:
        send(0, BURST)
        running.until(lambda: running.run.health().outputs[0].error)
        before = held()
        tracemalloc.start()
        send(BURST, MESSAGES)
        # Each try at delivery holds a parcel for a moment.
        running.until(lambda: held() - before < MESSAGES * SIZE / 4)
        outbox = sum(each.stat().st_size for each in tmp_path.glob(".tidegate/outbox.*"))
        assert outbox > 0.9 * MESSAGES * SIZE
        sink.is_down = False
        running.until(lambda: len(sink.received) >= MESSAGES)
    assert [row["note"] for row in sink.rows] == notes
