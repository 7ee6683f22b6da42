"""What the user's methods are given, what they may give back, and how they fail."""

import random
from collections import Counter

import pytest

import tidegate as tg
from tests.commands import at
from tests.framework.projects import LOADS, LOADS_CODE, METER, READINGS, place, project, run

MAPS = {
    "records": "def map(key, value):\n        yield from [(value % 3, key)] * (value % 4)",
    "columns": """@over_columns
    def map(pairs):
        copies = pl.int_ranges(pl.col("value") % 4).alias("copy")
        wide = pairs.select(copies, key=(pl.col("value") % 3).cast(pl.Int8), value="key")
        return wide.explode("copy").drop_nulls()""",
}
REDUCES = {
    "records": "def reduce(key, values):\n        return len(values) if key else None",
    "columns": """@over_columns
    def reduce(pairs):
        return pairs.group_by("key").agg(value=pl.when(pl.first("key") > 0).then(pl.len()))""",
}


@pytest.mark.parametrize("map_form", MAPS)
@pytest.mark.parametrize("reduce_form", [*REDUCES, None])
def test_map_and_reduce_equal_a_plain_loop(shell, map_form, reduce_form):
    generator = random.Random(1)
    readings = [
        {"ts": at(n), "id": f"m{n % 9}", "room": f"r{n % 3}", "watts": generator.randrange(20)}
        for n in range(200)
    ]
    expected = Counter()
    for n, reading in enumerate(readings):
        if reading["watts"] % 3 or not reduce_form:
            expected[at(n // 60 * 60 + 60), str(reading["watts"] % 3)] += reading["watts"] % 4
    design = f"""{METER} context Loads as Load[] {{
      when provided watts from Meter grouped by room every <1 min>
      with map as <Integer, String> {"reduce as Integer" if reduce_form else ""}
      always publish; }}"""
    phases = [MAPS[map_form], *([REDUCES[reduce_form]] if reduce_form else [])]
    count = "n" if reduce_form else "len(n)"
    code = "class Loads(AbstractLoads):\n" + "".join(
        f"    @staticmethod\n    {p}\n" for p in phases
    )
    code += f"    def on_watts(self, d): return [Load(str(k), {count}) for k, n in d.items()]"
    project(shell, design, code, readings)
    rows = run(shell, "Loads").rows
    assert {(row["time"], row["room"]): row["watts"] for row in rows} == +expected
    for size in (1, 7):
        app = tg.load(shell.folder, Meter=shell.folder / "meters.jsonl", batch_rows=size)
        assert app.run("Loads")["Loads"]["watts"].to_list() == [row["watts"] for row in rows]


def test_values_are_the_designs_classes_both_ways(shell):
    design = """
    enumeration Mode { eco, fullPower }
    structure Part { mode as Mode; since as Timestamp; }
    structure State { parts as Part[]; note as String; }
    device Meter { attribute mode as Mode; source state as State indexed by phase as Integer; }
    context Echo as State indexed by mode as Mode { when provided state from Meter always publish; }
    context Told as String { when provided Echo always publish; }
    """
    code = """
    class Echo(AbstractEcho):
        def on_state(self, r):
            assert r.value.parts[0].mode is Mode.FULL_POWER and r.time == self.now
            return [EchoPublication(r.mode, State(r.value.parts, f"{r.id} {r.phase} {r.time}"))]
    class Told(AbstractTold):
        def on_echo(self, echo):
            return f"{echo.mode.name} {echo.value.note} {echo.value.parts[0].since.tzinfo}"
    """
    state = {"parts": [{"mode": "fullPower", "since": at(0)}], "note": ""}
    project(
        shell, design, code, [{"ts": at(1), "id": 7, "mode": "ECO", "phase": 2, "state": state}]
    )
    assert run(shell, "Echo").rows[0]["parts"] == state["parts"]
    shell.write("tidegate.toml", 'timezone = "Asia/Tokyo"')
    assert run(shell, "Told").column("value") == ["ECO 7 2 2024-01-01 09:00:01+09:00 UTC+09:00"]


def test_the_repeated_hour_gives_distinct_keys_and_true_lengths(shell):
    design = """device Meter { source boot as Timestamp; } context Gaps as String {
      when provided boot from Meter grouped by id every <24 hr>
      with map as <Timestamp, Integer> always publish; }"""
    code = """
    class Gaps(AbstractGaps):
        @staticmethod
        def map(key, boot): yield boot, 1
        def on_boot(self, by_time):
            first, second = by_time
            return f"{first:%H:%M} {second:%H:%M} {second - first}"
    """
    readings = [{"ts": at(1), "id": "m", "boot": f"2024-10-27T0{hour}:30:00Z"} for hour in (0, 1)]
    project(shell, design, code, readings)
    shell.write("tidegate.toml", 'timezone = "Europe/London"')
    assert run(shell, "Gaps").column("value") == ["01:30 01:30 1:00:00"]


def test_what_one_call_does_to_what_it_got_is_not_seen_by_the_next(shell):
    design = f"""{METER} context Left as Integer {{
      when provided watts from Meter get watts from Meter always publish; }}"""
    code = """
class Left(AbstractLeft):
    def on_watts(self, reading, others):
        return others.pop().value
"""
    project(shell, design, code, [READINGS[0]] * 3)
    assert run(shell, "Left").column("value") == [5, 5, 5]


def test_a_reading_is_sampled_with_those_of_other_devices(shell):
    design = f"""{METER} device Gas {{ attribute room as String; source ppm as Float; }}
    context Both as String {{ when periodic watts from Meter <1 min> get ppm from Gas
      grouped by room always publish; }}"""
    code = """
    class Both(AbstractBoth):
        def on_periodic_watts(self, by_room):
            return str({room: [(s.watts, s.ppm) for s in all] for room, all in by_room.items()})
    """
    project(shell, design, code, READINGS[1:3])
    shell.write("gas.jsonl", [{"ts": at(0), "id": "g", "room": "hall", "ppm": 0.5}])
    assert run(shell, "Both", "--input=Gas=gas.jsonl").column("value") == [
        "{'attic': [(0, [])], 'hall': [(7, [0.5])]}"
    ]


COLUMNS = "@over_columns\n    def reduce(pairs):\n        return {}\n"
REDUCE = "def reduce(key: str, values: list[int]) -> int:\n        return sum(values)\n"
FAILURES = [
    ("yield key, value", "return [next(iter([]))]", "next(", ["raised StopIteration"]),
    (
        "yield key, value",
        "yield key, 7 // value",
        "7 //",
        ["`Loads.map` raised ZeroDivisionError", "the key 'attic' and the value 0"],
    ),
    (
        "sum(values)",
        "statistics.stdev(values) and 1",
        "stdev",
        ["`Loads.reduce` raised Stat", "the key 'attic' and the values [0]"],
    ),
    (
        "return [Load",
        "return [][0] or [Load",
        "[][0]",
        ["`Loads.on_periodic_watts` raised IndexError", "{'attic': 0, 'hall': 12}"],
    ),
    ("return [Load", "raise SystemExit(0); [Load", "SystemExit", ["raised SystemExit"]),
    (
        REDUCE,
        COLUMNS.format("pairs.select('kee')"),
        "kee",
        ["raised ColumnNotFoundError", "3 pairs"],
    ),
    (
        "yield key, value",
        "yield key, value if value != 7 else 'x'",
        "def map",
        ["gave 'x' as a value, where the design has `int`", "the key 'hall' and the value 7"],
    ),
    ("yield key, value", "yield key, 2**63", "def map", ["gave 9223372036854775808"]),
    ("yield key, value", "yield None, value", "def map", ["gave None as a key"]),
    (
        "yield key, value",
        "return 'ab', value",
        "def map",
        ["gave 'ab', where it must yield a key and a value"],
    ),
    ("sum(values)", "sum(values) + 0.5", "def reduce", [".5 as a value"]),
    (
        "Load(room, watts)",
        "Load(watts, room)",
        "def on_",
        ["gave 0 as `Load.room`, where the design has `str`"],
    ),
    ("Load(room, watts)", "(room, watts)", "def on_", ["an element of its result"]),
    ("return [Load", "[Load", "def on_", ["gave None as its result"]),
    (REDUCE, COLUMNS.format("pairs"), "def reduce", ["gave the key 'hall' twice"]),
    (
        REDUCE,
        COLUMNS.format("pairs.group_by('key').len()"),
        "def reduce",
        ["the columns ['key', 'len']"],
    ),
    (
        REDUCE,
        COLUMNS.format("pairs.group_by('key').agg(pl.mean('value') + 0.5)"),
        "def reduce",
        [".5 as a value"],
    ),
]


@pytest.mark.parametrize(("old", "new", "line", "words"), FAILURES)
def test_a_failure_names_the_context_the_input_and_the_users_line(shell, old, new, line, words):
    project(shell, LOADS, "import statistics" + LOADS_CODE.replace(old, new))
    done = run(shell, "Loads")
    assert (done.status, done.out) == (1, "")
    assert place(shell, line) in done.err
    for text in ("at 2024-01-01T00:0", *words):
        assert text in done.err
    frames = [each for each in done.err.splitlines() if each.startswith('  File "')]
    assert len(frames) == ("raised" in words[0])
    assert all("components.py" in frame for frame in frames)


LAMPS = f"""{METER}
enumeration Tint {{ WARM, COLD }}
action Switch {{ set(level as Float, tint as Tint); off(); }}
action Service {{ reset(); }}
device Lamp {{
  attribute room as String; attribute floor as Integer; action Switch; action Service;
}}
context Any as Integer {{ when periodic watts from Meter <1 min> always publish; }}
controller Lights {{ when provided Any do Switch on Lamp; }}
"""


def commanding(shell, body):
    code = f"""
class Any(AbstractAny):
    def on_periodic_watts(self, readings): return len(readings)
def first(value, seen=[]): return [*seen, seen.append(value) or value][0]
class Lights(AbstractLights):
    def on_any(self, n, lamps):
        {body}
"""
    project(shell, LAMPS, code)
    shell.write("lamps.csv", "id,room,floor\na,hall,0\nb,hall,1\nc,attic,1\n")
    shell.write("tidegate.toml", "[devices.Lamp]\ninstances = 'lamps.csv'")
    return run(shell, "actions")


@pytest.mark.parametrize(
    ("body", "targets"),
    [
        ("lamps.off()", "abc"),
        ("lamps.where(room='hall').off()", "ab"),
        ("lamps.where(room='hall').where(floor=1).off()", "b"),
        ("lamps.where(room='hall').where(room='attic').off()", ""),
        ("lamps.where(id='z').off()", "z"),
        ("lamps.where(room='hall').where(id='c').off()", ""),
        ("[lamp.off() for lamp in lamps.where(floor=1) if lamp.room != 'hall']", "c"),
        ("lamps.where(id=str(len(lamps))).off()", "3"),
    ],
)
def test_commands_go_to_what_is_selected(shell, body, targets):
    rows = [row for row in commanding(shell, body).rows if row["time"] == at(60)]
    assert [row["target"] for row in rows] == [f"Lamp/{each}" for each in targets]


def test_arguments_keep_their_names_and_order(shell):
    body = (
        "lamp = lamps.where(id='a'); lamp.set(n, Tint.WARM); lamp.off(); lamp.set(0.5, Tint.COLD)"
    )
    assert [(row["action"], row["args"]) for row in commanding(shell, body).rows[:3]] == [
        ("set", {"level": 3.0, "tint": "WARM"}),
        ("off", {}),
        ("set", {"level": 0.5, "tint": "COLD"}),
    ]


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("lamps.reset()", "has no attribute 'reset'"),
        ("lamps._send('reset')", "the design has no `do` for Lamp.reset"),
        ("lamps.where(room=None).off()", "gave None as `room` of `where`"),
        ("lamps.set(1, 'PINK')", "gave 'PINK' as `tint` of `set`, where the design has `Tint`"),
        ("first(lamps).off()", "only in the call that was given it"),
    ],
)
def test_a_controller_can_do_only_what_it_declares(shell, body, words):
    done = commanding(shell, body)
    assert done.status == 1
    assert place(shell, body) in done.err
    assert words in done.err
