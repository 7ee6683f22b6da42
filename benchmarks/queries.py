"""A query and its inputs, written out as a Tidegate program and as a Flink script."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from benchmarks.outputs import EVERYTHING

WATERMARK_DELAY = "INTERVAL '1' SECOND"

Files = Mapping[str, Path]


@dataclass(frozen=True)
class Input:
    """`columns` leaves out `ts`, which every input but a reference table has."""

    columns: str
    is_table: bool = False
    primary_key: str | None = None


@dataclass(frozen=True)
class Query:
    inputs: Mapping[str, Input]
    sql: str
    flink_sql: str | None = None
    flink_settings: Mapping[str, str] = field(default_factory=dict)
    compared: str = EVERYTHING

    def tidegate_program(self, files: Files, *, watermark: bool = True) -> str:
        """The query's rows are the stream `result`."""
        declarations = [
            _tidegate_declaration(name, declared, files[name], watermark)
            for name, declared in self.inputs.items()
        ]
        return ";\n".join([*declarations, f"CREATE STREAM result AS\n{self.sql.strip()};\n"])

    def flink_script(self, files: Files, output: Path) -> list[str]:
        statements = [
            statement
            for name, declared in self.inputs.items()
            for statement in _flink_declarations(name, declared, files[name])
        ]
        query = self.flink_sql or self.sql
        return [*statements, f"CREATE TABLE sink {_flink_file(output)} AS {query}"]


def _tidegate_declaration(name: str, declared: Input, path: Path, watermark: bool) -> str:
    if declared.is_table:
        return f"CREATE TABLE {name} ({declared.columns}) WITH (url = '{path}')"
    parts = ["ts TIMESTAMP", declared.columns]
    if declared.primary_key:
        parts.append(f"PRIMARY KEY ({declared.primary_key})")
    if watermark:
        parts.append(f"WATERMARK FOR ts AS ts - {WATERMARK_DELAY}")
    return f"CREATE STREAM {name} ({', '.join(parts)}) WITH (url = '{path}')"


def _flink_declarations(name: str, declared: Input, path: Path) -> list[str]:
    if declared.is_table:
        return [f"CREATE TABLE {name} ({declared.columns}) {_flink_file(path)}"]
    parts = [
        "ts BIGINT",
        declared.columns,
        "event_time AS TO_TIMESTAMP_LTZ(ts, 3)",
        f"WATERMARK FOR event_time AS event_time - {WATERMARK_DELAY}",
    ]
    if declared.primary_key:
        parts.append(f"PRIMARY KEY ({declared.primary_key}) NOT ENFORCED")
    names = ", ".join(column.split()[0] for column in declared.columns.split(","))
    # Flink cannot read an epoch as a timestamp, so a view gives the computed column its name.
    return [
        f"CREATE TABLE {name}_file ({', '.join(parts)}) {_flink_file(path)}",
        f"CREATE VIEW {name} AS SELECT event_time AS ts, ts AS epoch_ms, {names} FROM {name}_file",
    ]


def _flink_file(path: Path) -> str:
    return (
        f"WITH ('connector' = 'filesystem', 'path' = '{path.as_uri()}', 'format' = 'json', "
        "'json.timestamp-format.standard' = 'ISO-8601')"
    )
