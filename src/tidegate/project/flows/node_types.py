"""Every type of node: the built-in ones, and an input and an output for each connector."""

from collections.abc import Iterator, Mapping
from functools import cache, partial

from tidegate.connectors.registry import input_model, output_model, scheme_of, schemes_by_connector
from tidegate.diagnostics import ProgramError
from tidegate.formats.settings import Settings
from tidegate.lang.flow.nodes import BUILT_IN
from tidegate.lang.flow.nodes.ends import input_type, output_type
from tidegate.lang.flow.parts import NodeType
from tidegate.lang.flow.settings import Setting

TABLE = "table"
_TABLES = ["file", "postgresql", "sqlite"]

_connectors = cache(schemes_by_connector)
_TITLES = {
    "mqtt": "MQTT",
    "amqp": "AMQP",
    "http": "HTTP",
    "tcp": "TCP",
    "xmpp": "XMPP",
    "upnp": "UPnP",
    "opcua": "OPC UA",
    "sparkplug": "Sparkplug B",
    "postgresql": "PostgreSQL",
    "sqlite": "SQLite",
    "influxdb": "InfluxDB",
    "sim": "Simulator",
}
_WORDING = {
    "file_in": ("Reads CSV, JSON or Parquet files.", "readings.csv"),
    "file_out": ("Writes a CSV, JSON or Parquet file.", "out/results.csv"),
    TABLE: ("Reads a file of reference data, such as limits or rooms, for a join.", "rooms.csv"),
    "mqtt_in": ("Subscribes to an MQTT topic.", "mqtt://localhost/plant/{sensor}/temperature"),
    "mqtt_out": ("Publishes to an MQTT topic.", "mqtt://localhost/plant/alerts"),
    "kafka_in": ("Consumes a Kafka topic.", "kafka://localhost:9092/readings"),
    "kafka_out": ("Produces to a Kafka topic.", "kafka://localhost:9092/results"),
    "http_in": ("Takes posted messages, or polls a web API.", "http://127.0.0.1:8080/readings"),
    "http_out": ("Calls a webhook.", "https://example.org/hook"),
    "notify_out": ("Sends a notification by mail, chat or push.", "notify:ntfy://my-topic"),
    "ingest_in": ("Takes the messages that are posted to this server.", "ingest://"),
    "amqp_in": ("Consumes from a RabbitMQ exchange.", "amqp://localhost/readings"),
    "amqp_out": ("Publishes to a RabbitMQ exchange.", "amqp://localhost/results"),
    "tcp_in": ("Reads lines from a TCP connection.", "tcp://localhost:9000"),
    "tcp_out": ("Writes lines to a TCP connection.", "tcp://localhost:9000"),
    "upnp_in": ("Finds UPnP devices, or polls them.", "upnp:///TemperatureSensor"),
    "upnp_out": ("Commands a UPnP device.", "upnp:///Heater"),
    "xmpp_out": ("Sends a chat message.", "xmpp://tidegate@example.org/duty"),
    "modbus_in": ("Polls the registers of Modbus devices.", "modbus://localhost:502"),
    "modbus_out": ("Writes the registers of a Modbus device.", "modbus://localhost:502"),
    "opcua_in": ("Subscribes to the variables of an OPC UA server.", "opc.tcp://localhost:4840"),
    "opcua_out": ("Writes to an OPC UA server.", "opc.tcp://localhost:4840"),
    "sim_in": ("Makes up readings, to try a flow with no device.", "sim://"),
    "sim_out": ("Commands the simulator's devices.", "sim://"),
    "influxdb_in": ("Takes what Telegraf writes to InfluxDB.", "influxdb://127.0.0.1:8086"),
    "influxdb_out": ("Writes points to InfluxDB.", "influxdb://localhost/plant"),
    "sqlite_in": ("Reads a SQLite table, or polls it for new rows.", "sqlite:///plant.db"),
    "postgresql_in": ("Reads a PostgreSQL table, or polls it.", "postgresql://localhost/plant"),
    "sqlite_out": ("Keeps rows in a SQLite table.", "sqlite:///out/results.db"),
    "postgresql_out": ("Keeps rows in a PostgreSQL table.", "postgresql://localhost/plant"),
}
"""A connector that is not here gets plainer words, and its node all the same."""
_OF_THE_ADDRESS = {
    "mqtt_in": "A level in braces, as {sensor}, becomes a column.",
    "mqtt_out": "A column in braces, as {sensor}, fills that level of the topic.",
    "file_in": "From this flow's folder. A `*` reads many files as one.",
    "file_out": "From this flow's folder. It may hold a column, as {sensor}.",
    "notify_out": "`notify:` and then an Apprise URL, as for mail, Slack, Telegram or ntfy.",
}


class NodeTypes(Mapping[str, NodeType]):
    """A connector is imported only when one of its nodes is asked for."""

    def __getitem__(self, name: str) -> NodeType:
        if found := BUILT_IN.get(name) or (model_of(name) and _connector_type(name)):
            return found
        raise KeyError(name)

    def __iter__(self) -> Iterator[str]:
        connectors = dict.fromkeys(["mqtt", "file", "notify", "http", *_connectors()])
        ends = (f"{name}_{way}" for name in connectors for way in ("in", "out"))
        return iter([*filter(model_of, ends), TABLE, *BUILT_IN])

    def __len__(self) -> int:
        return sum(1 for _ in self)


def model_of(node_type: str) -> type[Settings] | None:
    """Return the settings of a connector's node, or None if there is no such node."""
    connector, way = _parts(node_type)
    if connector not in _connectors() or way not in ("in", "out"):
        return None
    values: dict[str, object] = {"url": _start_of(connector)}
    if node_type == "file_in":
        values["follow"] = False
    try:
        return input_model(values) if way == "in" else output_model(values)
    except ProgramError:
        return None


def _parts(node_type: str) -> tuple[str, str]:
    connector, _, way = ("file_in" if node_type == TABLE else node_type).rpartition("_")
    return connector, way


def _start_of(connector: str) -> str:
    return "readings.csv" if connector == "file" else f"{_connectors()[connector][0]}://"


@cache
def _connector_type(name: str) -> NodeType:
    connector, way = _parts(name)
    title = _TITLES.get(connector, connector.capitalize())
    plain = f"Reads from {title}." if way == "in" else f"Sends to {title}."
    help_, example = _WORDING.get(name, (plain, _start_of(connector) + "localhost/"))
    url = Setting(
        "url",
        "text",
        "Path" if connector == "file" else "Address",
        _OF_THE_ADDRESS.get(name, ""),
        required=True,
        example=example,
        hints={"widget": "path" if connector == "file" else "url"},
        objection=partial(_of_another_kind, _TABLES if name == TABLE else [connector], example),
    )
    if name == TABLE:
        return input_type(name, "Table", help_, url, "TABLE")
    return (input_type if way == "in" else output_type)(name, f"{title} {way}", help_, url)


def _of_another_kind(connectors: list[str], example: str, url: str) -> str | None:
    """A topic with no scheme would otherwise be looked for as a file."""
    if url.startswith("${") or any(scheme_of(url) in _connectors()[each] for each in connectors):
        return None
    return f"write it like {example}, or use the node for that kind of address"
