import json
import threading
from datetime import UTC, datetime

import pytest

import tidegate as tg
from tests.commands import at
from tests.services.cameras import METERS
from tidegate.project.options import Options
from tidegate.project.project import Project

CODE = """
import itertools, threading
attempts = itertools.count(1)
def plain(n): return n
def negative(n): return -n
def stuck(n):
    if n == 2: threading.Event().wait(3)
    return n
def flaky():
    if (attempt := next(attempts)) < 3: raise OSError("no route")
    return attempt
def leaky():
    raise ValueError("bad key hunter2-secret")
def nonsense(): return {"other": 1}
def wordy(): return "many"
class Meter:
    def __init__(self, service): self.size = len(service)
    async def read(self, n): return {"VALUE": str(n * self.size), "extra": 0}
"""


def run(shell, settings, *flags, meters=("m",), numbers=(1,)):
    shell.write("p/q.sql", METERS + "SELECT meter, Reading FROM asks;")
    shell.write("p/code_.py", CODE)
    shell.write("p/tidegate.toml", settings)
    shell.write("a.jsonl", [{"ts": at(n), "meter": m, "n": n} for n in numbers for m in meters])
    more = ["--report", "report.json", "--output", "rejected=rejected.jsonl"]
    return shell("run", "p", "--input", "asks=a.jsonl", "--output", "result=-", *more, *flags)


def reasons(shell):
    return [json.loads(line)["reason"] for line in shell.read("rejected.jsonl").splitlines()]


def test_the_nearest_table_serves_and_a_profile_overrides_it(shell):
    settings = """
        services.iMeter.python = "code_:plain"
        services."big*".python = "code_:Meter"
        services.BIG1.python = "code_:negative"
        profiles.other.services.iMeter.python = "code_:negative"
    """
    meters = ["m", "big22", "big1"]
    done = run(shell, settings, meters=meters)
    assert done.column("Reading") == [1, 5, -1]
    assert "iMeter.read: 3 calls" in done.err
    assert json.loads(shell.read("report.json"))["calls"]["services"]["m.read"]["calls"] == 1
    assert run(shell, settings, "--profile", "other", meters=meters).column("Reading") == [
        -1,
        5,
        -1,
    ]


def test_a_call_that_times_out_rejects_only_its_row(shell):
    settings = """
        services.m.python = "code_:stuck"
        services.iMeter = { timeout = "300 ms", retries = 0 }
    """
    assert run(shell, settings, numbers=[1, 2, 3]).column("Reading") == [1, 3]
    assert reasons(shell) == ["m.read: timed out after 300 ms"]
    assert shell.counts("asks") == {"read": 3, "accepted": 2, "rejected": 1}


def test_a_failed_call_is_tried_again(shell):
    assert run(shell, 'services.m = { python = "code_:flaky", retries = 2 }').column("Reading") == [
        3
    ]


@pytest.mark.parametrize(
    ("settings", "reason"),
    [
        ('services.m.python = "code_:flaky"', "flaky raised OSError: no route"),
        ('services.m.python = "code_:nonsense"', "m.read: its reply has no `value`"),
        ('services.m.python = "code_:wordy"', 'its `value`: "many" is not a valid BIGINT'),
        ('services.other.python = "code_:plain"', "no service is bound to this name"),
        (
            'services.m.python = "code_:leaky"\nservices.x.url = "http://localhost/${KEY}"',
            "bad key ${KEY}",
        ),
    ],
)
def test_a_failure_is_the_cause_of_its_row(shell, monkeypatch, settings, reason):
    monkeypatch.setenv("KEY", "hunter2-secret")
    assert run(shell, settings).status == 1
    assert reason in reasons(shell)[0]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ("", "`iMeter.read` has no service to call"),
        ('services.m = { python = "code_:plain", timout = "1 s" }', "did you mean `timeout`"),
        ('services.m = { python = "code_:plain", url = "http://localhost" }', "keep one"),
        ('services.m.python = "code_:plane"', "did you mean `plain`"),
        ('services.iMetre.python = "code_:plain"', "did you mean `iMeter`"),
        (
            'services.m.python = "code_:plain"\nservices.imeters.retries = 0',
            "did you mean `iMeter`",
        ),
        ('services.iMeter.allow = ["localhost"]', "list schemes, hosts and ports"),
    ],
)
def test_wrong_settings_are_mistakes(shell, settings, message):
    done = run(shell, settings)
    assert done.status == 2
    assert message in done.err


