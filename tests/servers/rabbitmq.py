"""RabbitMQ, with Erlang's port mapper and distribution on the loopback too."""

import os
import subprocess
from contextlib import contextmanager

import pika

from tests.servers.process import LOOPBACK, Server, free_port, program, until

USER, PASSWORD = "tidegate", "rabbit-secret"
LARGEST_MESSAGE = 4 << 20


class _PortMapper(Server):
    """Erlang would start one as a daemon, which no one would stop."""

    def start(self):
        self.launch([program("epmd"), "-address", LOOPBACK, "-port", str(self.port)])


class RabbitMq(Server):
    def __init__(self, folder, certificates):
        super().__init__(folder)
        self._program = program("rabbitmq-server", "/usr/lib/rabbitmq/bin")
        self.mapper, self.tls_port = _PortMapper(folder), free_port()
        self._distribution_port = free_port()
        (folder / "plugins").write_text("[].\n")
        (folder / "rabbitmq.conf").write_text(
            f"""listeners.tcp.1 = {LOOPBACK}:{self.port}
listeners.ssl.1 = {LOOPBACK}:{self.tls_port}
ssl_options.cacertfile = {certificates.ca}
ssl_options.certfile = {certificates.server_cert}
ssl_options.keyfile = {certificates.server_key}
ssl_options.verify = verify_peer
ssl_options.fail_if_no_peer_cert = true
distribution.listener.interface = {LOOPBACK}
max_message_size = {LARGEST_MESSAGE}
default_user = {USER}
default_pass = {PASSWORD}
"""
        )

    def start(self):
        self.mapper.start()
        folder = self.folder
        variables = {
            "HOME": folder,
            "ERL_EPMD_PORT": self.mapper.port,
            "RABBITMQ_NODENAME": "tidegate@localhost",
            "RABBITMQ_DIST_PORT": self._distribution_port,
            "RABBITMQ_CONF_ENV_FILE": folder / "absent",
            "RABBITMQ_CONFIG_FILE": folder / "rabbitmq.conf",
            "RABBITMQ_ENABLED_PLUGINS_FILE": folder / "plugins",
            "RABBITMQ_MNESIA_BASE": folder / "data",
            "RABBITMQ_LOG_BASE": folder / "logs",
            "RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS": "+sbwt none +sbwtdcpu none +sbwtdio none "
            "-start_epmd false -kernel inet_dist_use_interface {127,0,0,1}",
        }
        self.launch([self._program], env=os.environ | {k: str(v) for k, v in variables.items()})

    def stop(self):
        super().stop()
        self.mapper.stop()

    @contextmanager
    def short_of_memory(self):
        self._set_memory_limit(0)
        try:
            yield
        finally:
            self._set_memory_limit(0.9)

    def _set_memory_limit(self, share):
        """rabbitmqctl does the same, but takes seconds to start."""
        self._call(f"vm_memory_monitor set_vm_memory_high_watermark [{share}]")
        until(lambda: (b"memory" in self._call("rabbit_alarm get_alarms []")) == (not share))

    def _call(self, function):
        cookie = (self.folder / ".erlang.cookie").read_text()
        node = ["-address", f"{LOOPBACK}:{self._distribution_port}", "-R", "-c", cookie]
        return subprocess.check_output([program("erl_call"), *node, "-a", function])

    def url(self, path, port=None):
        return f"amqp://{USER}:{PASSWORD}@{LOOPBACK}:{port or self.port}/{path}"

    @contextmanager
    def channel(self):
        with pika.BlockingConnection(pika.URLParameters(self.url("%2F"))) as connection:
            yield connection.channel()

    def publish(self, exchange, key, payloads):
        with self.channel() as channel:
            channel.tx_select()
            for payload in payloads:
                channel.basic_publish(exchange, key, payload, pika.BasicProperties(delivery_mode=2))
            channel.tx_commit()

    def bind(self, queue, exchange, key):
        with self.channel() as channel:
            channel.exchange_declare(exchange, "topic", durable=True)
            channel.queue_declare(queue, durable=True)
            channel.queue_bind(queue, exchange, key)

    def take(self, queue):
        """Return (method, properties, body) for each message that is in a queue now."""
        with self.channel() as channel:
            return list(iter(lambda: channel.basic_get(queue, auto_ack=True), (None, None, None)))
