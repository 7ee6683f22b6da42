"""Trying a program out must leave the real run's state, messages and devices alone."""

import json
import uuid

import pytest

from tests.connectors.runs.plant import Plant, readings

DESIGN = """
    stream Load { ts : Timestamp  n : Long }
    action Ring { Ring(n as Long); Hush(); }
    device Bell { source state as String; action Ring; }
    alarm Busy {
      from Load as l
      when l.n > 0
      execute Bell[id = 'b'].Ring(l.n)
      on clear execute Bell[id = 'b'].Hush()
    }
"""
OUTPUTS = """
    actions.Bell.url = "sent.jsonl"
    outputs.alarms.url = "alarms.jsonl"
"""


@pytest.mark.parametrize(
    ("topic", "setting", "flags"),
    [("load", "client_id = 'dictated'", ()), ("$share/g/load", "qos = 1", ("--state", "kept"))],
)
def test_a_dry_run_has_its_own_alarms_and_session(shell, cleanup, mosquitto, topic, setting, flags):
    settings = f"inputs.Load = {{ url = '{mosquitto.url(topic)}', {setting} }}{OUTPUTS}"
    plant = Plant(shell.folder, cleanup, tide=DESIGN, toml=settings)
    plant.start("--dry-run", *flags, inputs=1)
    mosquitto.publish("load", readings([1]))
    plant.wait_for("alarms", 1)
    assert "is in use" in shell("run", ".", *flags).err
    plant.stop()
    assert shell("history", "SELECT status FROM actions", *flags).column("status") == ["dry-run"]
    assert "dry run only" in shell("stop-all", *flags).err

    plant.start(*flags, inputs=1).stop()
    plant.start("--dry-run", *flags, inputs=1)
    mosquitto.publish("load", readings([2]))
    plant.wait(lambda: len(shell("history", "SELECT n FROM Load", *dry_folder(flags)).rows) == 2)
    plant.stop()
    assert [row["args"] for row in plant.start(*flags).wait_for("sent", 1)] == [{"n": 2}]
    plant.stop()
    assert shell("history", "SELECT n FROM Load", *flags).column("n") == [2]


def dry_folder(flags):
    return "--state", f"{flags[-1] if flags else '.tidegate'}/dry-run"


def test_a_dry_run_leaves_a_named_queue_alone(shell, cleanup, rabbitmq):
    name = uuid.uuid4().hex
    rabbitmq.bind(name, name, "load")
    settings = f"inputs.Load = {{ url = '{rabbitmq.url(f'{name}/load')}', queue = '{name}' }}"
    plant = Plant(shell.folder, cleanup, tide=DESIGN, toml=settings + OUTPUTS)
    plant.start("--dry-run", inputs=1)
    rabbitmq.publish(name, "load", readings([1]))
    plant.wait_for("alarms", 1)
    plant.stop()
    assert [body for _, _, body in rabbitmq.take(name)] == readings([1])
    shell.write("tidegate.toml", settings.replace(f"{name}/load", ""))
    assert "would take the real run's messages" in shell("run", ".", "--dry-run").err


def test_a_profile_of_files_is_no_edit_of_the_real_run(shell, cleanup, mosquitto):
    settings = f"""
        inputs.Load.url = "{mosquitto.url("load")}"
        inputs.Bell.url = "{mosquitto.url("bell/{id}")}"
        actions.Bell.confirm.when = "state = 'on'"
        profiles.march.inputs.Load.url = "march.jsonl"
    """
    plant = Plant(shell.folder, cleanup, tide=DESIGN, toml=settings + OUTPUTS).start(inputs=2)
    mosquitto.publish("load", readings([1]))
    plant.wait_for("sent", 1)
    plant.stop()
    shell.write("march.jsonl", list(map(json.loads, readings([5, 0]))))
    trial = shell("run", ".", "--profile", "march", "--output", "actions=-")
    assert trial.column("status") == ["dry-run"]
    assert plant.start("--profile", "march").process.wait(60) == 0

    shell.write("more.tide", "alarm Mute { from Bell as b when b.state = 'off' }")
    assert "a file stands in for `Load`" in plant.start("--profile", "march").failure()
    assert [row["action"] for row in plant.rows("sent")] == ["Ring"]
