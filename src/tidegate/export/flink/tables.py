"""CREATE TABLE, and the options of Flink's connectors."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from tidegate.connectors.kafka.settings import KafkaInput, KafkaOutput
from tidegate.dialects.dialect import FLINK
from tidegate.dialects.flink import Script
from tidegate.dialects.flink.views import quoted
from tidegate.export.addresses import Addresses

_LOGIN = "org.apache.flink.kafka.shaded.org.apache.kafka.common.security"
_SAME_IN_JAVA = ("bootstrap.servers", "security.protocol", "sasl.mechanism")


def create_table(
    script: Script, name: str, columns: Sequence[str], options: Mapping[str, str]
) -> str:
    name = script.fresh(name)
    settings = (f"'{key}' = {FLINK.text(value)}" for key, value in options.items())
    lists = (",\n  ".join(columns), ",\n  ".join(settings))
    script.statements.append(
        "CREATE TEMPORARY TABLE {} (\n  {}\n) WITH (\n  {}\n)".format(quoted(name), *lists)
    )
    return name


def kafka_options(
    settings: KafkaInput | KafkaOutput, base: Path, addresses: Addresses
) -> dict[str, str]:
    if settings.options or settings.cert_file or settings.key:
        hint = "leave them out, and add Flink's own options to the script"
        raise FLINK.refusal("a Kafka binding's `options`, `cert_file` or `key`", hint=hint)
    if settings.format not in (None, "json", "jsonl"):
        raise FLINK.refusal(f"Kafka messages in the format `{settings.format}`", hint="use JSON")
    client = addresses.kafka_client(settings, base)
    properties = {key: client[key] for key in _SAME_IN_JAVA if key in client}
    properties["security.protocol"] = client["security.protocol"].upper()
    if authority := client.get("ssl.ca.location"):
        properties |= {"ssl.truststore.type": "PEM", "ssl.truststore.location": authority}
    if user := client.get("sasl.username"):
        module = "plain.PlainLoginModule" if settings.sasl == "plain" else "scram.ScramLoginModule"
        login = f'username="{_escaped(user)}" password="{client["sasl.password"]}"'
        properties["sasl.jaas.config"] = f"{_LOGIN}.{module} required {login};"
    return {
        "connector": "kafka",
        "topic": settings.address.path,
        **{f"properties.{key}": value for key, value in properties.items()},
        "format": "json",
    }


def _escaped(text: str) -> str:
    return text.replace("\\", "\\\\").replace('"', '\\"')
