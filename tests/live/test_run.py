"""The threaded loop, on a broker in this process."""

import errno
import json
import random
import threading

import pytest

import tidegate as tg
from tests.live.fake import Crash, Running
from tidegate.diagnostics import Diagnostic, RunError
from tidegate.runtime.dispatch import dispatch
from tidegate.runtime.live import commit, embedded, inlet
from tidegate.runtime.live.core import Core
from tidegate.runtime.live.loop import Loop
from tidegate.storage import disk
from tidegate.storage.folder import StateFolder
from tidegate.storage.journal import Journal
from tidegate.storage.replay import rounds

INPUT = "CREATE STREAM r (ts TIMESTAMP, k STRING, v BIGINT) WITH (url = 'fake://r', delay = '{}');"
COPY = INPUT.format("5 s") + "CREATE SINK out FROM r WITH (url = 'fake://out');"


def reading(number, key="a"):
    return {"ts": 1_704_067_200 + 600 * number, "k": key, "v": number}


@pytest.fixture
def project(tmp_path):
    (tmp_path / "a.sql").write_text(COPY)
    return tmp_path


def test_a_message_is_acknowledged_only_once_it_is_on_disk(project, topics, monkeypatch):
    with Running(project).until_listening() as running:
        seen, sync = [], disk.sync
        monkeypatch.setattr(
            disk, "sync", lambda f: (sync(f), seen.append(topics["r"].acknowledged))
        )
        topics["r"].publish(reading(1), b"not a reading")
        running.until(lambda: topics["r"].acknowledged == 2)
        assert seen[0] == 0
        counts = running.stop().inputs["r"]
    assert (counts.accepted, counts.rejected) == (1, 1)


def test_a_restart_keeps_counts_and_sends_nothing_again(project, topics):
    for number in 1, 2:
        topics["r"].publish(reading(number))
        with Running(project) as running:
            report = running.until(lambda: len(topics["out"].received) == number).stop()  # noqa: B023
    assert [row["v"] for _, row in topics["out"].received] == [1, 2]
    assert report.inputs["r"].read == 2


@pytest.mark.parametrize("seed", range(3))
def test_crashes_change_no_result(tmp_path, topics, monkeypatch, seed):
    """Each run dies after one of the numbered steps, chosen at random."""
    sql = """CREATE STREAM sums AS SELECT k, window_start, SUM(v) AS total
             FROM TUMBLE(r, ts, INTERVAL '1' HOUR) GROUP BY k, window_start, window_end;
             CREATE SINK file FROM sums WITH (url = 'sums.jsonl');
             CREATE SINK out FROM sums WITH (url = 'fake://out');"""
    chance = random.Random(seed)
    rows = [reading(n, chance.choice("abc")) if n % 17 else b"{" for n in range(120)]
    fuse = [0]

    def fused(owner, name):
        plain = getattr(owner, name)

        def call(*values, **keywords):
            result = plain(*values, **keywords)
            fuse[0] -= 1
            if fuse[0] == 0:
                raise Crash
            return result

        monkeypatch.setattr(owner, name, call)

    for step in (
        (Journal, "append"),
        (Core, "step"),
        (dispatch.Dispatch, "take"),
        (dispatch.Dispatch, "sync"),
    ):
        fused(*step)

    def outcome(folder, crashes):
        folder.mkdir()
        (folder / "a.sql").write_text(INPUT.format("10 min") + sql)
        topics.clear()
        source, crashed = topics["r"], 0
        while True:
            fuse[0] = chance.randrange(1, 30) if crashed < crashes else -1
            monkeypatch.setattr(commit, "CHECKPOINT_SECONDS", chance.choice([0, 60]))
            try:
                with Running(folder).until_listening() as running:
                    while (count := len(source.payloads)) < len(rows):
                        source.publish(*rows[count : count + chance.randrange(1, 6)])
                        running.until(lambda: source.acknowledged == len(source.payloads))
                    counts = running.stop().inputs
                return (folder / "sums.jsonl").read_text(), topics["out"].rows, counts, crashed
            except Crash:
                crashed += 1

    *expected, _ = outcome(tmp_path / "calm", 0)
    *found, crashed = outcome(tmp_path / "stormy", 8)
    assert found == expected
    assert crashed >= 4
    assert len(expected[1]) > 40


def test_a_changed_program_takes_its_state_from_the_journal(project, topics):
    topics["r"].publish(reading(1), reading(2))
    with Running(project) as running:
        running.until(lambda: len(topics["out"].rows) == 2).stop()
    (project / "a.sql").write_text(
        INPUT.format("5 s")
        + """CREATE STREAM sums AS SELECT SUM(v) OVER (ORDER BY ts) AS v FROM r;
             CREATE SINK out FROM sums WITH (url = 'fake://sums');"""
    )
    topics["r"].publish(reading(3), reading(4))
    with Running(project) as running:
        running.until(lambda: len(topics["sums"].rows) == 2).stop()
    assert topics["sums"].rows == [{"v": 3}, {"v": 6}]


def test_a_damaged_checkpoint_is_passed_over(project, topics, caplog):
    topics["r"].publish(reading(1))
    with Running(project) as running:
        running.until(lambda: topics["out"].rows).stop()
    checkpoint = max((project / ".tidegate/checkpoints").iterdir())
    checkpoint.write_bytes(checkpoint.read_bytes()[:100])
    with Running(project).until_listening() as running:
        assert running.stop().inputs["r"].read == 1
    assert "damaged" in caplog.text
    assert len(topics["out"].received) == 1


