"""`tidegate backtest` and `tidegate why`."""

import json
from html.parser import HTMLParser

import pytest

from tests.history.plant import (
    RULES,
    SETTINGS,
    contents,
    publish,
    reading,
    run_live,
    until_archived,
    wandering,
    with_small_segments,
)
from tests.live.fake import Running
from tidegate.plan.windows import DAY
from tidegate.runtime.clock import WallClock

SILENT = """alarm Dead { from Temperature as t per t.machine when silent 1 s
                         execute Fan[id = t.machine].Stop() }"""
EXPORT = [
    *(reading(minute, value) for minute, value in enumerate([80, 95, 95, 95, 95, 80, 80, 80])),
    *(reading(minute, value, "m2") for minute, value in enumerate([80] * 4 + [92] * 4)),
]
ON_FILES = ("backtest", ".", "--input", "Temperature=t.jsonl")


@pytest.fixture
def plant(shell, topics):
    shell.write("a.tide", RULES)
    shell.write("tidegate.toml", SETTINGS)
    shell.write("t.jsonl", EXPORT)
    return shell


def minutes(rows, *columns):
    return [(int(row["time"][14:16]), *(row[name] for name in columns)) for row in rows]


def is_the_last_silence(row):
    is_raised = (row["alarm"], row["key"], row["state"]) == ("Dead", "m1", "raised")
    return is_raised and row["time"] >= "2024-01-01T03:20"


def test_over_a_runs_history_it_gives_that_runs_alarms_and_actions(plant, topics, monkeypatch):
    with_small_segments(monkeypatch, 8_000)
    plant.write("b.tide", SILENT)
    rows = wandering(2, 90)
    rows[50:60] = reversed(rows[50:60])
    with Running(plant.folder).until_listening() as running:
        publish(running, topics["t"], [*rows[:100], b"{"])
        running.crash()
    for _ in range(2):
        run_live(plant.folder, topics["t"], rows[100:140])
        del rows[100:140]
    with Running(plant.folder).until_listening() as running:
        publish(running, topics["t"], [reading(200, 50)])
        running.until(lambda: any(map(is_the_last_silence, topics["alarms"].rows)))
        until_archived(running, plant.folder)
        running.stop()
    assert not (plant.folder / ".tidegate/journal" / f"{0:020}.log").exists()
    before, sent = contents(plant.folder), list(topics["fan"].received)
    alarms = plant("backtest", ".", "-o", "alarms=-").rows
    assert alarms == plant("history", "SELECT * FROM alarms").rows
    assert {row["alarm"] for row in alarms} == {"Overheat", "Dead"}
    actions = plant("backtest", ".", "-o", "actions=-").rows
    first_rows = plant("history", "SELECT * FROM actions WHERE status = 'pending'").rows
    assert actions == [row | {"status": "dry-run"} for row in first_rows]
    assert {row["id"] for row in actions} == {id_ for id_, _ in sent}
    assert (contents(plant.folder), topics["fan"].received) == (before, sent)


def test_inputs_that_the_run_was_given_by_flags_are_read_as_it_read_them(shell, topics):
    shell.write("a.tide", RULES.replace("from Temperature", "from Sited"))
    shell.write(
        "a.sql", "CREATE STREAM Sited AS SELECT t.* FROM Temperature t JOIN s USING (machine)"
    )
    shell.write("s.csv", "machine\nm1\n")
    inputs = [("Temperature", "fake://t"), ("s", str(shell.folder / "s.csv"))]
    run_live(
        shell.folder,
        topics["t"],
        sorted(EXPORT, key=lambda row: row["ts"]),
        inputs=inputs,
        dry_run=True,
        outputs=[("alarms", "fake://a")],
    )
    shell.write("s.csv", "machine\nm2\n")
    assert set(shell("backtest", ".", "-o", "alarms=-").column("key")) == {"m1"}
    assert shell("backtest", ".", "-i", "s=s.csv", "-o", "alarms=-").column("key") == ["m2"]


def test_a_rule_on_rejected_rows_sees_those_of_every_input_and_query(plant, topics):
    plant.write(
        "a.sql", """CREATE SINK o WITH (url = 'fake://o') AS SELECT 1 / value FROM Temperature"""
    )
    plant.write(
        "a.tide",
        RULES.split("alarm")[0] + "policy P { from rejected as r when TRUE execute Fan.Stop() }",
    )
    run_live(plant.folder, topics["t"], [b"{", reading(0, 0), reading(1, 1)])
    ids = [id_ for id_, _ in topics["fan"].received]
    assert (plant("backtest", ".").column("id"), len(ids)) == (ids, 2)


