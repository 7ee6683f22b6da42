"""Mosquitto, and paho as a client that shares no code with the connector's MQTT 5."""

import getpass
import socket
import subprocess
import threading
from pathlib import Path

from paho.mqtt.client import Client, MQTTv5
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties

from tests.servers.process import LOOPBACK, Server, program, until

_CONDA = Path(__file__).parents[2] / ".tools" / "mosquitto"
CONDA_FOLDERS = (_CONDA / "sbin", _CONDA / "bin")
ROOMY = ("max_queued_messages 0", "max_inflight_messages 1000")
"""Mosquitto's own limits are 1,000 queued and 20 in flight."""


class Mosquitto(Server):
    def __init__(self, folder, *lines, users=None, system=False):
        """`lines` are added to its configuration. `system` passes over conda-forge's build."""
        super().__init__(folder)
        self._folders = () if system else CONDA_FOLDERS
        self._program, self._clients = program("mosquitto", *self._folders), []
        self._lines = [
            f"user {getpass.getuser()}",
            "persistence true",
            f"persistence_location {folder}/",
            f"listener {self.port} {LOOPBACK}",
            f"allow_anonymous {'false' if users else 'true'}",
            *lines,
        ]
        if users:
            passwords = folder / "passwords"
            passwords.write_text("".join(f"{name}:{secret}\n" for name, secret in users.items()))
            passwords.chmod(0o600)
            subprocess.run(
                [program("mosquitto_passwd", *self._folders), "-U", passwords], check=True
            )
            self._lines.append(f"password_file {passwords}")

    def start(self):
        (self.folder / "mosquitto.conf").write_text("\n".join(self._lines) + "\n")
        self.launch([self._program, "-c", "mosquitto.conf"])

    def stop(self):
        while self._clients:
            self._clients.pop().close()
        super().stop()

    def forget_sessions(self):
        """Call it while it is stopped."""
        (self.folder / "mosquitto.db").unlink()

    def url(self, topic):
        return f"mqtt://{LOOPBACK}:{self.port}/{topic}"

    def client(self, *filters, **options):
        """Return a client that lasts until the broker stops."""
        self._clients.append(MqttClient(self.port, *filters, **options))
        return self._clients[-1]

    def publish(self, topic, payloads, login=None, **options):
        client = MqttClient(self.port, login=login)
        try:
            client.publish(topic, payloads, **options)
        finally:
            client.close()


class MqttClient:
    def __init__(self, port, *filters, session="", login=None):
        """With a `session`, the broker keeps its messages while it is away."""
        self.messages = messages = []
        ready = threading.Event()
        client = self._client = Client(CallbackAPIVersion.VERSION2, session, protocol=MQTTv5)
        client.on_message = lambda _client, _data, message: messages.append(message)
        client.on_subscribe = client.on_connect = lambda *_: ready.set()
        if login:
            client.username_pw_set(*login)
        lasting = Properties(PacketTypes.CONNECT)
        lasting.SessionExpiryInterval = 3600 if session else 0
        client.connect(LOOPBACK, port, clean_start=not session, properties=lasting)
        client.socket().setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        client.loop_start()
        assert ready.wait(30)
        if filters:
            ready.clear()
            client.subscribe([(each, 1) for each in filters])
            assert ready.wait(30)

    def publish(self, topic, payloads, qos=1, **options):
        """Return when the broker has them all."""
        for sent in [self._client.publish(topic, each, qos, **options) for each in payloads]:
            until(sent.is_published)

    def wait_for(self, count):
        until(lambda: len(self.messages) >= count, explain=lambda: f"{len(self.messages)} came")
        return self.messages

    def close(self):
        self._client.disconnect()
        self._client.loop_stop()
