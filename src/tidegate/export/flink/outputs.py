"""The table of each output, and the INSERT that fills it."""

from tidegate.connectors.files import is_stream
from tidegate.connectors.files.encoding import format_of
from tidegate.connectors.files.path_template import PathTemplate
from tidegate.connectors.files.paths import local_path
from tidegate.connectors.kafka.settings import KafkaOutput
from tidegate.connectors.registry import scheme_of
from tidegate.dialects.dialect import FLINK
from tidegate.dialects.flink import Script, View
from tidegate.dialects.flink.ordering import order_by
from tidegate.dialects.flink.views import quoted, select
from tidegate.export.addresses import Addresses
from tidegate.export.flink.tables import create_table, kafka_options
from tidegate.export.spark.support.spellings import BEFORE_A_FORMULA
from tidegate.formats.settings import suffix_of
from tidegate.plan import types
from tidegate.project.program import Destination

_FOLDERS = "An output is a folder of files, in which times are in UTC and CSV has no header."
_PRINTED = {"connector": "print"}
_JSON = {
    "json.timestamp-format.standard": "ISO-8601",
    "json.encode.decimal-as-plain-number": "true",
}


def insert(script: Script, destination: Destination, view: View, addresses: Addresses) -> str:
    schema = destination.node.schema
    for field in schema:
        if types.leaves(field.type) & {types.INTERVAL, types.JSON}:
            hint = "select epoch(x) for an interval's seconds, or CAST(x AS STRING) for JSON"
            raise FLINK.refusal(f"writing `{field.name}`, which is {field.type}", hint=hint)
    columns = [f"{quoted(field.name)} {FLINK.type(field.type)}" for field in schema]
    options = _options(script, destination, addresses)
    table = create_table(script, f"{destination.name}_output", columns, options)
    values = view.instants()
    times = [f.name for f in schema if f.type == types.TIMESTAMP and f.name not in view.clocks]
    if script.live and len(times) > 1:
        # An output may have only one event time, and a cast makes it an ordinary value.
        values |= {name: f"CAST({values[name]} AS {FLINK.type(types.TIMESTAMP)})" for name in times}
    if options.get("format") == "csv":
        texts = [field.name for field in schema if field.type == types.STRING]
        guard = ", ".join(map(FLINK.text, (BEFORE_A_FORMULA, "'")))
        values |= {name: f"REGEXP_REPLACE({values[name]}, {guard})" for name in texts}
    items = [values[name] for name in schema.names]
    query = select(items, view, order_by(script, view, view.order))
    return f"{_insertion(script, table, options)}\n{query}"


def insert_rejected(
    script: Script, destination: Destination | None, addresses: Addresses
) -> list[str]:
    """With no output of its own, a rejected row is printed."""
    if not script.rejections:
        return []
    options = _PRINTED | {"print-identifier": "rejected", "standard-error": "true"}
    if destination:
        options = _options(script, destination, addresses)
    columns = [f"{quoted(name)} STRING" for name in ("input", "reason", "raw")]
    table = create_table(script, "rejected", columns, options)
    return [f"{_insertion(script, table, options)}\n" + "\nUNION ALL\n".join(script.rejections)]


def _insertion(script: Script, table: str, options: dict[str, str]) -> str:
    replaces = options["connector"] == "filesystem" and not script.live
    return f"INSERT {'OVERWRITE' if replaces else 'INTO'} {quoted(table)}"


def _options(script: Script, destination: Destination, addresses: Addresses) -> dict[str, str]:
    settings, base = destination.settings, destination.base
    if settings is None or destination.printed:
        return _PRINTED
    if isinstance(settings, KafkaOutput):
        if settings.payload is not None or "{" in settings.address.path:
            raise FLINK.refusal("a template for a message or its topic")
        options = kafka_options(settings, base, addresses)
        return options | _JSON | {"sink.delivery-guarantee": "at-least-once"}
    if (scheme := scheme_of(settings.url)) != "file":
        raise FLINK.refusal(f"an output to `{scheme}://`", hint="write to a file or to Kafka")
    template = PathTemplate(local_path(settings.url), base, destination.node.schema, "UTC")
    format_ = format_of(template, settings)
    is_plain = template.fixed and not is_stream(settings.url, base)
    if (
        not is_plain
        or format_ == "json"
        or settings.url.endswith(".gz")
        or settings.csv.decimal != "."
    ):
        hint = "write one .jsonl, .csv or .parquet, with a decimal point"
        raise FLINK.refusal("this kind of file as an output", hint=hint)
    script.note(_FOLDERS)
    options = {"connector": "filesystem", "path": addresses.path(settings.url, base)}
    if format_ == "parquet":
        times = {"parquet.write.int64.timestamp": "true", "parquet.utc-timezone": "true"}
        return options | {"format": "parquet"} | times
    if format_ == "jsonl":
        return options | {"format": "json"} | _JSON
    usual = "\t" if suffix_of(settings.url) == ".tsv" else ","
    delimiter = (settings.csv.delimiter or usual).replace("\t", "\\t")
    plain = {"csv.write-bigdecimal-in-scientific-notation": "false"}
    return options | {"format": "csv", "csv.field-delimiter": delimiter} | plain
