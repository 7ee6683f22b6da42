"""CREATE STREAM and CREATE TABLE for an input."""

from collections.abc import Sequence
from dataclasses import replace

from tidegate.catalog import Environment, Input, InputDeclaration
from tidegate.diagnostics import mistake
from tidegate.lang.common.gathering import Attempts
from tidegate.lang.common.scope import Entry, Scope
from tidegate.lang.common.syntax import Operation, Syntax, Word, bare_name, unwrapped
from tidegate.lang.common.type_names import resolve_type
from tidegate.lang.sql.context import UNKNOWN, Context, Relation
from tidegate.lang.sql.relations.dynamic import relation_of, with_implied_columns
from tidegate.lang.sql.repeats import second_column
from tidegate.lang.sql.syntax import ColumnDefinition, CreateInput
from tidegate.plan import builder
from tidegate.plan.expressions import Column
from tidegate.plan.nodes import Scan
from tidegate.plan.types import TIMESTAMP, DataType, Schema


def describe(declaration: InputDeclaration, environment: Environment) -> Input:
    shape = environment.describe(declaration)
    scan = Scan(
        declaration.name, shape.schema, shape.time_column, shape.live, span=declaration.span
    )
    return Input(declaration, shape, scan)


class Declaration:
    """Binds one statement. Whatever its mistakes, `relation` has the columns that are known."""

    def __init__(
        self,
        statement: CreateInput,
        time_hints: Sequence[str],
        context: Context,
        environment: Environment,
    ) -> None:
        self._statement = statement
        self._context = context
        self._attempts = attempts = Attempts(context.mistakes)
        self._computed = {c.name.key: c for c in statement.columns if c.formula}
        self._stored = self._stored_columns()
        watermark = attempts.run(statement.span, self._watermark)
        self._time = watermark[0] if watermark else None
        self._delay = watermark[1] if watermark else None
        self._key = attempts.run(statement.span, self._primary_key) or ()
        self.input: Input | None = None
        if not attempts.failed:
            declaration = self._declaration(time_hints)
            if statement.dynamic:
                declaration = with_implied_columns(declaration, changes=statement.changes)
            self.input = attempts.run(statement.name.span, describe, declaration, environment)
        self.relation = attempts.run(statement.span, self._relation) or UNKNOWN

    def _stored_columns(self) -> Scope:
        entries: dict[str, Entry] = {}
        seen = set()
        for column in self._statement.columns:
            name = column.name
            if name.key in seen:
                self._attempts.fail(second_column(name))
            seen.add(name.key)
            if column.formula is None:
                type_ = self._attempts.run(column.span, _type_of, column)
                value = Column(name.text, type_) if type_ else None
                entries[name.key] = Entry(None, name.text, value)
        return Scope(tuple(entries.values()), incomplete=not entries)

    def _spelling(self, name: Word) -> str:
        """Return a column's name as it is declared, or as it is written if columns are inferred."""
        if name.key in self._computed:
            return self._computed[name.key].name.text
        if entry := self._stored.find(name):
            return entry.name
        if self._stored.incomplete:
            return name.text
        raise self._stored.unknown([name])

    def _clause(self, name: str) -> Sequence[Syntax]:
        found = [clause for clause in self._statement.clauses if clause.name == name]
        if len(found) > 1:
            raise mistake(
                "syntax", f"an input has one {name.upper()}", found[1].span, "remove this"
            )
        return found[0].values if found else ()

    def _watermark(self) -> tuple[str, int] | None:
        match self._clause("watermark"):
            case Word() as name, formula:
                column = self._spelling(name)
            case _:
                return None
        entry = self._stored.find(name)
        if entry and entry.value and entry.value.type != TIMESTAMP:
            message = f"the time column `{column}` is {entry.value.type}, not TIMESTAMP"
            hint = "declare it as TIMESTAMP, which also reads epoch seconds and milliseconds"
            raise mistake("type-mismatch", message, name.span, hint)
        base, delay = unwrapped(formula), 0
        if isinstance(base, Operation) and base.name == "-":
            delay = self._context.binder(Scope()).length(base.operands[1])
            base = base.operands[0]
        if (found := bare_name(base)) is None or found.key != name.key or delay < 0:
            message = "a watermark is its own column, less a constant delay"
            hint = f"write WATERMARK FOR {column} AS {column} - INTERVAL '5' SECOND"
            raise mistake("bad-watermark", message, formula.span, hint)
        return column, delay

    def _primary_key(self) -> list[Word]:
        inline = [c.name for c in self._statement.columns if "primary key" in c.constraints]
        listed = [name for name in self._clause("primary key") if isinstance(name, Word)]
        if len(inline) + bool(listed) > 1:
            hint = "for a key of several columns, write PRIMARY KEY (a, b)"
            raise mistake("syntax", "an input has one PRIMARY KEY", inline[-1].span, hint)
        return [replace(name, text=self._spelling(name)) for name in inline + listed]

    def _declaration(self, time_hints: Sequence[str]) -> InputDeclaration:
        statement = self._statement
        columns = [(e.name, e.value.type) for e in self._stored.entries if e.value]
        time = self._time
        if time and (computed := self._computed.get(time.casefold())):
            copied = bare_name(computed.formula) if computed.formula else None
            entry = self._stored.find(copied) if copied else None
            time = entry.name if entry else None
        return InputDeclaration(
            statement.name.text,
            statement.kind,
            Schema.of(columns) if columns else None,
            time,
            self._delay if time else None,
            tuple(name.text for name in self._key if name.key not in self._computed),
            statement.settings,
            statement.span,
            tuple(hint for hint in time_hints if hint.casefold() not in self._computed),
            tuple(c.name.text for c in statement.columns if "not null" in c.constraints),
            computes_time=bool(self._time and not time),
        )

    def _relation(self) -> Relation:
        statement, span = self._statement, self._statement.span
        scope = Scope.of(self.input.scan.schema) if self.input else self._stored
        for column in self._computed.values():
            assert column.formula is not None
            value = self._attempts.run(
                column.span, self._context.binder(scope).bind, column.formula
            )
            kept = (entry for entry in scope.entries if entry.name.casefold() != column.name.key)
            scope = Scope((*kept, Entry(None, column.name.text, value)), scope.incomplete)
        if self._computed and not self._stored.incomplete:
            places = {column.name.key: place for place, column in enumerate(statement.columns)}
            entries = sorted(
                scope.entries, key=lambda e: places.get(e.name.casefold(), len(places))
            )
            scope = Scope(tuple(entries))
        if self.input is None or self._attempts.failed:
            return Relation(None, scope).settled(span)
        columns = [(entry.name, entry.value) for entry in scope.entries if entry.value]
        node = builder.project(self.input.scan, columns, span=span)
        if self._time and self._time.casefold() in self._computed:
            node = builder.timed(node, self._time, self._delay, span=span)
        key = []
        for name in self._key:
            if (entry := scope.find(name)) is None:
                raise scope.unknown([name])
            key.append(entry.name)
        if statement.changes:
            return Relation.of(relation_of(node, key, span))
        if key:
            self._context.primary_keys[node] = tuple(key)
        return Relation.of(node)


def _type_of(column: ColumnDefinition) -> DataType:
    if column.type is None:
        hint = f"write `{column.name.text} DOUBLE`, or leave all columns out to have them inferred"
        raise mistake("syntax", f"`{column.name.text}` needs a type", column.span, hint)
    return resolve_type(column.type)
