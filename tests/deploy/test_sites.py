"""What a restart or an edit does to holds, escalations and schedules."""

from tests.deploy.bench import START, messages
from tests.deploy.test_alarms import SETTINGS, bench, deploy, hot, probes  # noqa: F401
from tidegate.plan.windows import SECOND

ESCALATES = "after {} s unacknowledged execute Fan[id = 'boss'].On()"


def sent(bench):  # noqa: F811
    """Return the time, kind and instance of each request since the last start."""
    return [
        (each["time"].timestamp() - START / SECOND, each["kind"], each["instance"])
        for each in bench.given.get("requests", ())
    ]


def test_an_edit_neither_repeats_an_escalation_nor_loses_one(bench):  # noqa: F811
    deploy(bench, hot(5, ESCALATES.format(100)))
    bench.at(0, probes(0, a=9))
    bench.at(60, probes(60, b=9))
    bench.at(130)
    assert sent(bench)[-1] == (100, "escalate", "boss")
    deploy(bench, hot(6, ESCALATES.format(30)))
    bench.at(400)
    assert [(row["key"], row["kind"]) for row in bench.given["requests"]] == [("b", "escalate")]


def test_an_alarm_that_an_edit_raises_counts_from_the_edit(bench):  # noqa: F811
    deploy(bench, hot(50))
    bench.at(0, probes(0, a=9))
    bench.at(1005)
    deploy(bench, hot(5, "min on 60 s repeat every 25 s " + ESCALATES.format(30)))
    bench.at(1010, probes(1010, a=0))
    bench.at(2000)
    assert sent(bench) == [
        (1025, "repeat", "a"),
        (1030, "escalate", "boss"),
        (1050, "repeat", "a"),
        (1060, "clear", "a"),
    ]


def test_an_alarm_that_an_edit_clears_stays_off_for_its_least_time(bench):  # noqa: F811
    deploy(bench, hot(5))
    bench.at(0, probes(0, a=9))
    bench.at(105)
    deploy(bench, hot(50, "min off 60 s"))
    bench.at(110, probes(110, a=99))
    bench.at(300)
    assert sent(bench) == [(160, "raise", "a")]


def test_a_clear_that_is_put_off_survives_edits_and_the_rules_removal(bench):  # noqa: F811
    deploy(bench, hot(5, "min on 60 s"))
    bench.at(0, probes(0, a=9, b=9))
    bench.at(10, probes(10, a=0))
    bench.checkpoint()
    assert not any(deploy(bench, hot(5, "min on 60 s"), hot(50, name="Other")))
    assert not any(deploy(bench, hot(6, "min on 90 s")))
    bench.at(200)
    assert sent(bench) == [(90, "clear", "a")]
    assert deploy(bench)[1] == "Off b"


def test_the_latest_values_and_the_hours_survive_an_edit(bench):  # noqa: F811
    door = "device Door { source open as Boolean; }"
    lines = "AND NOT d.open with latest Door as d on d.id = p.id during Mon 00:00-00:05"
    settings = (
        'inputs.Probe.url = "fake://p"\ninputs.Door.url = "fake://d"\nactions.Fan.url = "fake://f"'
    )
    deploy(bench, door, hot(50, lines), toml=settings)
    bench.at(0, probes(0, a=9, b=9), messages("Door", {"ts": 0, "id": "a", "open": False}))
    bench.checkpoint()
    assert deploy(bench, door, hot(5, lines), toml=settings)[1] == "On a"
    bench.at(20, messages("Door", {"ts": 20, "id": "b", "open": False}))
    bench.at(400)
    assert sent(bench) == [(20, "raise", "b"), (300, "clear", "a"), (300, "clear", "b")]


def test_of_the_moments_of_an_outage_only_those_that_have_not_expired_run_in_order(bench):  # noqa: F811
    rules = [
        'policy Up { at "*/2 * * * *" execute Fan.On() }',
        'policy Down { at "1-59/2 * * * *" execute Fan.Off() }',
    ]
    settings = SETTINGS + 'expires = "150 s"'
    deploy(bench, *rules, toml=settings)
    bench.at(10)
    bench.close()
    bench.clock.move_to(START + 310 * SECOND)
    deploy(bench, *rules, toml=settings)
    bench.at(311)
    changes = bench.dispatch.changes().filter(kind="schedule")
    outcomes = [
        (action, status)
        for action, status in changes["action", "status"].rows()
        if status != "pending"
    ]
    assert outcomes == [
        ("Off", "expired"),
        ("On", "expired"),
        ("Off", "sent"),
        ("On", "sent"),
        ("Off", "sent"),
    ]


def test_an_edited_schedule_fires_nothing_that_is_past(bench, caplog):  # noqa: F811
    deploy(bench, 'policy P { at "*/5 * * * *" execute Fan.On() }')
    bench.at(10)
    bench.at(310)
    bench.checkpoint()
    with caplog.at_level("INFO"):
        deploy(bench, 'policy P { at "*/2 * * * *" execute Fan.On() }')
    bench.at(370)
    assert sent(bench) == [(360, "schedule", None)]
    assert "rebuilt from history: P\n" in caplog.text
