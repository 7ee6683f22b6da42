"""An application's session, its inputs, steps and outputs, and the account of its rows."""

from argparse import ArgumentParser
from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from typing import Any, TypeVar

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as fn

from tidegate.export.spark.support.inputs import decoded, with_watermarks, without_repeats
from tidegate.export.spark.support.places import column
from tidegate.export.spark.support.readers import Reader
from tidegate.export.spark.support.values import Field
from tidegate.export.spark.support.writers import Writer, json_text

Placed = TypeVar("Placed", Reader, Writer)

MEANING = {
    "spark.sql.ansi.enabled": "true",
    "spark.sql.caseSensitive": "true",
    "spark.sql.csv.parser.columnPruning.enabled": "false",
    "spark.sql.json.enablePartialResults": "false",
    "spark.sql.legacy.parquet.nanosAsLong": "true",
    "spark.sql.legacy.timeParserPolicy": "CORRECTED",
    "spark.sql.mapKeyDedupPolicy": "LAST_WIN",
    "spark.sql.parquet.outputTimestampType": "TIMESTAMP_MICROS",
}
"""The settings on which results depend."""
MOST_REJECTED = 0.9
SET_ASIDE = "input STRING, position STRING, reason STRING, raw STRING"


class Job:
    """Runs on bounded input. Nothing is computed until `run`."""

    def __init__(self, name: str, zone: str, arguments: Sequence[str] | None = None) -> None:
        self.options = self.parser().parse_args(arguments)
        self.paths = {
            kind: {name.lower(): path for name, _, path in (each.partition("=") for each in given)}
            for kind, given in (("input", self.options.input), ("output", self.options.output))
        }
        builder = SparkSession.builder.config(
            "spark.python.sql.dataFrameDebugging.enabled", "false"
        )
        self.spark = builder.appName(name).getOrCreate()
        for key, value in {**MEANING, "spark.sql.session.timeZone": zone}.items():
            self.spark.conf.set(key, value)
        self.inputs: dict[str, list[DataFrame]] = {}
        self.accounts: dict[str, DataFrame] = {}
        self.set_aside: dict[str, list[DataFrame]] = {"rejected": [], "late": []}
        self.outputs: list[tuple[str, DataFrame, Writer]] = []
        self.listeners: list[tuple[str, Writer]] = []

    def parser(self) -> ArgumentParser:
        parser = ArgumentParser()
        for flag, verb in (("--input", "Read an input from"), ("--output", "Write an output to")):
            about = f"{verb} another place, in the same format."
            parser.add_argument(flag, action="append", default=[], metavar="NAME=PATH", help=about)
        return parser

    def read(
        self,
        name: str,
        reader: Reader,
        fields: Sequence[Field],
        *,
        view: str = "",
        time: str | None = None,
        where: str | None = None,
        where_fails: str = "NULL",
        unique: Sequence[str] = (),
        watermark: str | None = None,
        delay: str | None = None,
        keep: Sequence[str] | None = None,
    ) -> None:
        """Add rows to an input. One with a `delay` or a `watermark` is taken as it comes."""
        feeds = self.inputs.setdefault(name, [])
        feed = f"{name}#{len(feeds) + 1}" if feeds else name
        rows = decoded(self.placed("input", feed, reader).records(self.spark, fields), fields, time)
        if where:
            rows = rows.where(f"({where}) OR _tg_broken IS NOT NULL OR ({where_fails}) IS NOT NULL")
            rows = rows.withColumn("_tg_cause", fn.coalesce("_tg_cause", fn.expr(where_fails)))
        if time and (delay or watermark):
            is_ahead = column(time) > fn.expr("current_timestamp() + INTERVAL 1 HOUR")
            ahead = fn.when(is_ahead, f"`{time}` is over an hour ahead of the clock")
            rows = rows.withColumn("_tg_cause", fn.coalesce("_tg_cause", ahead))
        rows = rows.withColumn("_tg_raw", fn.when(fn.isnotnull("_tg_cause"), fn.col("_tg_raw")))
        if not rows.isStreaming:
            rows = self.accounts[feed] = self.held(rows)
        rows = self.diverted(rows, "rejected", name, fn.col("_tg_place"), fn.col("_tg_raw"))
        kept = [*(keep if keep is not None else (each.name for each in fields)), "_tg_position"]
        if unique:
            rows = without_repeats(rows, unique)
        if watermark:
            rows, kept = with_watermarks(rows, watermark), [*kept, "_tg_met"]
        if time and delay and rows.isStreaming:
            rows = self.observed(feed, rows.withWatermark(time, delay))
        feeds.append(rows.select(*map(column, kept)))
        self.view(view or name, reduce(lambda one, other: one.unionByName(other, True), feeds))

    def step(self, name: str, sql: str) -> None:
        self.view(name, self.spark.sql(sql))

    def sift(self, name: str, into: str, source: str, sql: str) -> None:
        """A step whose rows with a `_tg_cause` go `into` rejected or late, as rows of `source`."""
        rows = self.spark.sql(sql)
        self.view(name, self.diverted(rows, into, source, fn.lit(None), json_text(rows)))

    def write(
        self, name: str, writer: Writer, *, view: str = "", order: str = "", sort: bool = False
    ) -> None:
        """A folder has its rows in no order, unless it has to `sort` them."""
        writer, source = self.placed("output", name, writer), f"`{view or name}`"
        sql = f"SELECT * FROM {source}"
        if order and writer.is_one_piece:
            sql = f"SELECT /*+ REPARTITION(1) */ * FROM {source} SORT BY {order}"
        elif order and sort:
            sql += f" ORDER BY {order}"
        rows = self.spark.sql(sql)
        own = (column(each) for each in rows.columns if not each.startswith("_tg_"))
        self.outputs.append((name, rows.select(*own), writer))

    def write_set_aside(self, stream: str, writer: Writer) -> None:
        self.listeners.append((stream, self.placed("output", stream, writer)))

    def run(self) -> None:
        self.require_known_names()
        problem = self.account()
        for stream, writer in self.listeners:
            writer.write(self.gathered(stream))
        if problem:
            raise SystemExit(problem)
        for name, rows, writer in self.outputs:
            writer.write(rows)
            self.say(f"Wrote {name} to {writer.url}")

    def held(self, rows: DataFrame) -> DataFrame:
        """Decode a file once, however many steps read it."""
        return rows.persist()

    def observed(self, name: str, rows: DataFrame) -> DataFrame:
        """Catalyst moves no filter past an observer, so every row moves the watermark."""
        return rows.observe(name, fn.count("*").alias("rows"))

    def view(self, name: str, rows: DataFrame) -> None:
        rows.createOrReplaceTempView(f"`{name}`")

    def diverted(self, rows: DataFrame, into: str, source: str, place: Any, raw: Any) -> DataFrame:
        parts = {
            "input": fn.lit(source),
            "position": place,
            "reason": fn.col("_tg_cause"),
            "raw": raw,
        }
        named = (part.cast("STRING").alias(name) for name, part in parts.items())
        self.set_aside[into].append(rows.where("_tg_cause IS NOT NULL").select(*named))
        return rows.where("_tg_cause IS NULL").drop("_tg_cause")

    def gathered(self, stream: str, *, live: bool = False) -> DataFrame:
        parts = [each for each in self.set_aside[stream] if each.isStreaming == live]
        nothing = self.spark.sql(f"SELECT inline(CAST(array() AS ARRAY<STRUCT<{SET_ASIDE}>>))")
        return reduce(DataFrame.union, parts) if parts else nothing

    def account(self) -> str | None:
        """Say how many rows were read and set aside. Return why the job fails, if it does."""
        tallies = [
            rows.select(
                fn.lit("read"), fn.lit(feed), fn.count("*"), fn.count("_tg_cause"), fn.lit("")
            )
            for feed, rows in self.accounts.items()
        ]
        tallies += [self.tally(s, self.gathered(s)) for s, parts in self.set_aside.items() if parts]
        return self.report(reduce(DataFrame.union, tallies)) if tallies else None

    def tally(self, stream: str, rows: DataFrame) -> DataFrame:
        counts = fn.count("*"), fn.lit(0), fn.min("reason")
        return rows.groupBy(fn.lit(stream), "input").agg(*counts)

    def report(self, tallies: DataFrame) -> str | None:
        problem = None
        for kind, source, count, bad, example in tallies.collect():
            self.say(f"{source}: {count:,} {kind}" + f", as in {example!r}" * bool(example))
            if bad > MOST_REJECTED * count:
                problem = f"{bad:,} of the {count:,} rows of `{source}` were rejected."
        return problem

    def placed(self, kind: str, name: str, exported: Placed) -> Placed:
        return replace(exported, url=self.paths[kind].pop(name.lower(), exported.url))

    def require_known_names(self) -> None:
        for kind, unknown in self.paths.items():
            if unknown:
                raise SystemExit(f"This application has no {kind} `{next(iter(unknown))}`.")

    def say(self, text: str) -> None:
        """spark-submit would mix Python's standard error with the rows that are printed."""
        java: Any = self.spark._jvm
        java.System.err.println(text)