def test_it_starts_where_retain_has_left_off_with_the_table_of_that_time(
    plant, topics, monkeypatch
):
    now, ahead = WallClock.now, [0]
    monkeypatch.setattr(WallClock, "now", lambda self: now(self) + ahead[0] * DAY)
    plant.write("a.tide", RULES.replace("from Temperature", "from Sited"))
    plant.write(
        "a.sql",
        """CREATE TABLE s WITH (url = 's.csv');
        CREATE STREAM Sited AS SELECT t.* FROM Temperature t JOIN s USING (machine)""",
    )
    plant.write("s.csv", "machine\nm1\n")
    plant.write("tidegate.toml", 'retain = "1 day"' + SETTINGS)
    for day in range(5):
        ahead[0] = day
        rows = [reading(10 * day + minute, value) for minute, value in ((0, 95), (3, 95), (4, 70))]
        run_live(plant.folder, topics["t"], rows)
    found = minutes(plant("backtest", ".", "-o", "alarms=-").rows, "state")
    assert found[-4:] == [(32, "raised"), (34, "cleared"), (42, "raised"), (44, "cleared")]
    assert found[0] > (10,)


def test_an_export_sorted_by_device_has_no_late_row_and_nothing_is_sent(plant, topics):
    plant.write("a.sql", "CREATE SINK copy FROM Temperature WITH (url = 'copy.csv')")
    before = contents(plant.folder)
    done = plant(*ON_FILES)
    assert minutes(done.rows[:3], "key", "state") == [
        (3, "m1", "raised"),
        (5, "m1", "cleared"),
        (6, "m2", "raised"),
    ]
    assert minutes(done.rows[3:], "target", "action", "status") == [
        (3, "Fan/m1", "Start", "dry-run"),
        (5, "Fan/m1", "Stop", "dry-run"),
        (6, "Fan/m2", "Start", "dry-run"),
    ]
    assert "late" not in done.err
    assert "2 raises, 3 min in alarm, 3 actions" in done.err
    assert (contents(plant.folder), topics["fan"].received) == (before, [])


def test_what_precedes_the_period_warms_it_up(plant):
    done = plant(*ON_FILES, "--from", "2024-01-01 00:04", "--to", "2024-01-01T01:06+01:00")
    assert minutes(done.rows, "key") == [(5, "m1"), (5, "m1")]
    assert "0 raises, 1 min in alarm, 1 action" in done.err


def test_several_values_of_a_parameter(plant):
    done = plant(*ON_FILES, "--set", "limit=90,93.5,99", "--format", "table", "-o", "alarms=a.csv")
    assert [line.split() for line in done.out.splitlines()[2:]] == [
        ["90.0", "2", "3", "min", "3", "0"],
        ["93.5", "1", "2", "min", "2", "0"],
        ["99.0", "0", "0", "s", "0", "0"],
    ]
    assert [line[:4] for line in plant.read("a.csv").splitlines()[1:]] == ["90.0"] * 3 + [
        "93.5"
    ] * 2


def test_two_versions(plant):
    plant.write(".old/a.tide", RULES.replace("Overheat", "Hot").replace("limit = 90", "limit = 93"))
    done = plant(*ON_FILES, "--against", ".old")
    assert minutes(done.rows, "change", "target") == [(6, "added", "Fan/m2")]
    assert "1 action added and 0 removed" in done.err
    plant.write(".old/a.tide", RULES.replace("Start(2)", "Start(1)"))
    assert minutes(plant(*ON_FILES, "--against", ".old").rows[:2], "change", "args") == [
        (3, "removed", {"speed": 1}),
        (3, "added", {"speed": 2}),
    ]
    assert "the same actions" in plant(*ON_FILES, "--against", ".").err


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.elements, self.text = [], ""
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.elements.append({"tag": tag, **dict(attributes)})

    def handle_data(self, data):
        self.text += data

    def count(self, style):
        return sum(element.get("class") == style for element in self.elements)


@pytest.mark.parametrize(
    ("flags", "lanes"), [([], 1), (["--set", "limit=90,91"], 2), (["--against", "."], 2)]
)
def test_the_page_plots_it_all_and_users_text_stays_text(plant, flags, lanes):
    name = '"><b onclick="x">&amp;</svg>'
    plant.write(
        "t.jsonl", [row | {"machine": name} if row["machine"] == "m2" else row for row in EXPORT]
    )
    assert plant(*ON_FILES, *flags, "--html", "out/page.html").status == 0
    page = Page(plant.read("out/page.html"))
    assert name in page.text
    assert {"b", "script", "link", "img"}.isdisjoint(each["tag"] for each in page.elements)
    assert not any({"onclick", "src", "href"} & each.keys() for each in page.elements)
    in_the_key = 1
    counts = [page.count(style) - in_the_key for style in ("curve", "span", "sent")]
    assert counts == [2, 2 * lanes, 3 * lanes]
    assert page.count("limit") > in_the_key


