"""Rows as the files that Tidegate would write."""

import shutil
from dataclasses import dataclass
from pathlib import Path
from tempfile import mkdtemp
from typing import Any, ClassVar

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as fn
from pyspark.sql import types as sql_types
from pyspark.sql.streaming.readwriter import DataStreamWriter

from tidegate.export.spark.support.places import column, filled, for_spark, is_local
from tidegate.export.spark.support.spellings import BEFORE_A_FORMULA


def spelt(value: Column, type_: sql_types.DataType) -> Column:
    """Turn into text what Spark would write in a way of its own."""
    match type_:
        case sql_types.TimestampType():
            text = fn.date_format(value, "yyyy-MM-dd'T'HH:mm:ss.SSSSSSXXXXX")
            return fn.regexp_replace(text, r"\.000000|(?<=\.[0-9]{3})000", "")
        case sql_types.DayTimeIntervalType():
            seconds = value.cast("INTERVAL SECOND").cast("DECIMAL(19, 6)").cast("STRING")
            short = fn.regexp_replace(seconds, r"\.000000$|(?<=\.[0-9]{3})000$", "")
            return fn.regexp_replace(short, "^(-?)(.*)$", "$1PT$2S")
        case sql_types.BinaryType():
            return fn.translate(fn.base64(value), "\r\n", "")
        case sql_types.ArrayType(elementType=element):
            return fn.transform(value, lambda item: for_json(item, element))
        case sql_types.StructType():
            members = (for_json(value[f.name], f.dataType).alias(f.name) for f in type_)
            return fn.when(value.isNotNull(), fn.struct(*members))
        case sql_types.NullType():
            return value.cast("STRING")
    return value


def for_json(value: Column, type_: sql_types.DataType) -> Column:
    if isinstance(type_, sql_types.DoubleType):
        return fn.when(fn.abs(value) < float("inf"), value)
    return spelt(value, type_)


def json_text(rows: DataFrame, nested: tuple[str, ...] = ()) -> Column:
    """Return each row as a JSON object. The `nested` columns hold JSON already."""
    own = [field for field in rows.schema if not field.name.startswith("_tg_")]
    members = {field.name: for_json(column(field.name), field.dataType) for field in own}
    members |= {name: fn.try_parse_json(column(name)) for name in nested}
    named = (value.alias(name) for name, value in members.items())
    return fn.to_json(fn.struct(*named), {"ignoreNullFields": "false"})


@dataclass(frozen=True)
class Writer:
    """A path with an extension is one file. Any other is a folder, with a file from each task."""

    url: str
    nested: tuple[str, ...] = ()
    """The columns that hold JSON, which is not quoted again."""
    format: ClassVar[str]

    def encoded(self, rows: DataFrame) -> tuple[DataFrame, dict[str, Any]]:
        raise NotImplementedError

    @property
    def is_one_piece(self) -> bool:
        path = filled(self.url)
        return path == "-" or (is_local(path) and bool(Path(path).suffix) and path[-1] != "/")

    def write(self, rows: DataFrame) -> None:
        if (path := filled(self.url)) == "-":
            for (line,) in rows.select(json_text(rows, self.nested)).toLocalIterator():
                print(line, flush=True)
            return
        rows, options = self.encoded(rows)
        if not self.is_one_piece:
            # Spark would replace a folder with all that is in it, so one that exists is an error.
            rows.write.save(for_spark(path), self.format, **options, **self._compression())
            return
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        parts = Path(mkdtemp(".parts", "spark-", Path(path).parent))
        try:
            options |= self._compression()
            rows.coalesce(1).write.save(for_spark(str(parts)), self.format, "overwrite", **options)
            next(parts.glob("part-*")).replace(path)
        finally:
            shutil.rmtree(parts)

    def stream(self, rows: DataFrame) -> DataStreamWriter:
        if (path := filled(self.url)) == "-":
            return rows.writeStream.foreachBatch(lambda batch, _: self.write(batch))
        rows, options = self.encoded(rows)
        options |= {"path": for_spark(path), **self._compression()}
        return rows.writeStream.format(self.format).options(**options)

    def _compression(self) -> dict[str, Any]:
        return {"compression": "gzip"} if self.url.endswith(".gz") else {}


@dataclass(frozen=True)
class JsonLinesOutput(Writer):
    format = "text"

    def encoded(self, rows: DataFrame) -> tuple[DataFrame, dict[str, Any]]:
        return rows.select(json_text(rows, self.nested)), {}


@dataclass(frozen=True)
class CsvOutput(Writer):
    delimiter: str = ","
    decimal: str = "."
    header: bool = True
    format = "csv"

    def encoded(self, rows: DataFrame) -> tuple[DataFrame, dict[str, Any]]:
        cells = (self._cell(f).alias(self._title(f.name)) for f in rows.schema)
        options = {"sep": self.delimiter, "header": self.header, "escape": '"'}
        options |= {"ignoreLeadingWhiteSpace": False, "ignoreTrailingWhiteSpace": False}
        return rows.select(*cells), options

    def _title(self, name: str) -> str:
        return "'" + name if name.startswith(tuple("=+-@\t\r")) else name

    def _cell(self, field: sql_types.StructField) -> Column:
        value = spelt(column(field.name), field.dataType)
        match field.dataType:
            case sql_types.StringType():
                return fn.regexp_replace(value, BEFORE_A_FORMULA, "'")
            case sql_types.ArrayType() | sql_types.StructType():
                return fn.to_json(value, {"ignoreNullFields": "false"})
            case sql_types.FractionalType():
                return fn.translate(value.cast("STRING"), ".", self.decimal)
        return value


@dataclass(frozen=True)
class ParquetOutput(Writer):
    format = "parquet"

    def encoded(self, rows: DataFrame) -> tuple[DataFrame, dict[str, Any]]:
        untyped = (f.name for f in rows.schema if isinstance(f.dataType, sql_types.NullType))
        return rows.withColumns({name: fn.lit(None).cast("STRING") for name in untyped}), {}
