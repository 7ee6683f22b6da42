"""The servers as fixtures. Each listens on a free loopback port, and is stopped by its id."""

import tempfile
from contextlib import ExitStack
from pathlib import Path

import pytest

_SLOW_TO_START = ("rabbitmq", "postgresql", "prosody", "opcua", "influxdb")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Keep the tests of a slow server on one worker, so that it starts once."""
    for item in items:
        for name in _SLOW_TO_START:
            if name in item.fixturenames:
                item.add_marker(pytest.mark.xdist_group(name))
                break


@pytest.fixture
def cleanup():
    with ExitStack() as stack:
        yield stack


@pytest.fixture(scope="session")
def certificates(tmp_path_factory):
    from tests.servers.certificates import Certificates

    return Certificates(tmp_path_factory.mktemp("certificates"))


@pytest.fixture
def start_mosquitto(tmp_path_factory, cleanup):
    """Takes the arguments of `Mosquitto`. With none, the broker has its default limits."""
    from tests.servers.mosquitto import Mosquitto

    def start(*lines, **options):
        folder = tmp_path_factory.mktemp("mosquitto")
        return cleanup.enter_context(Mosquitto(folder, *lines, **options))

    return start


@pytest.fixture
def mosquitto(start_mosquitto):
    """A broker of the test's own, which drops nothing."""
    from tests.servers.mosquitto import ROOMY

    return start_mosquitto(*ROOMY)


@pytest.fixture(scope="session")
def rabbitmq(tmp_path_factory, certificates):
    from tests.servers.rabbitmq import RabbitMq

    with RabbitMq(tmp_path_factory.mktemp("rabbitmq"), certificates) as server:
        yield server


@pytest.fixture(scope="session")
def kafka():
    from tests.servers.kafka import Kafka

    with Kafka() as cluster:
        yield cluster


@pytest.fixture(scope="session")
def postgresql():
    from tests.servers.postgresql import Postgresql

    with tempfile.TemporaryDirectory() as folder, Postgresql(Path(folder)) as server:
        yield server


@pytest.fixture(scope="session")
def influxdb(tmp_path_factory):
    from tests.servers.influxdb import InfluxDb

    with InfluxDb(tmp_path_factory.mktemp("influxdb")) as server:
        yield server


@pytest.fixture(scope="session")
def prosody(tmp_path_factory, certificates):
    from tests.servers.prosody import Prosody

    with Prosody(tmp_path_factory.mktemp("prosody"), certificates) as server:
        yield server


@pytest.fixture
def modbus(tmp_path):
    from tests.servers.modbus import ModbusServer

    with ModbusServer(tmp_path) as server:
        yield server


@pytest.fixture(scope="session")
def opcua(tmp_path_factory):
    from tests.servers.opcua import OpcUaServer

    with OpcUaServer(tmp_path_factory.mktemp("opcua")) as server:
        yield server


@pytest.fixture(scope="session")
def sparkplug_codec(tmp_path_factory):
    from tests.servers.sparkplug import Codec

    with Codec(tmp_path_factory.mktemp("sparkplug")) as codec:
        yield codec
