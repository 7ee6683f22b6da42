"""The columns of an input's table: its fields as text, and the values computed from them."""

from tidegate.dialects.dialect import FLINK
from tidegate.dialects.expressions import Printer
from tidegate.dialects.flink.views import quoted
from tidegate.dialects.flink.windows import length
from tidegate.export.flink import fields
from tidegate.export.flink.computed_times import ComputedTime
from tidegate.export.flink.files import Layout
from tidegate.formats.mappings import sources_of
from tidegate.functions.sql.times import FLINK_EPOCH
from tidegate.plan import types
from tidegate.plan.names import spelling, unused
from tidegate.plan.polars_types import polars_type
from tidegate.plan.types import Field
from tidegate.plan.windows import MILLISECOND
from tidegate.project.program import Binding


class Table:
    def __init__(self, binding: Binding, layout: Layout, zone: str) -> None:
        self._binding, self._layout, self._zone = binding, layout, zone
        self.declared = dict.fromkeys(layout.titles if layout.format == "csv" else (), "STRING")
        self.values: dict[str, str] = {}
        """The SQL of each column of the input."""
        self._computed: dict[str, str] = {}
        self._checks: list[tuple[str, str]] = []
        self._watermark: list[str] = []

    @property
    def names(self) -> list[str]:
        return [*self._layout.titles, *self._binding.schema.names, *self.declared, *self._computed]

    @property
    def columns(self) -> list[str]:
        declared = [f"{quoted(title)} {type_}" for title, type_ in self.declared.items()]
        computed = [f"{quoted(name)} AS {sql}" for name, sql in self._computed.items()]
        return [*(declared or ["unused STRING"]), *computed, *self._watermark]

    def read(self, field: Field) -> None:
        title = self._title(field)
        if self._layout.dtypes:
            given, value = quoted(title), self._typed(field, title)
        else:
            given = quoted(title)
            if self._layout.missing:
                missing = ", ".join(map(FLINK.text, self._layout.missing))
                given = f"CASE WHEN {given} NOT IN ({missing}) THEN {given} END"
            value = self._from_text(field, title, given)
        is_converted = value != given
        if value != quoted(title):
            name = unused(f"{field.name}_value", self.names)
            self._computed[name], value = value, quoted(name)
        if is_converted:
            cause = f"{field.name} cannot be read as {field.type}"
            self._checks.append((f"{value} IS NULL AND {given} IS NOT NULL", cause))
        if field.name in (self._binding.time_column, *self._binding.not_null):
            self._checks.append((f"{value} IS NULL", f"{field.name} is missing"))
        self.values[field.name] = value

    def compute_time(self, time: ComputedTime) -> None:
        """A computed column can read only those that are declared."""
        parsed = {quoted(name): f"({sql})" for name, sql in self._computed.items()}
        inlined = {name: parsed.get(value, value) for name, value in self.values.items()}
        name = unused(f"{time.column}_value", self.names)
        self._computed[name] = Printer(FLINK, self._zone, inlined).value(time.value)
        if fails := Printer(FLINK, self._zone, self.values).fails(time.value):
            self._checks.append((fails, f"{time.column} cannot be computed"))
        self._checks.append((f"{quoted(name)} IS NULL", f"{time.column} is missing"))
        self.values[time.column] = quoted(name)

    def cause(self) -> str | None:
        branches = [f"\n    WHEN {test} THEN {FLINK.text(cause)}" for test, cause in self._checks]
        return f"CASE{''.join(branches)}\n  END" if branches else None

    def not_header(self) -> str:
        """Flink reads the titles of each file as a row."""
        same = (f"{quoted(title)} = {FLINK.text(title)}" for title in self._layout.titles)
        return f"({' AND '.join(same)}) IS NOT TRUE"

    def add_watermark(self, time: str, delay: int) -> None:
        """Flink's rowtime is never NULL, and a row at its watermark is late."""
        name = unused("event_time", self.names)
        parsed = next(
            sql for each, sql in self._computed.items() if quoted(each) == self.values[time]
        )
        self._computed[name], self.values[time] = f"COALESCE({parsed}, {FLINK_EPOCH})", name
        behind = length(delay // MILLISECOND * MILLISECOND + MILLISECOND)
        self._watermark = [f"WATERMARK FOR {name} AS {name} - {behind}"]

    def _title(self, field: Field) -> str:
        place, *others = sources_of(field, self._binding.source.settings)
        title = spelling(place.path, self._layout.titles)
        is_absent = title is None and (self._layout.format != "json" or len(place.steps) > 1)
        if others or is_absent:
            hint = "it reads a column from one field, at the top of the record"
            raise FLINK.refusal(f"reading `{field.name}` from `{place.path}`", hint=hint)
        return title or place.path

    def _from_text(self, field: Field, title: str, given: str) -> str:
        if fields.is_nested(field.type) and self._layout.format == "csv":
            raise FLINK.refusal(f"reading `{field.name}`, which is {field.type}, from CSV")
        self.declared[title] = fields.declared_type(field)
        texts, time_format = (
            self._layout.texts.get(field.name),
            self._binding.source.settings.time_format,
        )
        how = fields.conversion(field, given, self._zone, time_format, texts)
        if how.takes and texts is not None:
            odd = texts.filter(~texts.str.contains(f"^(?:{how.takes})$"))
            if len(odd):
                hint = (
                    "it holds no NaN and no time finer than a millisecond; a time_format may help"
                )
                raise FLINK.refusal(
                    f"reading `{field.name}` from text such as {odd[0]!r}", hint=hint
                )
        return how.sql

    def _typed(self, field: Field, title: str) -> str:
        dtype, name = self._layout.dtypes[title], quoted(title)
        if dtype != polars_type(field.type) or types.leaves(field.type) & {
            types.INTERVAL,
            types.TIME,
        }:
            raise FLINK.refusal(f"reading `{field.name}` from a column of {dtype}")
        self.declared[title] = FLINK.type(field.type).replace("LTZ(3)", "LTZ(6)")
        if field.type == types.TIMESTAMP:
            coarse = f"CAST({name} AS TIMESTAMP_LTZ(3))"
            return f"CASE WHEN {coarse} = {name} THEN {coarse} END"
        if field.type == types.DOUBLE:
            return f"CASE WHEN ABS({name}) <= 1.7976931348623157E308 THEN {name} END"
        return name
