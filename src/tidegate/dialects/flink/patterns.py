"""MATCH_RECOGNIZE, for the patterns that Flink matches as the standard does."""

from __future__ import annotations

from dataclasses import replace

from tidegate.diagnostics import ProgramError
from tidegate.dialects.aggregates import AggregatePrinter, row_expressions
from tidegate.dialects.dialect import FLINK
from tidegate.dialects.expressions import Printer, first_cause
from tidegate.dialects.flink.exclusion import exclude_each_other
from tidegate.dialects.flink.rows import project
from tidegate.dialects.flink.views import Script, View, aliased, listed, quoted, select
from tidegate.dialects.flink.windows import TIES, length, require_plain_keys, require_time
from tidegate.plan.expressions import Column, Expression
from tidegate.plan.names import unused
from tidegate.plan.nodes import Project, Values
from tidegate.plan.nodes.patterns import Match
from tidegate.plan.patterns.forms import Concatenation, Repetition, Variable, spelt
from tidegate.plan.patterns.references import CLASSIFIER, MATCH_ROWTIME, Labels, Pick, Total
from tidegate.plan.types import Schema
from tidegate.plan.windows import MILLISECOND


def _refusal(what: str, hint: str | None = None) -> ProgramError:
    return FLINK.refusal(f"a pattern with {what}", hint=hint)


def match(script: Script, name: str, node: Match, source: View) -> View:
    """Flink measures what the match holds, and a further view computes with that."""
    require_time(script, source, "a pattern")
    require_plain_keys(node.input, node.keys)
    _check_clauses(node)
    _check_greed(node, _parts(node))
    script.note(TIES, node.span)
    own = [term for _, term in node.conditions if not node.references_in([term])]
    source = script.sifted(name, source, own)
    if source.clocks:
        source = View(
            script.create(f"{name}_input", select(aliased(source.instants()), source)),
            source.columns,
        )
    reader = _Reader(script, node)
    conditions = [
        f"{reader.variables[label]} AS {reader.condition(label, term)}"
        for label, term in node.conditions
    ] or [f"{reader.variables[0]} AS TRUE"]
    results = {
        column: MATCH_ROWTIME if column in node.times else value for column, value in node.measures
    }
    read = {column.name: column for value in results.values() for column in _columns_in(value)}
    names: dict[str, str] = {}
    for old in read:
        own_name = next((new for new, value in results.items() if value == read[old]), "measure")
        names[old] = unused(own_name, [*node.keys, *names.values()])
    measures = {names[old]: reader.measure(old) for old in read}
    causes = {unused(f"reason{n}", measures): cause for n, cause in enumerate(reader.causes, 1)}
    skip = replace(node.skip, name=reader.variable(node.skip.labels) if node.skip.labels else "")
    within = (
        f" WITHIN {length(node.within // MILLISECOND * MILLISECOND + MILLISECOND)}"
        if node.within is not None
        else ""
    )
    clauses = [
        listed("PARTITION BY", [*map(quoted, node.keys)]) if node.keys else "",
        f"ORDER BY {quoted(node.order[0].column)}",
        listed("MEASURES", aliased(measures | causes) or ["1 AS present"]),
        f"AFTER MATCH {skip}",
        f"PATTERN ({spelt(node.pattern, reader.variables)}){within}",
        listed("DEFINE", conditions),
    ]
    body = "\n".join(filter(None, clauses)).replace("\n", "\n  ")
    query = select(["*"], f"{source} MATCH_RECOGNIZE (\n  {body}\n)")
    matches = View(script.create(f"{name}_found", query), (*node.keys, *measures))
    matches = script.without(name, matches, first_cause(causes))
    measured = {old: Column(names[old], column.type) for old, column in read.items()}
    keys = [(key, node.input.column(key)) for key in node.carried]
    columns = (*keys, *((new, value.substitute(measured)) for new, value in results.items()))
    schema = Schema.of((x.name, x.type) for x in (*dict(keys).values(), *measured.values()))
    return project(script, name, Project(Values(schema, ()), columns), matches)


def _columns_in(value: Expression) -> list[Column]:
    found = [column for operand in value.operands for column in _columns_in(operand)]
    return [value] if isinstance(value, Column) else found


def _check_clauses(node: Match) -> None:
    if node.rows != "one row":
        raise _refusal("ALL ROWS PER MATCH")
    if node.absent:
        raise _refusal("NOT")
    if not node.follows_time or len(node.order) > 1:
        raise _refusal("an order other than that of the time column")
    if node.automaton.can_be_empty:
        raise _refusal("matches that may be empty", "let one variable take at least one row")
    if node.rows_behind or node.rows_ahead:
        raise _refusal("PREV or NEXT that reads outside the match")
    if node.skip.labels:
        parts = _parts(node)
        reached = [
            n
            for n, part in enumerate(parts)
            if part.least and part.body == Variable(node.skip.labels[0])
        ]
        if not reached or not any(part.least for part in parts[: reached[0]]):
            raise _refusal("a SKIP that a match may not be able to make")


