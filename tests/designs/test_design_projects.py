import pytest

from tests.commands import at, spawned
from tidegate.project.options import Options
from tidegate.project.project import Project
from tidegate.runtime.live.virtual import VirtualRun

METERS = """
enumeration Room { hall, attic }
device Meter { attribute room as Room; source watts as Float; source volts as Float; }
"""
LOADS = """
structure Load { room as Room; watts as Float; }
context Loads as Load[] { when periodic watts from Meter <1 min> grouped by room always publish; }
"""
LOADS_SQL = """
CREATE STREAM loads AS SELECT room, SUM(watts) AS WATTS
FROM TUMBLE(Meter, ts, INTERVAL '1' MINUTE) GROUP BY room, window_start, window_end
"""


@pytest.fixture
def read(shell):
    """Runs the project on one file for `Meter`, and prints a stream."""
    shell.write("design.tide", METERS)

    def run(content, *flags, name="rows.csv", output="Meter"):
        shell.write(name, content)
        return shell("run", ".", "--input", f"meter={name}", "--output", f"{output}=-", *flags)

    return run


def test_each_included_file_counts_once_even_in_a_cycle(shell):
    shell.write("main.tide", "include \"parts/meters.tide\"; include 'parts/loads'")
    shell.write("parts/meters.tide", METERS + 'include "../main.tide"')
    shell.write("parts/loads.tide", LOADS + 'include "meters.tide" include "loads.sql"')
    shell.write("parts/loads.sql", LOADS_SQL)
    for path in ("main.tide", "."):
        checked = shell("check", path)
        assert (checked.out, checked.err) == ("OK: 1 device, 1 context\n", "")
    shell.write("main.tide", 'include "parts/meter.tide"')
    missing = shell("check", "main.tide")
    assert missing.status == 2
    assert "main.tide:1:9" in missing.err
    assert "did you mean `meters.tide`?" in missing.err


def test_a_file_may_lack_the_id_an_attribute_and_a_source(read):
    assert read(f"ts,watts\n{at(0)},5\n").rows == [
        {"ts": at(0), "id": None, "room": None, "watts": 5.0, "volts": None}
    ]
    assert read([{"ts": at(0), "id": 7, "volts": 1}], name="rows.jsonl").column("id") == ["7"]


@pytest.mark.parametrize(
    ("header", "values", "flags", "setting"),
    [
        ("measured", at(1), (), ""),
        ("timestamp", "1704067201", (), ""),
        ("sent,seen", f"{at(1)},{at(2)}", ("--time", "sent"), ""),
        ("sent,ts", f"{at(1)},{at(2)}", ("--time", "METER.sent"), ""),
        ("sent,seen", f"{at(1)},{at(2)}", (), "time = 'sent'"),
        ("sent,seen", f"{at(1)},{at(2)}", ("--time", "sent"), "time = 'seen'"),
        ("sent,seen", f"{at(1)},{at(2)}", (), "fields = { ts = 'sent' }"),
    ],
)
def test_the_time_of_a_device_is_found(shell, read, header, values, flags, setting):
    shell.write("tidegate.toml", f"[inputs.Meter]\n{setting}")
    assert read(f"{header},watts\n{values},5\n", *flags).column("ts") == [at(1)]


def test_rows_with_no_time_take_that_of_their_arrival(read):
    ran = read("id,watts\na,5\nb,6\n")
    assert "Meter: no time column was found" in ran.err
    first, second = ran.column("ts")
    assert first == second > at(0)


def test_daily_readings_are_timed_by_their_date(read):
    assert read("day,watts\n2024-01-01,5\n").column("ts") == [at(0)]


def test_a_pipe_feeds_a_device(shell):
    shell.write("design.tide", METERS)
    line = f'{{"seen": "{at(3)}", "watts": 2}}\n'
    done = spawned(
        "run", ".", "--input", "Meter=-", "--output", "Meter=-", cwd=shell.folder, stdin=line * 2
    )
    assert done.column("ts") == [at(3)] * 2


