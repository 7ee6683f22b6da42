"""The same readings in many forms, each of which must give the summary of the plain rows."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.data import SEED
from benchmarks.hard.inputs import COLUMNS, chosen, parquet_file, readings
from benchmarks.hard.trials import OURS, RESULT, Case, Trial
from benchmarks.process import Command
from benchmarks.programs import TIDEGATE
from benchmarks.workspace import made

WRITING = "writing"
SUMMARY = """
SELECT sensor, COUNT(*) AS n, MAX(ts) AS last_seen, SUM(reading) AS total,
       SUM(meter + length(status))::BIGINT AS marks
FROM {} GROUP BY sensor"""

_FILES = 2_000
_TYPES = (
    "{'ts': 'BIGINT', 'sensor': 'TEXT', 'reading': 'DOUBLE', 'status': 'TEXT', 'meter': 'BIGINT'}"
)
_JSON = f"read_json('{{url}}', columns = {_TYPES}, format = 'newline_delimited')"
_CSV = "read_csv('{url}', types = {'ts': 'BIGINT', 'reading': 'DOUBLE'})"
_OR_SKIP = ", ignore_errors = true)"

Lines = Callable[[pl.DataFrame], pl.Series]


@dataclass(frozen=True)
class Written:
    """A format or a database that Tidegate writes, and then reads back."""

    name: str
    label: str
    target: str
    source: str | None = None
    settings: str = ""

    def case(self, rows: int) -> Case:
        return Case(self.name, rows, self._trial)

    def _trial(self, data: Path, folder: Path, rows: int) -> Trial:
        plain = parquet_file(data, rows)
        sink = f"CREATE SINK copy FROM r WITH (url = '{self.target}' {self.settings});"
        (folder / "write.sql").write_text(declaration(plain) + sink)
        reading = _summarising(folder, declaration(self.source or self.target, self.settings))
        commands = {WRITING: [TIDEGATE, "run", "write.sql"], OURS: reading}
        return Trial(commands, SUMMARY.format(f"'{plain}'"))


@dataclass(frozen=True)
class Given:
    """Files that others write. `duckdb` reads them too, where it can do so as simply."""

    name: str
    label: str
    suffix: str
    lines: Lines
    duckdb: str | None = None
    settings: str = ""
    shorter: int = 1
    """How many times fewer rows it has, since they are long."""
    files: int = 1
    declared: bool = True

    def case(self, rows: int) -> Case:
        return Case(self.name, rows // self.shorter, self._trial)

    def url(self, data: Path, rows: int) -> Path:
        def write(folder: Path) -> None:
            folder.mkdir(exist_ok=True)
            lines = self.lines(readings(rows)).to_list()
            header = [lines.pop(0)] if self.suffix == "csv" else []
            size = -(-len(lines) // self.files)
            for start in range(0, len(lines), size):
                text = "\n".join([*header, *lines[start : start + size], ""])
                (folder / f"{start:09}.{self.suffix}").write_text(text)

        return made(data / f"{self.name}-{rows}", write) / f"*.{self.suffix}"

    def _trial(self, data: Path, folder: Path, rows: int) -> Trial:
        url, source = self.url(data, rows), f"'{parquet_file(data, rows)}'"
        declared = declaration(url, self.settings)
        if not self.declared:
            declared = f"CREATE STREAM r WITH (url = '{url}', time = 'ts');"
        if self.duckdb:
            read = self.duckdb.replace("{url}", str(url))
            source = f"(SELECT * REPLACE (epoch_ms(ts) AS ts) FROM {read} WHERE reading NOT NULL)"
        commands = {OURS: _summarising(folder, declared)}
        return Trial(commands, SUMMARY.format(source), is_peer=bool(self.duckdb))


def declaration(url: object, settings: str = "") -> str:
    return f"CREATE STREAM r (ts TIMESTAMP, {COLUMNS}) WITH (url = '{url}' {settings});\n"


def _summarising(folder: Path, declared: str) -> Command:
    (folder / "read.sql").write_text(declared + SUMMARY.format("r"))
    return [TIDEGATE, "run", "read.sql", "--output", RESULT]


def _objects(rows: pl.DataFrame) -> pl.Series:
    return rows.to_struct().struct.json_encode()


def _delimited(rows: pl.DataFrame) -> pl.Series:
    return pl.Series(rows.write_csv().splitlines())


def _with_numbers(rows: pl.DataFrame, count: int, present: float = 1) -> pl.DataFrame:
    random = np.random.default_rng(SEED)
    numbers = random.integers(0, 10_000, (rows.height, count)) / 100
    numbers[random.random(numbers.shape) >= present] = np.nan
    return rows.hstack(pl.DataFrame(numbers).fill_nan(None))


def _with_notes(rows: pl.DataFrame) -> pl.DataFrame:
    note = ', the "pump" stopped at 40 °C' * 35
    return rows.with_columns(note=pl.col("sensor") + note)


def _with_bad(lines: pl.Series, share: float, spoil: Callable[[pl.Series], pl.Series]) -> pl.Series:
    """Put a spoilt copy after this share of the lines, but never after a header."""
    places = chosen(len(lines) - 1, share).arg_true().to_numpy() + 1
    order = np.argsort(np.append(np.arange(len(lines)), places), kind="stable")
    return pl.concat([lines, spoil(lines[places])])[order]


def _nested(rows: pl.DataFrame) -> pl.Series:
    gateway = pl.struct(id="sensor", rssi=-pl.col("meter"))
    heard = pl.concat_list([gateway] * 4).list.head(pl.col("meter") % 4 + 1)
    return _objects(
        rows.select("ts", "sensor", "meter", up=pl.struct("reading", "status"), rx=heard)
    )


def _in_arrays(rows: pl.DataFrame) -> pl.Series:
    tens = (
        _objects(rows).to_frame("text").group_by(pl.int_range(pl.len()) // 10, maintain_order=True)
    )
    return "[" + tens.agg(pl.col("text").str.join(","))["text"] + "]"


def _timed(pattern: str) -> Lines:
    return lambda rows: _delimited(
        rows.with_columns(pl.from_epoch("ts", "ms").dt.strftime(pattern))
    )


def _filled_in(template: str) -> Lines:
    values = "sensor", "reading", "status", "meter", "ts"
    return lambda rows: rows.select(pl.format(template, *values)).to_series()


def _senml(rows: pl.DataFrame) -> pl.Series:
    entries = rows.select(n="sensor", t=pl.col("ts") / 1000, v="reading", u="status", s="meter")
    return _in_arrays(entries)


_SENML_FIELDS = {
    "ts": "time",
    "sensor": "name",
    "reading": "value",
    "status": "unit",
    "meter": "sum",
}

WRITTEN = (
    Written("jsonl", "JSON lines", "r.jsonl"),
    Written("jsonl-gzip", "JSON lines, gzipped", "r.jsonl.gz"),
    Written("json-array", "a JSON array", "r.json"),
    Written("csv", "CSV", "r.csv"),
    Written("csv-by-sensor", "CSV, a file for each sensor", "r/{sensor}.csv", "r/*.csv"),
    Written("parquet", "Parquet", "r.parquet"),
    Written("sqlite", "SQLite", "sqlite:///r.db", settings=", table = 'r'"),
)
PLAIN = Given("epochs-jsonl", "JSON lines, epoch times", "jsonl", _objects, _JSON)
WIDE = Given(
    *("wide-jsonl", "JSON lines, 200 columns, inferred", "jsonl"),
    lambda rows: _objects(_with_numbers(rows, 195)),
    "read_json('{url}')",
    shorter=25,
    declared=False,
)
GIVEN = (
    PLAIN,
    Given(
        *("broken-jsonl", "JSON lines, 1% cut off", "jsonl"),
        lambda rows: _with_bad(_objects(rows), 0.01, lambda lines: lines.str.head(30)),
        _JSON.removesuffix(")") + _OR_SKIP,
    ),
    WIDE,
    Given(
        *("sparse-jsonl", "JSON lines, a tenth of 40 further fields", "jsonl"),
        lambda rows: _objects(_with_numbers(rows, 40, 0.1)).str.replace_all(r',"\w+":null', ""),
        _JSON,
    ),
    Given(
        *("long-jsonl", "JSON lines, 1 kB strings with escapes", "jsonl"),
        lambda rows: _objects(_with_notes(rows)),
        _JSON,
        shorter=10,
    ),
    Given(
        *("nested-jsonl", "JSON lines, nested, with arrays", "jsonl", _nested),
        settings=", fields = { reading = 'up.reading', status = 'up.status' }",
    ),
    Given("arrays-jsonl", "JSON lines, ten records on each", "jsonl", _in_arrays),
    Given("files-jsonl", f"JSON lines in {_FILES:,} files", "jsonl", _objects, _JSON, files=_FILES),
    Given("epochs-csv", "CSV, epoch times", "csv", _delimited, _CSV),
    Given("written-csv", "CSV, times such as `14 Nov 2023`", "csv", _timed("%d %b %Y %T%.3f")),
    Given(
        *("misfits-csv", "CSV, and a bad copy of each row", "csv"),
        lambda rows: _with_bad(_delimited(rows), 1, lambda lines: lines.str.replace(r"\.", "x")),
    ),
    Given(
        *("wide-csv", "CSV, 200 columns, inferred", "csv"),
        lambda rows: _delimited(_with_numbers(rows, 195)),
        _CSV,
        shorter=25,
        declared=False,
    ),
    Given(
        *("long-csv", "CSV, 1 kB strings with quotes", "csv"),
        lambda rows: _delimited(_with_notes(rows)),
        _CSV,
        shorter=10,
    ),
    Given("files-csv", f"CSV in {_FILES:,} files", "csv", _delimited, _CSV, files=_FILES),
    Given(
        *("influx", "line protocol", "lp"),
        _filled_in('r,sensor={} reading={},status="{}",meter={}i {}000000'),
    ),
    Given(
        *("senml", "SenML", "senml", _senml),
        settings="".join(f", fields.{name} = '{field}'" for name, field in _SENML_FIELDS.items()),
        shorter=5,
    ),
)
