import random
import time

import pytest

import tidegate as tg
from tests.commands import at
from tests.services.cameras import METERS, Cameras, Meters, Noting, figure_5b, figures_3_and_4
from tidegate.diagnostics import ProgramError

CAMERAS = [{"ts": at(0), "Service": f"Camera{n}"} for n in range(20)]


def asks(*numbers, meter="m"):
    return [{"ts": at(second), "meter": meter, "n": n} for second, n in enumerate(numbers)]


def temperatures(*rows):
    return [{"ts": at(second), "Temperature": t, "Area": area} for second, t, area in rows]


def metered(query, rows, meters, **more):
    return tg.sql(METERS + query, asks=rows, services={"iMeter": meters}, **more).rows()


@pytest.mark.parametrize("batch_rows", [1, 7, None])
def test_figure_5b_checks_each_camera_once_and_takes_one_photo(batch_rows):
    cameras = Cameras()
    rows = temperatures((1, 40, "A"), (1, 20, "B"), (1, 36, "C"), (1, 36, "C"), (2, 30, "A"))
    result = tg.sql(
        figures_3_and_4() + figure_5b(),
        Temperatures=rows + temperatures((3, 41, "A")),
        Camera=CAMERAS,
        services={"iCamera": cameras},
        batch_rows=batch_rows,
    )
    assert result.drop("ts").rows() == [
        ("A", 40, b"A by Camera0"),
        ("C", 36, b"C by Camera2"),
        ("A", 41, b"A by Camera0"),
    ]
    assert cameras.counts == {"checkPhoto": 60, "takePhoto": 3}
    assert {area for _, _, area in cameras.calls} == {"A", "C"}


def test_the_winner_changes_as_cameras_come_and_go():
    changes = [*CAMERAS[:3], {"ts": at(2), "Service": "Camera0", "op": "delete"}]
    result = tg.sql(
        figures_3_and_4() + figure_5b(),
        Temperatures=temperatures((1, 40, "A"), (3, 40, "A")),
        Camera=changes,
        services={"iCamera": Cameras()},
    )
    assert result["Photo"].to_list() == [b"A by Camera0", b"A by Camera1"]


@pytest.mark.parametrize(
    "source",
    [
        "Temperatures [now] t JOIN Camera c ON c.Location = t.Area AND c.Latency < 1",
        "Temperatures [now] t, Camera c WHERE t.Area = Location AND Latency < 1",
        "(SELECT ts, Area AS Location FROM Temperatures) [now] JOIN Camera USING (Location) "
        "WHERE Latency < 1",
        "Temperatures [now], Camera WHERE Location = 'B' AND Latency < 1",
    ],
)
def test_an_input_is_realised_by_a_join_or_a_selection(source):
    result = tg.sql(
        f"{figures_3_and_4()} SELECT Service, Location STREAMING ON INSERTION FROM {source}",
        Temperatures=temperatures((1, 40, "B")),
        Camera=CAMERAS,
        services={"iCamera": Cameras()},
    )
    assert result.drop("ts").rows() == [("Camera1", "B")]


def test_a_deletion_repeats_the_reply_that_its_insertion_got():
    counter = iter(range(100))
    query = "SELECT n, Reading STREAMING ON DELETION FROM asks [2s]"
    rows = [*asks(7, 7), {"ts": at(9), "meter": "m", "n": 8}]
    result = metered(query, rows, lambda: next(counter), batch_rows=1)
    assert [row[1:] for row in result][:2] == [(7, 0), (7, 1)]
    assert next(counter) == 3


def test_one_output_feeds_the_next_input():
    meters = Meters()
    assert metered("SELECT Doubled FROM asks", asks(1, 2), meters) == [(202,), (204,)]
    assert meters.counts == {"read": 2, "twice": 2}


@pytest.mark.parametrize(
    ("query", "calls"),
    [
        ("SELECT * FROM asks", {}),
        ("SELECT Reading FROM asks WHERE IsOdd AND n > 2", {"odd": 2, "read": 1}),
        ("SELECT n FROM (SELECT n, Doubled FROM asks)", {}),
        ("SELECT Reading FROM (SELECT n, Reading, Doubled FROM asks) WHERE n = 1", {"read": 1}),
        ("SELECT sum(Reading), max(Reading) FROM asks GROUP BY meter", {"read": 4}),
        ("SELECT Reading FROM asks UNION ALL SELECT Reading + 1 FROM asks", {"read": 4}),
    ],
)
def test_only_the_calls_that_are_needed_are_made(query, calls):
    meters = Meters()
    assert metered(query, asks(1, 2, 3, 4), meters)
    assert meters.counts == calls


def test_equal_calls_are_shared_within_an_instant_only():
    meters = Meters()
    rows = [{"ts": at(second), "meter": "m", "n": 1} for second in (0, 0, 0, 1)]
    assert len(metered("SELECT Reading FROM asks", rows, meters, batch_rows=1)) == 4
    assert meters.counts == {"read": 2}