@pytest.mark.parametrize("flags", [["--set", "limit=200"], ["--from", "2030-01-01"]])
def test_a_page_of_nothing_happening(plant, flags):
    assert plant(*ON_FILES, *flags, "--html", "page.html").rows == []
    assert "Backtest of" in plant.read("page.html")


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        (["--from", "March"], "`March` is not a time"),
        (["--from", "2024-02-01", "--to", "2024-01-01"], "must be before"),
        (["--set", "limt=1,2"], "did you mean `limit`"),
        (["--set", "limit=" + ",".join(map(str, range(101)))], "the limit is 100"),
        (["--set", "limit=1,2", "--against", "."], "takes one value"),
        (["-o", "alarm=-"], "did you mean `alarms`"),
        (["-o", "actions=fake://fan"], "sends nothing"),
        (["-o", "actions=t.jsonl"], "would be overwritten"),
        (["--html", "a.tide"], "would be overwritten"),
        (["--state", "elsewhere"], "either files or history"),
    ],
)
def test_mistakes(plant, flags, said):
    before = contents(plant.folder)
    done = plant(*ON_FILES, *flags)
    assert (done.status, done.out) == (2, "")
    assert said in done.err
    assert contents(plant.folder) == before


def test_it_needs_rules_and_a_past(plant):
    assert "there is no history at .tidegate" in plant("backtest", ".").err
    plant.write(
        "b.tide", "stream Door { open : Boolean } alarm Ajar { from Door as d when d.open }"
    )
    plant.write("tidegate.toml", SETTINGS + '[inputs.Door]\nurl = "fake://d"')
    assert "`Door` is live" in plant(*ON_FILES).err
    plant.write("q/a.sql", "SELECT * FROM r")
    assert "no alarm, policy or controller" in plant("backtest", "q", "-i", "r=t.jsonl").err


@pytest.fixture
def edited(plant, topics):
    """A run that raised and cleared m1, and then, with a lower limit, raised m2."""
    run_live(plant.folder, topics["t"], [reading(0, 95), reading(3, 96), reading(4, 70)])
    plant.write("a.tide", RULES.replace("limit = 90", "limit = 89").replace("Start(2)", "Start(3)"))
    run_live(plant.folder, topics["t"], [reading(5, 89.5, "m2"), reading(8, 89.5, "m2")])
    (plant.folder / "a.tide").unlink()
    return plant


def test_why_explains_an_action_with_the_rule_as_it_was(edited, topics):
    ids = [id_ for id_, _ in topics["fan"].received]
    facts = json.loads(edited("why", ids[0][:8].upper(), "--format", "json").out)
    assert [each["status"] for each in facts["statuses"]] == ["pending", "sent"]
    assert (facts["id"], facts["evidence"]["value"]) == (ids[0], 95)
    text = edited("why", ids[0]).out
    for part in ("Overheat was raised for m1", "Start(2)", "limit = 90", facts["rule"]["version"]):
        assert part in text
    later = edited("why", ids[-1]).out
    assert ("Start(3)" in later, "limit = 89" in later) == (True, True)
    assert facts["rule"]["version"] not in later

    alarm = json.loads(edited("why", "overheat/m1", "--format", "json").out)
    assert [each["state"] for each in alarm["states"]] == ["raised", "cleared"]
    assert [(each["id"], each["status"]) for each in alarm["actions"]] == [
        (id_, "sent") for id_ in ids[:2]
    ]
    assert edited("why", "Overheat/m2").out.startswith("Alarm Overheat/m2: raised")

    for subject, said in [
        ("Overheat", "name one of Overheat/m1, Overheat/m2"),
        ("Overheat/m3", "has not been raised for `m3`"),
        ("Overheet/m1", "did you mean `Overheat`"),
        ("zzz", "no action or alarm"),
    ]:
        done = edited("why", subject)
        assert (done.status, said in done.err) == (2, True), done.err


def test_why_names_the_actions_that_share_a_prefix(plant, topics):
    machines = [f"m{number}" for number in range(17)]
    run_live(plant.folder, topics["t"], [reading(at, 95, m) for at in (0, 3) for m in machines])
    firsts = [id_[0] for id_, _ in topics["fan"].received]
    assert "several actions start with" in plant("why", max(firsts, key=firsts.count)).err
