import socket

import pytest
from paho.mqtt import publish
from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from tests.connectors.harness import Journal
from tests.discovery.rows import changes, table, wait_for_table
from tests.servers.process import LOOPBACK
from tidegate.connectors.registry import input_model


def announcements(broker, **values):
    return {"url": broker.url("cameras/{service}"), "discover": True, **values}


def announce(broker, name, payload):
    broker.publish(f"cameras/{name}", [payload], retain=True)


@pytest.mark.parametrize("version", ["5", "3.1.1"])
@pytest.mark.parametrize("will", [b"", b"Offline", b'{"state": "lost"}', b'{"online": false}'])
def test_a_last_will_takes_the_row_away(cleanup, mosquitto, version, will):
    announce(mosquitto, "early", "online")
    journal = Journal(cleanup).open(announcements(mosquitto, version=version))
    camera = Client(CallbackAPIVersion.VERSION2)
    camera.will_set("cameras/late", will, qos=1, retain=True)
    camera.connect(LOOPBACK, mosquitto.port)
    cleanup.callback(camera.socket().close)
    camera.publish(
        "cameras/late", '{"room": "A", "status": 0, "op": "delete", "TS": 1}', retain=True
    )
    rows = wait_for_table(journal, "cameras/early", "cameras/late")
    assert rows == {"cameras/early": {}, "cameras/late": {"room": "A", "status": 0}}
    camera.socket().shutdown(socket.SHUT_RDWR)
    wait_for_table(journal, "cameras/early")
    assert journal.columns[-1] == {"service": "late"}


def test_a_restart_tells_only_what_changed_meanwhile(cleanup, mosquitto):
    for name in ("same", "moved", "gone"):
        announce(mosquitto, name, '{"room": "A"}')
    journal = Journal(cleanup).open(announcements(mosquitto))
    journal.wait_for(3)
    journal.stop()
    announce(mosquitto, "moved", '{"room": "B"}')
    announce(mosquitto, "gone", "")
    journal.open(announcements(mosquitto))
    wait_for_table(journal, "cameras/same", "cameras/moved")
    assert changes(journal)[3:] == [
        ("cameras/moved", {"room": "B"}),
        ("cameras/gone", {"op": "delete"}),
    ]


def test_rows_outlast_an_outage_but_not_a_broker_that_forgot_them(cleanup, mosquitto):
    announce(mosquitto, "forgotten", "online")
    journal = Journal(cleanup).open(announcements(mosquitto))
    journal.wait_for(1)
    mosquitto.stop()
    journal.wait(lambda: journal.errors)
    assert list(table(journal)) == ["cameras/forgotten"]
    mosquitto.forget_sessions()
    mosquitto.start()
    announce(mosquitto, "new", "online")
    wait_for_table(journal, "cameras/new")


def test_more_services_than_a_default_broker_queues(cleanup, start_mosquitto):
    broker = start_mosquitto()
    messages = [(f"cameras/{number}", "online", 1, True) for number in range(1500)]
    publish.multiple(messages, LOOPBACK, broker.port)
    assert len(Journal(cleanup).open(announcements(broker)).wait_for(1500)) == 1500


@pytest.mark.parametrize("topic", ["cameras", "+/{service}", "$share/g/{service}"])
def test_each_service_needs_a_topic_of_its_own(topic):
    values = {"url": f"mqtt://localhost/{topic}", "discover": True}
    with pytest.raises(ValueError, match="a topic of its own"):
        input_model(values).model_validate(values)
