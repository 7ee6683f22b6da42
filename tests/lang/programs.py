"""Compiles queries against a few declared streams."""

from dataclasses import dataclass, field

import pytest

from tidegate.catalog import InputShape
from tidegate.diagnostics import ProgramError, Source
from tidegate.functions import FunctionRegistry
from tidegate.lang.program import compile_program
from tidegate.lang.sql import parse_sql
from tidegate.plan.nodes import Plan, Project, Scan

STREAMS = """
CREATE STREAM r (
  ts TIMESTAMP(3), k STRING, v DOUBLE, n INT, seen TIMESTAMP,
  tags ARRAY<STRING>, pos ROW<lat DOUBLE, lon DOUBLE>, items STRUCT<a INT, b STRING>[],
  WATERMARK FOR ts AS ts - INTERVAL '5' SECOND
);
CREATE STREAM s (ts TIMESTAMP, k STRING, w DOUBLE, PRIMARY KEY (k), WATERMARK FOR ts AS ts);
CREATE TABLE t (k STRING, room STRING);
"""


@dataclass
class Surroundings:
    """`inferred` holds the schema of each input that has a binding."""

    inferred: dict = field(default_factory=dict)
    params: dict = field(default_factory=dict)
    functions: FunctionRegistry = field(default_factory=FunctionRegistry.built_in)
    zone: str = "UTC"

    def bound_inputs(self):
        return list(self.inferred)

    def describe(self, declaration):
        schema = declaration.schema or self.inferred[declaration.name]
        return InputShape(schema, declaration.time_column)


def catalog_of(program, **surroundings):
    statements = parse_sql(Source("query.sql", program)) + parse_sql(Source("base.sql", STREAMS))
    return compile_program(statements, Surroundings(**surroundings))


def node_of(program, **surroundings):
    return catalog_of(program, **surroundings).queries[-1]


def step_of(program, kind):
    (step,) = (node for node in Plan({"": node_of(program)}).nodes if isinstance(node, kind))
    return step


def mistakes_in(program):
    with pytest.raises(ProgramError) as raised:
        catalog_of(program)
    return raised.value.diagnostics


def outline(node):
    """Spell a plan without its projections."""
    inputs = ", ".join(map(outline, node.inputs))
    if isinstance(node, Project):
        return inputs
    return node.name if isinstance(node, Scan) else f"{type(node).__name__}({inputs})"