@pytest.mark.parametrize(
    ("content", "flags", "said"),
    [
        (f"ts,id,power\n{at(0)},a,1\n", (), "has none of watts, volts"),
        (f"a,b,watts\n{at(0)},{at(1)},1\n", (), "--time Meter.a"),
        (f"ts,watts,Volts_\n{at(0)},1,2\n", (), 'fields = { volts = "Volts_" }'),
        (f"ts,watts\n{at(0)},1\n", ("--time", "sent"), "--time sent names no column"),
        (f"ts,watts\n{at(0)},1\n", ("--time", "Meter.sent"), "no column `sent`"),
    ],
)
def test_a_file_that_does_not_fit_is_refused(read, content, flags, said):
    refused = read(content, *flags)
    assert (refused.status, refused.out) == (2, "")
    assert said in refused.err


def test_enumerations_forgive_letter_case_and_reject_other_values(shell, read):
    rows = "".join(f"{at(0)},{room},1\n" for room in ("hall", "ATTIC", "shed", "", "hall"))
    ran = read("ts,room,watts\n" + rows, "--report", "report.json")
    assert ran.column("room") == ["hall", "attic", None, "hall"]
    assert shell.counts("Meter") == {"read": 5, "accepted": 4, "rejected": 1}
    assert "'shed' is none of hall, attic" in ran.err


def test_enumerations_are_checked_inside_structures_and_arrays(shell, read):
    nested = "structure Visit { rooms as Room[] } device Meter { source visit as Visit }"
    shell.write("design.tide", "enumeration Room { hall, attic }" + nested)
    visits = [{"rooms": ["Hall", "attic"]}, {"rooms": ["hall", "shed"]}, None, {"rooms": []}]
    ran = read([{"ts": at(0), "visit": visit} for visit in visits], name="rows.jsonl")
    assert ran.column("visit") == [{"rooms": ["hall", "attic"]}, None, {"rooms": []}]


@pytest.mark.parametrize(
    "instances",
    [
        '"listed.csv"',
        '{ url = "listed.csv", csv = { delimiter = "," } }',
        '[{ id = 1, room = "hall" }, { id = 2, room = "Attic" }, { id = 1, room = "hall" }]',
    ],
)
def test_declared_instances_give_readings_their_attributes(shell, read, instances):
    shell.write("loads.tide", LOADS)
    shell.write("loads.sql", LOADS_SQL)
    readings = f"ts,id,watts\n{at(0)},1,5\n{at(1)},2,7\n{at(2)},1,1\n"
    assert "no `room`" in read(readings, output="Loads").err
    shell.write("listed.csv", "id,room\n1,hall\n2,Attic\n1,hall\n")
    shell.write("tidegate.toml", f"[devices.meter]\ninstances = {instances}")
    assert sorted(read(readings, output="Loads").rows, key=str) == [
        {"time": at(60), "room": "attic", "watts": 7.0},
        {"time": at(60), "room": "hall", "watts": 6.0},
    ]


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ("[devices.Metre]\ninstances = ['a']", "did you mean `Meter`?"),
        ("[devices.Room]\ninstances = ['a']", "no device `Room`"),
        ("[devices.Meter]\ninstance = ['a']", "did you mean `instances`?"),
        ("[devices.Meter]\ninstances = 3", "a file or a list"),
        ("[inputs.watts]\nurl = 'rows.csv'", "has no input `watts`"),
        ("[inputs.Loads]\nurl = 'rows.csv'", "is computed by the program"),
    ],
)
def test_wrong_settings_of_devices(shell, settings, said):
    shell.write("design.tide", METERS + LOADS)
    shell.write("tidegate.toml", settings)
    shell.write("rows.csv", "watts\n1\n")
    checked = shell("check", ".")
    assert checked.status == 2
    assert said in checked.err


def test_a_parent_has_the_rows_of_its_children(shell, read):
    shell.write("smart.tide", "device Smart extends Meter { source hertz as Float }")
    shell.write("smart.csv", f"ts,id,watts,hertz\n{at(1)},s,2,50\n")
    ran = read(f"ts,id,watts\n{at(0)},a,1\n{at(2)},b,3\n", "--input", "Smart=smart.csv")
    assert ran.column("id") == ["a", "s", "b"]
    assert shell("run", ".", "--input", "Smart=smart.csv", "--output", "Meter=-").column("id") == [
        "s"
    ]


