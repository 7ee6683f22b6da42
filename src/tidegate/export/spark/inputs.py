"""The statements with which an application reads its inputs."""

from collections.abc import Collection

from tidegate.catalog.design_types import Enumeration
from tidegate.connectors import InputSettings
from tidegate.connectors.kafka.settings import KafkaInput
from tidegate.connectors.registry import scheme_of
from tidegate.dialects.dialect import SPARK
from tidegate.dialects.expressions import Printer
from tidegate.dialects.spark.rows import watermark_left
from tidegate.dialects.spark.text import duration, name
from tidegate.export.addresses import Addresses
from tidegate.export.spark import texts
from tidegate.export.spark.code import Code, call
from tidegate.export.spark.files import Reading, reading_of
from tidegate.export.spark.support.spellings import MICROSECONDS_IN
from tidegate.plan import types
from tidegate.plan.names import spelling
from tidegate.plan.types import Field
from tidegate.project.inputs.design_files import DesignSource
from tidegate.project.program import Binding


class Feed:
    """One binding of an input. Making it raises a refusal unless Spark can read it."""

    def __init__(self, binding: Binding, addresses: Addresses) -> None:
        self._binding, source = binding, binding.source
        self._settings = settings = _with_time(binding)
        if isinstance(settings, KafkaInput):
            self._reading, self._url = _topic(settings, binding, addresses), settings.address.path
        elif source.live:
            raise SPARK.refusal(f"reading `{scheme_of(settings.url)}://` as it grows")
        else:
            self._reading = reading_of(binding, settings)
            self._url = addresses.path(settings.url, source.base)
        if binding.duplicate_key is not None and binding.delay is not None:
            raise SPARK.refusal("dropping duplicates of rows that may be late")
        self._fields = {field.name: self._field(field) for field in binding.schema}
        printer, where = Printer(SPARK, source.zone), binding.where
        self._where = where and printer.value(where)
        self._where_fails = where and printer.cause(where)

    def statement(self, view: str, wanted: Collection[str], *, finds_late: bool) -> Code:
        binding, time = self._binding, self._binding.time_column
        needed = {*wanted, *binding.checked_columns}
        read = [f.name for f in binding.schema if f.name in needed or f.type != types.STRING]
        watermark = delay = None
        if time and binding.delay is not None:
            delay = duration(binding.delay)
            watermark = watermark_left(name(time), binding.delay) if finds_late else None
        return call(
            "job.read",
            binding.stream,
            call(self._reading.reader, self._url, **self._reading.options),
            [self._fields[each] for each in read],
            view=view if view != binding.stream else None,
            time=time,
            where=self._where,
            where_fails=self._where_fails,
            unique=binding.duplicate_key and [*dict.fromkeys([time, *binding.duplicate_key])],
            delay=delay,
            watermark=None if binding.source.live else watermark,
            keep=None if read == list(wanted) else list(wanted),
        )

    def _field(self, field: Field) -> Code:
        binding, settings = self._binding, self._settings
        enumeration = binding.declaration and binding.declaration.enumerations.get(field.name)
        leaves = types.leaves(field.type)
        if types.INTERVAL in leaves or not isinstance(enumeration, Enumeration | None):
            raise SPARK.refusal(f"reading `{field.name}`, which is {field.type}")
        options = dict(self._reading.of_columns.get(field.name, {}))
        if (stated := settings.time_format) and {types.TIMESTAMP, types.DATE} & leaves:
            pattern = stated if stated in MICROSECONDS_IN else texts.spark_pattern(stated)
            options.setdefault("time_format", pattern)
        mapped = spelling(field.name, settings.fields)
        return call(
            "Field",
            field.name,
            SPARK.type(field.type),
            at=mapped and settings.fields[mapped],
            **options,
            one_of=enumeration and tuple(enumeration.values),
            required=field.name in binding.not_null or None,
            optional=bool(spelling(field.name, settings.optional)) or None,
        )


def _with_time(binding: Binding) -> InputSettings:
    """Return the settings, with the field in which a design's file was found to have its time."""
    source, time = binding.source, binding.time_column
    field = time
    if isinstance(source, DesignSource) and time:
        field = None if source.live else source.field_of_time(binding.schema, time)
    if binding.timed_by_arrival or (time and not field):
        raise SPARK.refusal("timing rows by their arrival")
    mapping = {time: (field,)} if field != time else {}
    return source.settings.model_copy(update={"fields": source.settings.fields | mapping})


def _topic(settings: KafkaInput, binding: Binding, addresses: Addresses) -> Reading:
    is_json = settings.format in (None, "json", "jsonl") and settings.encoding == "utf-8"
    if settings.key or not is_json:
        raise SPARK.refusal("reading a message's key, or a payload that is not JSON")
    options: dict[str, object] = {
        "client": addresses.kafka_client(settings, binding.source.base),
        "start": settings.start if settings.start != "earliest" else None,
        "skip_expired": settings.skip_expired or None,
    }
    return Reading("KafkaInput", options)
