from datetime import datetime

import polars as pl
import pytest

from tidegate.functions.spelling import timestamps_as_text
from tidegate.plan.polars_types import INSTANT


@pytest.mark.parametrize("zone", ["UTC", "Europe/London", "Africa/Monrovia", "+05:45"])
@pytest.mark.parametrize("start", ["2024-10-27T00:30Z", "1972-01-07T00:00Z", "9999-12-31T21:00Z"])
@pytest.mark.parametrize(("step", "repeats"), [(1_250_000, 1), (1001, 1), (60_000_000, 100)])
def test_a_timestamp_is_spelt_alike_in_a_large_batch_and_a_small_one(zone, start, step, repeats):
    first = int(datetime.fromisoformat(start).timestamp()) * 1_000_000
    times = pl.Series([None, *(first + n // repeats * step for n in range(4000))]).cast(INSTANT)
    small = [timestamps_as_text(times[at : at + 1000], zone) for at in range(0, len(times), 1000)]
    assert timestamps_as_text(times, zone).to_list() == pl.concat(small).to_list()
