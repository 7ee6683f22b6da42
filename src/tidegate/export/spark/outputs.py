"""The writer of each output."""

from tidegate.connectors.files import is_stream
from tidegate.connectors.files.encoding import format_of
from tidegate.connectors.files.path_template import PathTemplate
from tidegate.connectors.files.paths import local_path
from tidegate.connectors.kafka.settings import KafkaOutput
from tidegate.connectors.registry import scheme_of
from tidegate.dialects.dialect import SPARK
from tidegate.export.addresses import Addresses
from tidegate.export.spark.code import Code, call
from tidegate.formats.settings import suffix_of
from tidegate.plan.types import JSON
from tidegate.project.program import Destination


def writer_of(destination: Destination, addresses: Addresses) -> Code:
    """Raise a refusal unless Spark can write there."""
    settings, schema, base = destination.settings, destination.node.schema, destination.base
    assert settings is not None
    nested = tuple(field.name for field in schema if field.type == JSON) or None
    if destination.printed and settings.format in (None, "jsonl"):
        return call("JsonLinesOutput", settings.url, nested=nested)
    if isinstance(settings, KafkaOutput) and _is_plain(settings):
        client = addresses.kafka_client(settings, base)
        return call("KafkaOutput", settings.address.path, nested=nested, client=client)
    if (scheme := scheme_of(settings.url)) != "file":
        raise SPARK.refusal(f"this output to `{scheme}://`")
    template = PathTemplate(local_path(settings.url), base, schema, "UTC")
    format_ = format_of(template, settings)
    if is_stream(settings.url, base) or template.fixed is None or format_ == "json":
        raise SPARK.refusal("writing a pipe, a JSON array, or files that are named by their rows")
    path = addresses.path(settings.url, base)
    if format_ != "csv":
        is_parquet = format_ == "parquet"
        return (
            call("ParquetOutput", path)
            if is_parquet
            else call("JsonLinesOutput", path, nested=nested)
        )
    csv = settings.csv
    return call(
        "CsvOutput",
        path,
        delimiter=csv.delimiter or ("\t" if suffix_of(settings.url) == ".tsv" else None),
        decimal=csv.decimal if csv.decimal != "." else None,
        header=None if csv.header else False,
    )


def _is_plain(settings: KafkaOutput) -> bool:
    templates = settings.key or settings.payload is not None or "{" in settings.address.path
    return not templates and settings.format in (None, "json")
