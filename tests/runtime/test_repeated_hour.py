"""Berlin's clocks showed 02:00 to 03:00 twice on 2024-10-27: from 00:00Z and from 01:00Z."""

import pytest

import tidegate as tg


@pytest.mark.parametrize("rows_at_a_time", [1, 3, 100])
@pytest.mark.parametrize(
    ("local", "expected"),
    [
        ("01:30 02:00 02:30 02:00 02:30 03:00", "23:30 00:00 00:30 01:00 01:30 02:00"),
        ("01:00 02:00 02:00 03:00", "23:00 00:00 01:00 02:00"),
        ("01:00 01:00 02:00 02:00", "23:00 23:00 00:00 00:00"),
        ("02:40 02:10 01:50 02:40 02:10", "00:40 01:10 23:50 00:40 01:10"),
        ("01:59 02:10 02:09 02:11", "23:59 00:10 00:09 00:11"),
        ("03:00 02:30 02:00 01:30", "02:00 00:30 00:00 23:30"),
        ("02:50+02:00 02:10+02:00", "00:50 00:10"),
    ],
)
def test_the_order_of_rows_shows_the_pass(monkeypatch, rows_at_a_time, local, expected):
    monkeypatch.setattr("tidegate.formats.in_memory.BATCH_ROWS", rows_at_a_time)
    rows = [{"n": n, "ts": f"2024-10-27 {time}"} for n, time in enumerate(local.split())]
    result = tg.sql("SELECT ts FROM r ORDER BY n", r=rows, timezone="Europe/Berlin")
    assert result["ts"].dt.to_string("%H:%M").to_list() == expected.split()