@pytest.mark.parametrize("name", ["meter", "iMeter2", "iMeter-a", '"iMetre*"'])
def test_a_service_may_be_named_after_its_interface(shell, name):
    shell.write("q.sql", METERS)
    shell.write("tidegate.toml", f"services.{name}.url = 'http://localhost'")
    assert shell("check", ".").status == 0


@pytest.mark.parametrize(
    ("name", "hint"), [("Wether", "did you mean `Weather`"), ("x", "remove the table")]
)
def test_check_reports_a_table_that_nothing_can_call(shell, name, hint):
    shell.write("d.tide", "device Weather { source celsius as Float; }")
    shell.write("tidegate.toml", f"[services.{name}]\nurl = 'http://localhost'")
    done = shell("check", ".")
    assert done.status == 2
    assert hint in done.err
    assert "tidegate.toml:1" in done.err


def test_only_an_allowed_origin_gets_a_binding(tmp_path):
    (tmp_path / "q.sql").write_text(METERS)
    allow = 'services.iMeter.allow = ["http://*.meters.test:81", "http://127.0.0.*"]'
    (tmp_path / "tidegate.toml").write_text(allow)
    directory = Project.load([tmp_path], Options()).compile().services
    for url in "http://a.meters.test:81/x?y=1", "http://127.0.0.9":
        assert directory.find(url, "iMeter", "asks").settings.url == url
    for url in (
        "http://a.meters.test",
        "https://a.meters.test:81",
        "http://a.b.meters.test:81",
        "http://a.meters.test:81@other.test",
        "http://a.meters.test:81/{n}",
        "http://127.0.0.test",
        "http://127.0.0.9.other.test",
    ):
        assert directory.find(url, "iMeter", "asks") is None


def test_a_service_is_given_no_more_than_its_bound():
    lock, inside, most, together = threading.Lock(), set(), [], threading.Barrier(4, timeout=4)

    def read(n):
        with lock:
            inside.add(n)
            most.append(len(inside))
        together.wait()
        with lock:
            inside.remove(n)
        return n

    rows = [{"ts": at(n), "meter": "m", "n": n} for n in range(24)]
    assert len(tg.sql(METERS + "SELECT Reading FROM asks", asks=rows, services={"m": read})) == 24
    assert max(most) == 4


def test_a_dead_service_is_given_up_on(shell):
    shell.write("p/dead.py", "import time\ndef read(): time.sleep(1)")
    settings = 'services.m = { python = "dead:read", timeout = "20 ms", retries = 0 }'
    run(shell, settings, numbers=range(50))
    assert sum("not called, as its last 12 calls timed out" in r for r in reasons(shell)) > 30


def test_python_gets_and_gives_its_own_types():
    program = """
        CREATE SERVICE INTERFACE i (f(b BLOB, t TIMESTAMP) : (sizes ARRAY<INT>, at TIMESTAMP));
        CREATE TABLE s (id SERVICE, b BLOB, t TIMESTAMP, x ARRAY<INT> VIRTUAL, y TIMESTAMP VIRTUAL)
        USING BINDING PATTERNS (i(id).f(b, t) : (x, y));
        SELECT x, y FROM s
    """
    moment = datetime(2024, 1, 2, tzinfo=UTC)
    rows = [{"id": "a", "b": b"\xff\x00", "t": moment}]
    result = tg.sql(program, s=rows, services={"a": {"f": lambda b, t: (list(b), t)}})
    assert result.rows() == [([255, 0], moment)]
