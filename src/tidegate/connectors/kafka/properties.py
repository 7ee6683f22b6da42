"""Where a cluster is and how to sign in, as properties of librdkafka."""

from pathlib import Path

from tidegate.connectors.kafka.settings import Kafka
from tidegate.connectors.tls import certificate_paths

_FILES = {
    "ca_file": "ssl.ca.location",
    "cert_file": "ssl.certificate.location",
    "key_file": "ssl.key.location",
}


def properties_of(settings: Kafka, base: Path) -> dict[str, str]:
    user, password = settings.login
    paths = certificate_paths(settings, base)
    transport = "ssl" if settings.tls or paths else "plaintext"
    properties = {
        "bootstrap.servers": settings.address.place,
        "security.protocol": f"sasl_{transport}" if user else transport,
        **{_FILES[name]: str(path) for name, path in paths.items()},
    }
    if settings.key_password:
        properties["ssl.key.password"] = settings.key_password.get_secret_value()
    if user:
        properties["sasl.mechanism"] = settings.sasl.upper()
        properties |= {"sasl.username": user, "sasl.password": password or ""}
    return properties