def test_a_full_disk_stops_acknowledgements_until_there_is_room(project, topics, monkeypatch):
    (project / "b.sql").write_text("CREATE SINK told FROM status WITH (url = 'fake://status');")
    monkeypatch.setattr(embedded, "_DISK_RETRY_SECONDS", 0)
    with Running(project).until_listening() as running:
        seen, write = [], disk.write

        def full(*values):
            if len(seen) == 3:
                return write(*values)
            seen.append((topics["r"].acknowledged, running.run.health().trouble))
            raise OSError(errno.ENOSPC, "No space left on device")

        monkeypatch.setattr(disk, "write", full)
        topics["r"].publish(reading(1))
        running.until(lambda: topics["out"].rows)
        assert seen[-1][0] == 0
        assert "No space left" in seen[-1][1]
        running.until(lambda: any("No space" in (r["error"] or "") for r in topics["status"].rows))
        assert (running.run.health().trouble, topics["r"].acknowledged) == (None, 1)


def test_a_stalled_output_stops_the_input_and_loses_nothing(project, topics, monkeypatch):
    monkeypatch.setattr(dispatch, "MAX_WAITING_BYTES", 1)
    monkeypatch.setattr(embedded, "_OUTBOX_POLL_SECONDS", 0)
    monkeypatch.setattr(inlet, "MOST_MESSAGES", 100)
    source, sink = topics["r"], topics["out"]
    sink.is_down = True
    source.payloads += (json.dumps(reading(n)).encode() for n in range(1000))
    monkeypatch.setattr(source, "pump", lambda: type(source).pump(source, 50))
    with Running(project) as running:
        running.until(lambda: source.pump() or running.run.health().trouble)
        running.until(lambda: source.pump() or running.run.health().outputs[0].error)
        assert (source.acknowledged, source.sent) == (100, 200)
        sink.is_down = False
        running.until(lambda: source.pump() or len(sink.rows) == 1000)
    assert [row["v"] for row in sink.rows] == list(range(1000))


def test_a_quiet_window_closes_by_the_wall_clock_in_few_ticks(tmp_path, topics):
    (tmp_path / "a.sql").write_text("""
        CREATE STREAM r (v BIGINT) WITH (url = 'fake://r');
        CREATE STREAM n AS SELECT COUNT(*) AS n FROM TABLE(SESSION(TABLE r, DESCRIPTOR(ts),
          INTERVAL '1' SECOND)) GROUP BY window_start, window_end;
        CREATE SINK out FROM n WITH (url = 'fake://out');""")
    topics["r"].publish(1, 2)
    with Running(tmp_path) as running:
        running.until(lambda: topics["out"].rows)
        with StateFolder.visit(tmp_path / ".tidegate") as folder:
            assert len(list(rounds(folder))) <= 6
    assert topics["out"].rows == [{"n": 2}]


def test_a_source_that_fails_ends_the_run_with_its_error(project, topics):
    with Running(project).until_listening() as running:
        topics["r"].publish(reading(1))
        topics["r"].inlet.failed(RunError([Diagnostic("denied", "the password was refused")]))
        with pytest.raises(RunError, match="password was refused"):
            running.until(lambda: False)
    assert len(topics["out"].rows) == 1


def test_a_second_run_on_the_same_state_is_refused(project, topics):
    with Running(project).until_listening(), pytest.raises(RunError, match="use"):
        Running(project).until_listening()


def test_columns_are_learnt_from_the_first_messages_and_kept(shell, topics):
    topics["r"].publish({"room": "hall", "t": 21}, {"room": "hall", "t": 21.5})
    query = ["sql", "SELECT room, t FROM r LIMIT {}", "--input", "r=fake://r"]
    assert shell(query[0], query[1].format(2), *query[2:]).column("t") == [21, 21.5]
    assert not (shell.folder / ".tidegate").exists()
    assert shell(query[0], query[1].format(2), *query[2:], "--state", "s").column("t") == [21, 21.5]
    topics["r"].publish({"t": 22, "door": "open"})
    again = shell(query[0], query[1].format(3), *query[2:], "--state", "s")
    assert again.rows == [{"room": None, "t": 22}]


def test_check_says_how_to_declare_a_live_input(shell, topics):
    shell.write("a.sql", "CREATE STREAM r WITH (url = 'fake://r'); SELECT * FROM r")
    checked = shell("check", ".")
    assert checked.status == 2
    assert "tidegate preview" in checked.err


def test_preview_writes_a_declaration_that_runs(shell, topics):
    topics["r"].publish({"at": "2024-01-01T00:00:00Z", "t": 21})
    shown = shell("preview", "fake://r").out
    assert "timed by at" in shown
    declaration = shown[shown.index("CREATE STREAM") :]
    assert shell("sql", declaration + "SELECT t FROM readings LIMIT 1").rows == [{"t": 21}]


def test_a_result_of_files_alone_connects_to_nothing(shell, topics):
    shell.write("f.jsonl", [{"a": 1}])
    shell.write("a.sql", INPUT.format("5 s") + "CREATE STREAM f WITH (url = 'f.jsonl');")
    assert shell("run", ".", "--output", "f=-").rows == [{"a": 1}]
    assert not topics


def test_python_iterates_and_stops(project, topics, monkeypatch):
    app, turn = tg.load(project), Loop.turn

    def publish_once_idle(*values, **keywords):
        if not (busy := turn(*values, **keywords)) and not topics["r"].payloads:
            topics["r"].publish(reading(1))
        return busy

    monkeypatch.setattr(Loop, "turn", publish_once_idle)
    for batch in app:
        assert batch.rows["v"].to_list() == [1]
        assert app.health().running
        app.stop()
    assert app.report.inputs["r"].accepted == 1
    topics["r"].publish(reading(2))

    def stop_when_sent(parcel):
        threading.Thread(target=app.stop).start()

    topics["out"].send = stop_when_sent
    assert app.run("r")["r"]["v"].to_list() == [2]
