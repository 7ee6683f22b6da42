from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.functions.evaluating import apply, outcome, utc
from tests.functions.strategies import seeded
from tidegate.functions.times.instants import is_instant, localize, parse_instant

BERLIN = "Europe/Berlin"
READINGS = {
    "2024-01-15T10:30:00Z": "2024-01-15 10:30",
    "2024-01-15 10:30:00": "2024-01-15 09:30",
    "2024-01-15T10:30:00.123456789-03:30": "2024-01-15 14:00:00.123456",
    "2024-01-15 10:30:00+02": "2024-01-15 08:30",
    " 2024-01-15t10:30:00,5z ": "2024-01-15 10:30:00.5",
    "2024-01-15 10:30:00 UTC": "2024-01-15 10:30",
    "2024-01-15 10:30:00 +0100": "2024-01-15 09:30",
    "2024-01-15T10:30+01:00[Europe/Paris]": "2024-01-15 09:30",
    "20240115T103000Z": "2024-01-15 10:30",
    "2024-W03-1T10.5Z": "2024-01-15 10:30",
    "2024-015": "2024-01-14 23:00",
    "2024/1/15 9:30": "2024-01-15 08:30",
    "2024-01-15T24:00Z": "2024-01-16 00:00",
    "2016-12-31T23:59:60Z": "2017-01-01 00:00",
    "0001-01-02T00:00:00Z": "0001-01-02 00:00",
    "2024-03-31 02:30:00": "2024-03-31 01:30",
    "2024-10-27 02:30:00": "2024-10-27 00:30",
    "2023-02-29 00:00:00": None,
    "2023-366": None,
    "2024-01-15T24:01Z": None,
    "2024-01-15 10:30:00 CEST": None,
    "03-04-24 10:00:00": None,
    "03/04/2024": None,
    "03-04-24": None,
    "2024-01-15": "2024-01-14 23:00",
    "+262142-12-31 23:59:59": None,
    "1700000000": None,
    "": None,
}


@pytest.mark.parametrize("first", range(len(READINGS)))
def test_a_text_reads_the_same_whatever_comes_first(first):
    texts = [*list(READINGS)[first:], None, *list(READINGS)[:first]]
    read = pl.select(parse_instant(pl.lit(pl.Series(texts)), BERLIN)).to_series()
    assert read.to_list() == [READINGS.get(text) and utc(READINGS[text]) for text in texts]
    assert is_instant(texts[0]) == (read[0] is not None)


@seeded(40)
@given(
    st.sampled_from(
        [
            (BERLIN, "2024-03-31"),
            (BERLIN, "2024-10-27"),
            ("America/Sao_Paulo", "2018-11-04"),
            ("Australia/Lord_Howe", "2024-10-06"),
            ("Pacific/Apia", "2011-12-30"),
        ]
    ),
    st.lists(st.integers(-8, 100), min_size=1),
)
def test_localize_agrees_with_zoneinfo_around_changes_of_the_clocks(change, quarters):
    zone, day = change
    walls = [datetime.fromisoformat(day) + timedelta(minutes=15 * n) for n in quarters]
    found = pl.select(localize(pl.lit(pl.Series(walls)), zone)).to_series().to_list()
    assert found == [wall.replace(tzinfo=ZoneInfo(zone)).astimezone(UTC) for wall in walls]


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (("hour", utc("2024-07-01 22:30")), 0),
        (("date_trunc", "day", utc("2024-03-31 12:00")), utc("2024-03-30 23:00")),
        (("date_trunc", "hour", utc("2024-10-27 01:30")), utc("2024-10-27 01:00")),
        (("date_trunc", "month", utc("2024-03-31 22:30")), utc("2024-03-31 22:00")),
        (("ceil", utc("2024-10-27 12:00"), "day"), utc("2024-10-27 23:00")),
        (("time_bucket", timedelta(hours=6), utc("2024-03-31 03:00")), utc("2024-03-30 23:00")),
        (("timestampadd", "day", 1, utc("2024-03-30 11:00")), utc("2024-03-31 10:00")),
        (("timestampdiff", "day", utc("2024-03-30 11:00"), utc("2024-03-31 10:00")), 1),
        (("date_format", utc("2024-07-01 12:00"), "HH:mmXXX"), "14:00+02:00"),
        (("to_timestamp", "01.07.2024 14:00", "dd.MM.yyyy HH:mm"), utc("2024-07-01 12:00")),
        (("hour", apply("at_time_zone", utc("2024-07-01 12:00"), "Asia/Tokyo")), 21),
    ],
)
def test_functions_follow_the_projects_zone(arguments, expected):
    assert outcome(apply(*arguments), BERLIN) == expected