def test_set_overrides_a_param_in_rules_sql_and_bindings(shell, read):
    shell.write("limits.tide", "param least = 2.5")
    shell.write("tidegate.toml", "[inputs.Meter]\nwhere = 'watts > least'")
    rows = f"ts,watts\n{at(0)},2\n{at(1)},3\n{at(2)},4\n"
    assert read(rows).column("watts") == [3, 4]
    assert read(rows, "--set", "least=3").column("watts") == [4]
    assert "did you mean `least`?" in read(rows, "--set", "leest=3").err
    assert read(rows, "--set", "least=many").status == 2


SERVERS = """
stream Ping { ms : Integer }
component Web { endpoint { at "/web" stream Ping } }
component Store { endpoint { at "/store" stream Ping } }
stream Worst { ms : Integer  pings : Integer }
stream OfWeb { from Web stream Ping as p create Worst(max(p.ms), count(*)) window 4 s every 2 s }
stream Peak { seen : Timestamp  ms : Float }
stream OfAll { from Ping where ms > 0 create Peak(ms => max(ms)) window 10 seconds }
"""


def test_processing_streams_for_one_component_and_for_all(shell):
    shell.write("servers.tide", SERVERS)
    pings = [(0, "web", "a", 5), (1, "Store", "a", 9), (3, "Web", "a", 2), (3, "Web", "b", 0)]
    rows = "".join(f"{at(second)},{who},{name},{ms}\n" for second, who, name, ms in pings)
    shell.write("pings.csv", "ts,component,id,ms\n" + rows)

    def results(name, *columns):
        found = shell("run", ".", "--input", "Ping=pings.csv", "--output", f"{name}=-").rows
        return sorted(tuple(row[column] for column in columns) for row in found)

    assert results("Worst", "window_end", "id", "ms", "pings") == [
        (at(2), "a", 5, 1), (at(4), "a", 5, 2), (at(4), "b", 0, 1), (at(6), "a", 2, 1),
        (at(6), "b", 0, 1),
    ]  # fmt: skip
    assert results("Peak", "component", "id", "ms") == [("Store", "a", 9.0), ("Web", "a", 5.0)]
    assert set(results("Peak", "seen")) == {("2024-01-01T00:00:09.999Z",)}


def test_a_live_reading_takes_its_attributes_from_the_latest_list_of_instances(tmp_path):
    (tmp_path / "design.tide").write_text(METERS + "device Smart extends Meter { }")
    (tmp_path / "tidegate.toml").write_text(
        "[devices.Meter]\ninstances = [{ id = 'a', room = 'hall' }]"
    )
    program = Project.load([tmp_path], Options(virtual=True)).compile()
    with VirtualRun(program) as run:
        run.send("Meter", {"id": "a", "watts": 1}, {"id": "b", "watts": 2})
        run.give("Meter.instances", [{"id": "a", "room": "Attic"}])
        run.send("Meter", {"id": "a", "watts": 3}, {"id": "a", "room": "hall", "watts": 4})
        run.send("Smart", {"id": "s", "room": "shed", "watts": 5})
        assert run.take("Meter")["room"].to_list() == ["hall", None, "attic", "hall"]
        assert run.take("rejected")["input"].to_list() == ["Smart"]


@pytest.mark.parametrize("kind", ["String", "Room"])
def test_an_empty_attribute_gives_way_to_the_declared_one(shell, read, kind):
    shell.write("design.tide", METERS.replace("room as Room", f"room as {kind}"))
    shell.write("tidegate.toml", "[devices.Meter]\ninstances = [{ id = 'a', room = 'hall' }]")
    rows = "".join(f'"{at(0)}","a",{room},"1"\n' for room in ('""', "", '"attic"'))
    assert read(f"ts,id,room,watts\n{rows}").column("room") == ["hall", "hall", "attic"]
