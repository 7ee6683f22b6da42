"""Failures of the disk under a whole live run. Each ends in recovery or a clear error."""

import os
import shutil
from contextlib import suppress
from itertools import count

import pytest

from tests.history.plant import RULES, SETTINGS, publish, reading, with_small_segments
from tests.live.fake import Running
from tests.storage.journals import Crash, FaultyDisk
from tidegate.diagnostics import RunError
from tidegate.runtime.live import embedded
from tidegate.storage.disk import DiskError
from tidegate.storage.folder import StateFolder
from tidegate.tools.history import HistoryQuery

SUMS = """CREATE SINK sums WITH (url = 'sums.jsonl') AS SELECT SUM(value) AS total
          FROM TUMBLE(Temperature, ts, INTERVAL '3' MINUTE) GROUP BY window_start, window_end"""
ROWS = [reading(*each) for each in ((0, 95), (1, 96), (4, 97), (5, 70), (7, 1), (10, 1))]
EXPECTED = (
    ['{"total":191.0}', '{"total":167.0}', '{"total":1.0}'],
    [{"speed": 2}, {}],
    ["raised", "cleared"],
    [row["value"] for row in ROWS],
)


@pytest.fixture(autouse=True)
def impatient(monkeypatch):
    monkeypatch.setattr(embedded, "_DISK_RETRY_SECONDS", 0.001)


def project(folder, topics):
    folder.mkdir(exist_ok=True)
    for name, text in (("a.tide", RULES), ("a.sql", SUMS), ("tidegate.toml", SETTINGS)):
        (folder / name).write_text(text)
    topics.clear()
    return folder


def carry_on(folder, topics, until=None, end=Running.stop):
    """The broker forgets what was acknowledged, so a message that the journal lost is gone."""
    topic = topics["t"]
    topic.payloads[: topic.acknowledged] = [b"lost"] * topic.acknowledged
    with Running(folder).until_listening() as running:
        publish(running, topic, ROWS[len(topic.payloads) : until], at_once=3)
        running.until(lambda: topic.sent == len(topic.payloads))
        end(running)


def outcome(folder, topics, state=None):
    def column(query):
        frames = HistoryQuery(query, StateFolder.visit(state or folder)).rows()
        return [value for rows in frames for value in rows.to_series()]

    sums = folder / "sums.jsonl"
    return (
        sums.read_text().replace(" ", "").splitlines() if sums.exists() else [],
        topics["fan"].rows,
        column("SELECT state FROM alarms"),
        column("SELECT value FROM Temperature"),
    )


@pytest.mark.parametrize(("crash", "stride"), [(False, 1), (True, 5)], ids=["error", "crash"])
def test_a_failure_at_each_write_and_sync_in_turn(tmp_path, topics, monkeypatch, crash, stride):
    with_small_segments(monkeypatch, 3_000)
    faulty = FaultyDisk(monkeypatch, counted=("write", "sync"))
    for nth in count(1, stride):
        folder = project(tmp_path / str(nth), topics)
        faulty.arm(nth, crash=crash)
        finished = False
        with suppress(Crash, DiskError):
            carry_on(folder, topics)
            finished = True
        if not faulty.failed:
            break
        faulty.arm(None)
        # An output that had just failed when the run was stopped is left to the next run.
        if not finished or outcome(folder, topics) != EXPECTED:
            carry_on(folder, topics)
            assert outcome(folder, topics) == EXPECTED, nth
    assert nth > 30


@pytest.mark.parametrize("harm", ["torn tail", "checkpoint", "both checkpoints", "no checkpoints"])
def test_harm_that_it_recovers_from(tmp_path, topics, caplog, harm):
    folder = project(tmp_path, topics)
    for until in (1, 3):
        carry_on(folder, topics, until)
    checkpoints = sorted((folder / ".tidegate/checkpoints").iterdir())
    if harm == "torn tail":
        *_, sealed, newest = sorted((folder / ".tidegate/journal").glob("*.log"))
        newest.write_bytes(sealed.read_bytes()[:40])
    elif harm == "no checkpoints":
        shutil.rmtree(checkpoints[0].parent)
    else:
        for path in checkpoints[-1 if harm == "checkpoint" else 0 :]:
            os.truncate(path, path.stat().st_size // 2)
    carry_on(folder, topics)
    assert outcome(folder, topics) == EXPECTED
    assert len(topics["fan"].received) == 2
    assert ("WARNING" in caplog.text) == (harm != "no checkpoints")


@pytest.mark.parametrize("harm", ["changed", "shortened", "removed"])
def test_harm_to_acknowledged_messages_stops_the_run(tmp_path, topics, harm):
    folder = project(tmp_path, topics)
    carry_on(folder, topics, 3, Running.crash)
    (segment,) = (folder / ".tidegate/journal").glob("*.log")
    if harm == "changed":
        segment.write_bytes(segment.read_bytes().replace(b'"value": 96', b'"value": 16'))
    elif harm == "shortened":
        os.truncate(segment, segment.read_bytes().index(b'"value": 96'))
    else:
        segment.unlink()
    with pytest.raises(RunError, match="is damaged"):
        carry_on(folder, topics)


def test_on_a_really_full_disk_input_waits_and_the_status_says_why(
    small_disk, tmp_path_factory, topics, monkeypatch
):
    folder, state = project(tmp_path_factory.mktemp("project"), topics), small_disk / "state"
    ballast, seen = small_disk / "ballast", []
    with Running(folder, state=state).until_listening() as running:
        publish(running, topics["t"], ROWS[:2])
        with pytest.raises(OSError, match="No space"):
            ballast.write_bytes(bytes(4 << 20))

        def make_room(_):
            seen.append((running.run.health().trouble, topics["t"].acknowledged))
            ballast.unlink(missing_ok=True)

        monkeypatch.setattr(embedded.time, "sleep", make_room)
        publish(running, topics["t"], [row | {"note": "x" * 5_000} for row in ROWS[2:]])
        monkeypatch.undo()
        running.stop()
    assert "No space left on device" in seen[0][0]
    assert seen[0][1] == 2
    assert outcome(folder, topics, state) == EXPECTED