def test_a_file_out_of_order_is_not_called_for_twice():
    meters = Meters()
    rows = metered("SELECT Reading FROM asks", asks(*range(9))[::-1], meters, batch_rows=2)
    assert rows == [(100 + n,) for n in range(9)]
    assert meters.counts == {"read": 9}


def test_a_null_reference_calls_nothing():
    assert metered("SELECT Reading FROM asks", asks(1, meter=None), Meters()) == [(None,)]


def test_a_hundred_slow_services_are_called_at_once():
    times = []

    def slow(n):
        times.append(time.monotonic())
        time.sleep(0.2)
        times.append(time.monotonic())
        return n

    rows = [{"ts": at(n), "meter": f"m{n}", "n": n} for n in range(100)]
    assert metered("SELECT Reading FROM asks", rows, slow) == [(n,) for n in range(100)]
    assert max(times) - min(times) < 1


class Tests(Noting):
    """`read` is slow and lets most rows pass. Either fails now and then."""

    __test__ = False

    def read(self, n):
        self.note("read")
        time.sleep(0.002)
        return "broken" if n % 7 == 0 else n

    def odd(self, n):
        self.note("odd")
        return "broken" if n % 11 == 0 else n % 10 == 1


@pytest.mark.parametrize("batch_rows", [7, None])
@pytest.mark.parametrize("condition", ["Reading > 5 AND IsOdd", "IsOdd AND Reading > 5"])
def test_the_order_of_calls_adapts_and_changes_no_result(tmp_path, condition, batch_rows):
    numbers = random.Random(1).sample(range(400), 400)
    (tmp_path / "q.sql").write_text(f"{METERS} SELECT n FROM asks WHERE {condition}")
    tests = Tests()
    app = tg.load(tmp_path, asks=asks(*numbers), services={"m": tests}, batch_rows=batch_rows)
    with pytest.warns(tg.SetAsideWarning):
        (rows,) = app.run("result").values()
    kept = [n for n in numbers if (n > 5 or n % 7 == 0) and (n % 10 == 1 or n % 11 == 0)]
    assert rows["n"].to_list() == [n for n in kept if n % 7 and n % 11]
    assert app.report.inputs["asks"].rejected == len(kept) - rows.height
    assert tests.counts["read"] < 160
    (step,) = app.report.calls["checks"]
    assert [each["calls"] for each in step["order"]] == [["iMeter.odd"], ["iMeter.read"]]
    assert step["switches"] == condition.startswith("Reading")


def mistakes(program):
    with pytest.raises(ProgramError) as raised:
        tg.sql(program)
    return [f"{each.message}; {each.hint}" for each in raised.value.diagnostics]


@pytest.mark.parametrize(
    ("query", "wanted"),
    [
        (
            "SELECT Photo FROM Camera",
            "from `takePhoto`, whose input `Camera.Location` has no value",
        ),
        ("SELECT Location FROM Camera c", "`c.Location` has no value; give it one in WHERE"),
        ("SELECT 1 FROM Camera WHERE IsCovered AND (Location = 1 OR Location = 2)", "outside any"),
        ("SELECT Photo FROM Camera WHERE Location = Latency", "has no value"),
        (
            "SELECT Area FROM Temperatures LEFT JOIN Camera ON Location = Area",
            "only an inner join can have a virtual column in its condition",
        ),
    ],
)
def test_the_consistency_check(query, wanted):
    assert any(wanted in each for each in mistakes(figures_3_and_4() + query))


@pytest.mark.parametrize(
    ("old", "new", "wanted"),
    [
        ("iCamera(Service).take", "iKamera(Service).take", "did you mean `iCamera`"),
        (".takePhoto(", ".takeFoto(", "did you mean `takePhoto`"),
        ("(IsCovered, Latency)", "(IsCovered)", "it is checkPhoto(target INT)"),
        ("(IsCovered, Latency)", "(Latency, IsCovered)", "`Latency` is DOUBLE, but `coverage`"),
        ("BLOB     VIRTUAL", "BLOB", "`Photo` is stored, so no call can give it"),
        ("takePhoto(Location)", "takePhoto(Place)", "`Camera` has no column `Place`"),
        ("(photo BLOB)", "()", "an interface's methods are reads"),
        ("duration FLOAT", "duration FLOT", "there is no type `FLOT`"),
    ],
)
def test_a_wrong_declaration_is_reported_once(old, new, wanted):
    found = mistakes(figures_3_and_4().replace(old, new) + figure_5b())
    assert any(wanted in each for each in found)
    assert not any("has no value" in each for each in found)


def test_cameras_listed_with_no_time_are_there_from_the_start():
    result = tg.sql(
        figures_3_and_4() + figure_5b(),
        Temperatures=temperatures((1, 40, "B")),
        Camera=[{"Service": "Camera0"}, {"Service": "Camera1"}],
        services={"iCamera": Cameras()},
    )
    assert result["Photo"].to_list() == [b"B by Camera1"]
