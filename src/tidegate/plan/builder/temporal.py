"""Joins with the version of a row that held at a time."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

from tidegate.diagnostics import Span, mistake
from tidegate.frozen import frozen
from tidegate.plan.builder.columns import Names, as_columns, columns_of, project, select
from tidegate.plan.builder.joins import Equality, equalities, join, joined_names, keyed
from tidegate.plan.builder.ranking import upper_bound
from tidegate.plan.builder.time import timed
from tidegate.plan.expressions import (
    Call,
    Case,
    Column,
    Expression,
    Literal,
    conjunction,
    conjuncts,
)
from tidegate.plan.nodes import Filter, JoinKind, Node, Over, Project, TemporalJoin, TopN
from tidegate.plan.nodes.relations import Accumulate
from tidegate.plan.types import BIGINT, BOOLEAN, TIMESTAMP

PrimaryKeys = Mapping[Node, tuple[str, ...]]


@frozen
class _Versions:
    """A table as every version of its rows. `columns` and `filters` read the columns of `rows`."""

    rows: Node
    key: tuple[str, ...]
    time: str
    columns: Mapping[str, Expression]
    filters: tuple[Expression, ...] = ()
    open_rank: str | None = None
    """A row number that a filter has yet to hold to 1, before `key` is a key."""


def temporal_join(
    left: Node,
    right: Node,
    kind: JoinKind,
    conditions: Iterable[Expression],
    as_of: Expression,
    primary_keys: PrimaryKeys,
    *,
    span: Span | None = None,
) -> Node:
    """Pair each left row with the right's version at `as_of`. A table with no time has just one."""
    versions = _versions(right, primary_keys)
    if versions is None or versions.open_rank:
        right.require_appending("FOR SYSTEM_TIME AS OF")
        if right.times:
            raise mistake(
                "bad-join",
                "FOR SYSTEM_TIME AS OF needs a table with a primary key",
                hint="add PRIMARY KEY (column) to its declaration, or join a view that keeps each "
                "key's last row with ROW_NUMBER() OVER (PARTITION BY key ORDER BY ts DESC) = 1",
            )
        return join(left, right, kind, conditions, span=span)
    if as_of.type != TIMESTAMP:
        message = f"AS OF needs a TIMESTAMP, but this is {as_of.type}"
        raise mistake("type-mismatch", message, as_of.span, "name the left side's time column")
    terms = [term for condition in conditions for term in conjuncts(condition)]
    keys = _key_equalities(versions, equalities(terms, left, right))
    wanted = joined_names(left, right, kind)
    names = Names(left.schema.names + right.schema.names)
    left, (left_time,) = as_columns(left, [as_of], names, span)
    right_time = names.fresh("version_time")
    columns = [*versions.columns.items(), (right_time, versions.rows.column(versions.time))]
    if (visible := conjunction(versions.filters)) is not None:
        # A version that a filter drops must still replace the one before it.
        flag = Column(names.fresh("visible"), BOOLEAN)
        columns = [(name, _only_if(visible, value)) for name, value in columns]
        columns.append((flag.name, visible))
        terms.append(flag)
    right = project(timed(versions.rows, versions.time, span=span), columns, span=span)
    parts = keyed(timed(left, left_time, span=span), right, kind, keys, terms, span)
    return select(TemporalJoin(*parts, left_time, right_time, span=span), wanted, span=span)


def _only_if(visible: Expression, value: Expression) -> Expression:
    return Case(((visible, value),), Literal(None, value.type)) if value.can_fail else value


def _versions(node: Node, primary_keys: PrimaryKeys) -> _Versions | None:
    if node in primary_keys and node.time:
        return _Versions(node, primary_keys[node], node.time, dict(columns_of(node)))
    match node:
        case TopN(count=1, method="row_number", order=(latest,)) if (
            latest.descending and node.schema.types[latest.column] == TIMESTAMP
        ):
            rows = node.input.input if isinstance(node.input, Accumulate) else node.input
            rank = {node.rank: Literal(1, BIGINT)} if node.rank else {}
            return _Versions(rows, node.keys, latest.column, {**dict(columns_of(rows)), **rank})
        case Project() if below := _versions(node.input, primary_keys):
            columns = {name: value.substitute(below.columns) for name, value in node.columns}
            return replace(below, columns=columns)
        case Filter() if below := _versions(node.input, primary_keys):
            for term in conjuncts(node.condition.substitute(below.columns)):
                if upper_bound(term) == (below.open_rank, 1, True):
                    rows = Filter(below.rows, term, span=node.span)
                    below = replace(below, rows=rows, open_rank=None)
                else:
                    below = replace(below, filters=(*below.filters, term))
            return below
        case Over(calls=(rank,)) if node.follows_time and rank.call.function.name == "row_number":
            time = node.order[0].column
            return _Versions(node, node.keys, time, dict(columns_of(node)), open_rank=rank.name)
    return None


def _key_equalities(versions: _Versions, candidates: list[Equality]) -> list[Equality]:
    found: dict[str, Equality] = {}
    for candidate in candidates:
        value = candidate.right.substitute(versions.columns)
        if isinstance(value, Call) and value.function.name == "cast":
            value = value.arguments[0]
        if isinstance(value, Column):
            found.setdefault(value.name, candidate)
    if missing := [name for name in versions.key if name not in found]:
        raise mistake(
            "bad-join",
            f"a temporal join must compare the whole primary key, but `{missing[0]}` is left out",
            hint=f"add an equality with `{missing[0]}` to ON",
        )
    return [found[name] for name in versions.key]
