"""RabbitMQ, with Erlang's port mapper and distribution on the loopback too."""

import os
from contextlib import contextmanager

import pika

from tests.servers.process import LOOPBACK, Server, free_port, program

USER, PASSWORD = "tidegate", "rabbit-secret"


class _PortMapper(Server):
    """Erlang would start one as a daemon, which no one would stop."""

    def start(self):
        self.launch([program("epmd"), "-address", LOOPBACK, "-port", str(self.port)])


class RabbitMq(Server):
    def __init__(self, folder, certificates):
        super().__init__(folder)
        self._program = program("rabbitmq-server", "/usr/lib/rabbitmq/bin")
        self.mapper, self.tls_port = _PortMapper(folder), free_port()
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
            "RABBITMQ_DIST_PORT": free_port(),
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
