"""Choosing an input's time column."""

from collections.abc import Sequence

from tidegate.catalog import InputDeclaration
from tidegate.diagnostics import Diagnostic, Span, did_you_mean, mistake
from tidegate.plan.types import TIMESTAMP, Schema


def column_named(name: str, schema: Schema, stream: str, span: Span | None) -> str:
    """Return the exact name of the column that a setting means."""
    if (found := schema.find(name)) is None:
        hint = did_you_mean(name, schema.names) or f"its columns are {', '.join(schema.names)}"
        raise mistake("unknown-column", f"`{stream}` has no column `{name}`", span, hint)
    return found.name


class TimeColumns:
    """The order of say: WATERMARK, `--time`, the setting `time`, the queries, the one timestamp."""

    def __init__(self, flags: Sequence[str]) -> None:
        self._flags = flags
        self._unused = dict.fromkeys(flags)
        self._seen: list[str] = []

    def candidates(self, declaration: InputDeclaration, setting: str | None) -> list[str]:
        """Return the columns to infer as timestamps, even if they hold numbers."""
        named = declaration.time_column or self.named(declaration.name) or setting
        if named:
            return [named, *declaration.time_hints]
        return [*(self._flags if declaration.kind == "stream" else ()), *declaration.time_hints]

    @property
    def bare(self) -> list[str]:
        """The flags that name no stream."""
        return [flag for flag in self._flags if "." not in flag]

    def take(self, flag: str) -> str:
        self._unused.pop(flag, None)
        return flag

    def named(self, stream: str) -> str | None:
        """Return the column that a flag names for this stream."""
        prefix = f"{stream}.".casefold()
        flag = next((f for f in reversed(self._flags) if f.casefold().startswith(prefix)), "")
        return self.take(flag)[len(prefix) :] or None

    def among(self, schema: Schema) -> str | None:
        """Return the last of these columns that a flag names alone."""
        self._seen += schema.names
        found = [(self.take(flag), field) for flag in self._flags if (field := schema.find(flag))]
        return found[-1][1].name if found else None

    def choose(
        self, declaration: InputDeclaration, schema: Schema, setting: str | None, span: Span | None
    ) -> str | None:
        name = declaration.name
        named, bare = self.named(name), self.among(schema)
        self._seen += (f"{name}.{column}" for column in schema.names)
        if declaration.time_column:
            return column_named(declaration.time_column, schema, name, declaration.span)
        if named:
            return column_named(named, schema, name, None)
        if bare and declaration.kind == "stream":
            return bare
        if setting:
            return column_named(setting, schema, name, span)
        return _evident(declaration, schema)

    def unused(self) -> list[Diagnostic]:
        return [
            Diagnostic(
                "unknown-column",
                f"--time {flag} names no column of any input",
                hint=did_you_mean(flag, self._seen) or "`tidegate preview FILE` lists the columns",
            )
            for flag in self._unused
        ]


def _evident(declaration: InputDeclaration, schema: Schema) -> str | None:
    if declaration.kind == "table":
        return None
    timestamps = [field.name for field in schema if field.type == TIMESTAMP]
    hinted = (schema.find(hint) for hint in declaration.time_hints)
    only = timestamps[0] if len(timestamps) == 1 else None
    return next((field.name for field in hinted if field and field.type == TIMESTAMP), only)