def _parts(node: Match) -> list[Repetition]:
    pattern = node.pattern
    given = pattern.parts if isinstance(pattern, Concatenation) else (pattern,)
    parts = [each if isinstance(each, Repetition) else Repetition(each, 1, 1) for each in given]
    if not all(isinstance(part.body, Variable) for part in parts):
        raise _refusal("alternatives, groups, PERMUTE or anchors")
    if len({part.body for part in parts}) < len(parts):
        raise _refusal(
            "a variable that occurs twice", "define a second one with the same condition"
        )
    return parts


def _check_greed(node: Match, parts: list[Repetition]) -> None:
    """Flink never gives a row back, which is right only if what follows could not have taken it."""
    conditions = dict(node.conditions)
    elastic = [at for at, part in enumerate(parts) if part.least != part.most]
    for at in elastic:
        part, following = parts[at], parts[at + 1 : at + 2]
        assert isinstance(part.body, Variable)
        variable = node.variables[part.body.label]
        if not following or not following[0].least:
            hint = "follow it with a variable that takes the first row that is not one"
            raise _refusal(f"a repeating `{variable}` that may end the match", hint)
        if not part.greedy and len(elastic) == 1 and part.least:
            continue
        assert isinstance(following[0].body, Variable)
        labels = (part.body.label, following[0].body.label)
        if not exclude_each_other(*(_as_tested(node, n, conditions.get(n)) for n in labels)):
            hint = f"define the next variable by the opposite comparison, or write `{variable}+?`"
            raise _refusal(f"a repeating `{variable}` whose rows the next could take too", hint)


def _as_tested(node: Match, label: int, condition: Expression | None) -> Expression | None:
    """Name alike what two variables read of the row that is tested, and drop what they may not."""
    if condition is None:
        return None
    same = {}
    for name, read in node.references_in([condition]).items():
        if isinstance(read, Pick) and read.starts_from_row(label):
            same[name] = Column(f"{read.column.name} {read.shift}", read.type)
        elif label in read.labels:
            same[name] = Column(f"{name} of {label}", read.type)
    return condition.substitute(same)


class _Reader:
    """Prints what conditions and measures read of a match."""

    def __init__(self, script: Script, node: Match) -> None:
        self._zone, self._live, self._node = script.zone, script.live, node
        self.variables = [quoted(variable) for variable in node.variables]
        self.causes: list[str] = []

    def variable(self, labels: Labels) -> str:
        if len(labels) > 1:
            raise _refusal("a SUBSET")
        return self.variables[labels[0]]

    def condition(self, label: int, term: Expression) -> str:
        references, earlier = self._node.references_in([term]), len(self.causes)
        own = {
            name: f"{self.variables[label]}.{quoted(name)}"
            for name in self._node.input.schema.names
        }
        read = {name: self._reference(name, label) for name in sorted(term.columns - own.keys())}
        if len(self.causes) > earlier or (references and term.can_fail):
            hint = "compute with DOUBLEs, which do not overflow, and divide only by constants"
            raise FLINK.refusal("a condition on several rows that can fail", term.span, hint)
        return Printer(FLINK, self._zone, own | read).value(term)

    def measure(self, name: str) -> str:
        if name == MATCH_ROWTIME.name:
            return (
                f"{'MATCH_ROWTIME' if self._live else 'LAST'}({quoted(self._node.order[0].column)})"
            )
        return self._reference(name, None)

    def _prefix(self, labels: Labels) -> str:
        is_any = len(set(labels)) == len(self.variables) > 1
        return "" if is_any else f"{self.variable(labels)}."

    def _reference(self, name: str, tested: int | None) -> str:
        reference = dict(self._node.references).get(name)
        if isinstance(reference, Total):
            return self._total(reference)
        if reference is None or reference.column == CLASSIFIER:
            raise _refusal("CLASSIFIER or MATCH_NUMBER")
        column = quoted(reference.column.name)
        if reference.shift:
            if tested is None or not reference.starts_from_row(tested):
                raise _refusal("PREV or NEXT of a row other than the one that is tested")
            return f"LAST({column}, {-reference.shift})"
        column = self._prefix(reference.labels) + column
        offset = f", {reference.offset}" * bool(reference.offset)
        if reference.last and not offset and column != quoted(reference.column.name):
            return column
        return f"{'LAST' if reference.last else 'FIRST'}({column}{offset})"

    def _total(self, total: Total) -> str:
        node, call, prefix = self._node, total.call, self._prefix(total.labels)
        if call.distinct or call.where or any(x.can_fail for x in row_expressions(call)):
            raise _refusal("an aggregate that has DISTINCT or FILTER, or whose argument can fail")
        if not call.columns <= set(node.input.schema.names):
            raise _refusal("CLASSIFIER or MATCH_NUMBER")
        if not call.columns:
            if call.function.name != "count":
                raise _refusal("an aggregate of a constant")
            call = replace(call, arguments=(node.input.column(node.order[0].column),))
        columns = {name: prefix + quoted(name) for name in call.columns}
        printer = AggregatePrinter(Printer(FLINK, self._zone, columns))
        self.causes += filter(None, [printer.cause(call)])
        return printer.value(call)
