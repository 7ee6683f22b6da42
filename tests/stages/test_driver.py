"""The parts of a live run's driver that need no Spark."""

from concurrent.futures import ThreadPoolExecutor
from threading import Event

import pytest

from tidegate.diagnostics import Diagnostic, RunError, UserCodeError
from tidegate.project.settings.secrets import Secrets
from tidegate.runtime.spark import connections
from tidegate.runtime.spark.connections import Connections
from tidegate.runtime.spark.handover import Handover


def failure(message, kind=RunError):
    return kind([Diagnostic("spark-failed", message)])


@pytest.mark.parametrize("cause", ["_TRANSPORT", "NOT_LEADER_FOR_PARTITION"])
def test_a_broker_that_was_away_is_connected_only_when_it_answers(monkeypatch, cause):
    now = [0.0]
    monkeypatch.setattr(connections, "monotonic", lambda: now[0])
    inputs = Connections(["k"], ["k"], Secrets())

    def fail():
        raise failure(cause)

    assert not inputs.reached(fail)
    assert not inputs.reached(pytest.fail)
    assert (inputs.known["k"].connected, inputs.known["k"].error) == (False, cause)
    now[0] += connections.RETRY_SECONDS
    assert inputs.reached(dict)
    assert inputs.known["k"].connected


@pytest.mark.parametrize(
    "error", [failure("out of memory"), failure("`f` raised TimeoutError", UserCodeError)]
)
def test_any_other_failure_ends_the_run(error):
    with pytest.raises(RunError):
        Connections(["k"], ["k"], Secrets()).outlast(error)


def test_spark_may_commit_a_batch_only_once_the_run_has():
    stopping, woken, taken = Event(), Event(), []
    batches = Handover(stopping, woken.set)
    assert not batches.take(taken.append)
    with ThreadPoolExecutor() as pool:
        first = pool.submit(batches.give, 1)
        assert woken.wait(60)
        assert batches.take(taken.append)
        first.result(60)
        second = pool.submit(batches.give, 2)
        stopping.set()
        with pytest.raises(InterruptedError):
            second.result(60)
    assert taken == [1]
